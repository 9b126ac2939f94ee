"""The logic losses on NumPy arrays."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import like
from ._batch import Batch
from ._call import Call, Job, make_call
from ._rules import Example, Examples, Rules

Logic: TypeAlias = Literal["exact", "conditioned", "fuzzy", "embedding"]


class Loss:
    """One of the logic losses. `embedding` first trains its embedder on `examples`, which takes seconds."""

    def __init__(self, rules: Rules, logic: Logic = "exact", *, examples: Iterable[Example] | None = None) -> None:
        self.rules = rules
        self.logic = logic
        self._examples = rules.ground_all(examples) if examples is not None and logic == "embedding" else None
        self._native = rules.native.loss(logic, None if self._examples is None else rules._ground(self._examples, {}))

    def __getstate__(self) -> dict[str, Any]:
        # The embedder's training is seeded, so it comes out the same again.
        return {"rules": self.rules, "logic": self.logic, "examples": self._examples}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)

    def __call__(
        self,
        logits: Any = None,
        examples: Examples = None,
        labels: Any = None,
        *,
        probabilities: Any = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> tuple[NDArray[np.float64], Any]:
        """Returns each example's loss, and the gradient of their sum, shaped as the logits.

        For rows, `logits` is `[examples, ..., values]`. For scenes and records it has a row for each term of each
        example in turn, or is padded to `[examples, an axis for each argument, values]`, with `lengths` or a `mask`
        for the entities that exist. `examples` may be left out if no rule reads evidence. With several `predict`s,
        `logits` is a dict by their names.

        Only `conditioned` takes `labels`, laid out as `Prediction.best` and negative where unknown.
        """
        signature = self.rules._signature
        batch = Batch(self.rules, *make_call(signature, logits, probabilities, examples, lengths, mask, labels))
        values, gradients, _ = batch.losses(self._native)
        return values, like(probabilities if logits is None else logits, signature.names, gradients)

    def _run(self, job: Job, call: Call, examples: Examples) -> list[NDArray[Any]]:
        return Batch(self.rules, call, examples).run(job, self._native)
