"""Runs one job on one batch, with NumPy arrays in and out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import array, floats, integers
from ._call import Call, Job, best_shape, example_count, scale_of
from ._errors import bad_input, warn
from ._padding import Padding
from ._scene import Scene

if TYPE_CHECKING:
    from ._rules import Rules

Arrays = list[NDArray[Any]]


class Remembered:
    """Placed in a call, it keeps the examples as they were first read, whatever becomes of their arrays later."""

    read: tuple[Padding, int | list[_native.Example]] | None = None


class Batch:
    def __init__(self, rules: "Rules", call: Call, examples: Any) -> None:
        self._rules = rules
        self._signature = rules._signature
        self._call = call
        remembered = call["remembered"][""] if "remembered" in call else Remembered()
        self._padding = remembered.read[0] if remembered.read else Padding(call)
        scale = scale_of(call)
        scores = self._arrays(scale, floats)
        if len(scores) > 1 and any(each.dtype != scores[0].dtype for each in scores):
            scores = [each.astype(np.float64) for each in scores]
        self.scores = scores
        if scale == "logits" and self._look_like_probabilities():
            warn("these logits look like probabilities; if they are, pass them as `probabilities=`")
        weights = floats(call["weights"][""], "weights").tolist() if "weights" in call else None
        remembered.read = remembered.read or (self._padding, self._examples(examples))
        self._inputs = (remembered.read[1], scores, scale == "probabilities", weights)

    def run(self, job: Job, loss: _native.Loss) -> Arrays:
        """Gives the arrays that `result_shapes` lists."""
        dtype = self.scores[0].dtype
        if job in ("marginals", "best", "predict"):
            marginals, best, exact = self.predict(job)
            if job != "predict" and not exact.all():
                _warn_of_search(job)
            return marginals + best + [exact] * (job == "predict")
        if job == "marginal_gradients":
            direction = [each.astype(dtype, copy=False) for each in self._arrays("direction", floats)]
            _, gradients, by_weights = self._rules.native.marginal_gradients(self._inputs, direction)
            return [*self._like_scores(gradients), by_weights.sum(0).astype(dtype)]
        values, gradients, by_weights = self.losses(loss)
        if job == "none":
            return [values.astype(dtype), *gradients, by_weights.astype(dtype), *self._owners()]
        share = 1 / max(len(values), 1) if job == "mean" else 1
        for gradient in gradients if share != 1 else ():
            gradient *= share
        by_weights = (
            (by_weights.sum(0) * share).astype(dtype) if by_weights.size else np.zeros(by_weights.shape[1], dtype)
        )
        return [np.array(sum(values.tolist()) * share, dtype), *gradients, by_weights]

    def losses(self, loss: _native.Loss) -> tuple[NDArray[np.float64], Arrays, NDArray[np.float64]]:
        labels = self._arrays("labels", integers) if "labels" in self._call else []
        values, gradients, by_weights = loss.of(self._inputs, labels)
        return values, self._like_scores(gradients), by_weights

    def predict(self, job: Job) -> tuple[Arrays, Arrays, NDArray[np.bool_]]:
        marginals, best, exact = self._rules.native.predict(self._inputs, job != "best", job != "marginals")
        shapes = [best_shape(scores.shape, self._signature, at) for at, scores in enumerate(self.scores)]
        return self._like_scores(marginals), self._shaped(best, shapes), np.array(exact, np.bool_)

    def _look_like_probabilities(self) -> bool:
        # The first number nearly always settles it, and at far less cost.
        first = self.scores[0]
        return bool(first.size and 0 <= first.item(0) <= 1 and self._rules.native.look_like_probabilities(self.scores))

    def _arrays(self, group: str, convert: Any) -> Arrays:
        given = self._call[group]
        return [self._padding.packed(convert(given[each.name], group), each) for each in self._signature.predicts]

    def _like_scores(self, lists: Arrays) -> Arrays:
        return self._shaped(lists, [scores.shape for scores in self.scores])

    def _shaped(self, lists: Arrays, shapes: Sequence[Sequence[int]]) -> Arrays:
        each = zip(lists, shapes, self._signature.predicts, strict=False)
        return [self._padding.unpacked(flat.reshape(shape), predict) for flat, shape, predict in each]

    def _owners(self) -> Arrays:
        """For each row of logits, the example that it belongs to. A mask moves rows only within their example."""
        owners = self._rules.native.owners(self._inputs)
        if "mask" not in self._call:
            return owners
        each = zip(owners, self.scores, self._signature.predicts, strict=True)
        return [
            np.arange(len(scores)).repeat(len(rows) // max(len(scores), 1)) if any(it.entities) else rows
            for rows, scores, it in each
        ]

    def _examples(self, listed: Any) -> int | list[_native.Example]:
        counts = self._padding.counts
        if listed is not None:
            return self._rules._ground(listed, counts)
        signature = self._signature
        if not signature.entities and "evidence" not in self._call:
            # An array with no numbers has no rows, whatever its shape.
            return int(min(signature.sizes([self.scores[0].shape] * len(self.scores))[0], self.scores[0].size))
        evidence = self._call.get("evidence", {})
        if signature.kind == "scenes" and not evidence:
            raise bad_input("these rules are about scenes, so the batch's examples must be given")
        for entity in signature.entities:
            if entity in evidence:
                own = integers(evidence[entity], f"`{entity}`")
                # A mask may leave out some of the places that the key counts.
                if not np.array_equal(counts.setdefault(entity, own), own) and entity not in self._call.get("mask", {}):
                    raise bad_input(f"expected the key `{entity}` and `lengths` to agree")
        count = example_count(
            self._call | {scale_of(self._call): dict(zip(signature.names, self.scores, strict=True))}, signature
        )
        if len(counts) < len(signature.entities):
            self._count_unpadded(count)
        if signature.kind == "scenes":
            return self._rules._ground(self._scenes(evidence), {})
        columns = {key: self._column(key, values) for key, values in evidence.items() if key not in signature.entities}
        for key, values in (columns | counts).items():
            if len(values) != count:
                raise bad_input(f"expected `{key}` for each of {count} examples, but got it for {len(values)}")
        if not columns and signature.kind == "records":
            return self._rules.native.ground_counts(count, counts)
        return self._rules._ground(
            [{key: values[at] for key, values in columns.items()} for at in range(count)], counts
        )

    def _count_unpadded(self, count: int) -> None:
        """An entity with no lengths fills its axis."""
        shown, sizes = self._signature.sizes([scores.shape for scores in self.scores])
        for entity, size in sizes.items() if shown == count else ():
            self._padding.counts.setdefault(entity, np.full(count, size, np.int64))

    def _column(self, key: str, collated: Any) -> Sequence[Any]:
        if self._signature.kind == "rows":
            return collated if isinstance(collated, list | tuple) else array(collated, f"`{key}`").tolist()
        return self._padding.split(collated, self._signature.evidence[key])

    def _scenes(self, evidence: dict[str, Any]) -> list[Scene]:
        if "boxes" not in evidence:
            raise bad_input("expected a batch of scenes to have `boxes`")
        present = self._signature.evidence["present"]
        shapes = {"classes": present, "scores": present, "boxes": replace(present, name="boxes", kind="box")}
        columns = {
            key: self._padding.split(values, shapes.get(key) or self._signature.evidence[key])
            for key, values in evidence.items()
        }
        rows = [dict(zip(columns, own, strict=True)) for own in zip(*columns.values(), strict=True)]
        return [
            Scene(row.pop("classes", None), row.pop("boxes"), scores=row.pop("scores", None), given=row) for row in rows
        ]


def _warn_of_search(job: Job) -> None:
    effect = "local search chose its answers" if job == "best" else "it keeps the bare model's probabilities"
    warn(f"`{job}` is inexact for some examples: a part is too large to compile, so {effect}; `predict` says for which")
