"""Rules as a loss in JAX, under `jit` and `grad`. The logic runs on the CPU, in a callback."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from ._arrays import like
from ._call import Call, Job, Reduction, checked_reduction, example_count, make_call, result_shapes, scale_of, scores_of
from ._loss import Logic, Loss
from ._rules import Example, Examples, Rules, as_list

__all__ = ["LogicLoss"]


@dataclass(frozen=True)
class _Constants:
    """What JAX does not trace. It could not hold names or ragged lists, and would round numbers to single precision."""

    examples: list[Example] | None
    evidence: dict[str, Any]

    def joined(self, call: Call) -> Call:
        return call | {"evidence": call["evidence"] | self.evidence} if self.evidence else call


class LogicLoss:
    """Takes what `lensr.Loss` does. Under `jit`, a list of examples is a constant, and arrays may be traced."""

    def __init__(
        self,
        rules: Rules,
        logic: Logic = "exact",
        *,
        examples: Iterable[Example] | None = None,
        reduction: Reduction = "mean",
    ) -> None:
        self.reduction = checked_reduction(reduction)
        self.loss = Loss(rules, logic, examples=examples)
        self._signature = rules._signature

    def __call__(self, logits: Any = None, examples: Examples = None, labels: Any = None, **batch: Any) -> jax.Array:
        call, constants = self._call(logits, examples, labels=labels, **batch)
        count = len(self._signature.names)

        def forward(call: Call) -> tuple[Any, Any]:
            values, *rest = self._run("none", call, constants)
            return values, (rest[:count], rest[count + 1 :])

        def backward(kept: Any, outer: jax.Array) -> list[jax.Array]:
            scaled = (
                gradient.reshape(len(owners), -1) * outer[owners, None] if len(owners) else gradient
                for gradient, owners in zip(*kept, strict=True)
            )
            return [each.reshape(gradient.shape) for each, gradient in zip(scaled, kept[0], strict=True)]

        values: jax.Array = self._differentiable(call, forward, backward)
        if self.reduction == "none":
            return values
        return values.sum() / (max(len(values), 1) if self.reduction == "mean" else 1)

    def marginals(self, logits: Any = None, examples: Examples = None, **batch: Any) -> Any:
        """The probabilities under the rules, shaped as the logits. They are differentiable."""
        call, constants = self._call(logits, examples, **batch)
        names = self._signature.names

        def backward(call: Call, outer: list[jax.Array]) -> list[jax.Array]:
            direction = dict(zip(names, outer, strict=True))
            return self._run("marginal_gradients", call | {"direction": direction}, constants)[:-1]

        marginals = self._differentiable(call, lambda call: (self._run("marginals", call, constants), call), backward)
        return like(batch.get("probabilities", logits), names, marginals)

    def best(self, logits: Any = None, examples: Examples = None, **batch: Any) -> Any:
        """The most probable worlds, as in `lensr.Prediction.best`."""
        call, constants = self._call(logits, examples, **batch)
        best = self._run("best", jax.lax.stop_gradient(call), constants)
        return like(batch.get("probabilities", logits), self._signature.names, best)

    def _call(
        self,
        logits: Any,
        examples: Examples,
        *,
        labels: Any = None,
        probabilities: Any = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> tuple[Call, _Constants]:
        call, listed = make_call(self._signature, logits, probabilities, examples, lengths, mask, labels)
        evidence = call.get("evidence", {})
        untraced = {key: evidence.pop(key) for key in list(evidence) if not isinstance(evidence[key], jax.Array)}
        call = {group: {name: jnp.asarray(each) for name, each in arrays.items()} for group, arrays in call.items()}
        dtype = jnp.result_type(jnp.float32, *scores_of(call, self._signature))
        call[scale_of(call)] = {name: each.astype(dtype) for name, each in call[scale_of(call)].items()}
        return call, _Constants(None if listed is None else as_list(listed), untraced)

    def _differentiable(self, call: Call, forward: Any, backward: Any) -> Any:
        """`forward` also gives what `backward` needs for the gradient by the scores."""
        scale = scale_of(call)

        def by_call(kept: Any, outer: Any) -> tuple[dict[str, Any]]:
            gradients = dict(zip(self._signature.names, backward(kept, outer), strict=True))
            return (dict.fromkeys(call) | {scale: gradients},)

        function = jax.custom_vjp(lambda call: forward(call)[0])
        function.defvjp(forward, by_call)
        return function(call)

    def _run(self, job: Job, call: Call, constants: _Constants) -> list[jax.Array]:
        examples = constants.examples
        count = example_count(constants.joined(call), self._signature) if examples is None else len(examples)
        dtypes = {"float": scores_of(call, self._signature)[0].dtype, "int": jnp.int32}
        shapes = [
            jax.ShapeDtypeStruct(shape, dtypes[kind])  # type: ignore[no-untyped-call]
            for shape, kind in result_shapes(job, call, self._signature, count)
        ]

        def on_host(call: Call) -> list[Any]:
            results = self.loss._run(job, constants.joined(call), examples)
            return [result.astype(shape.dtype) for result, shape in zip(results, shapes, strict=True)]

        # A callback would hide an error inside one of JAX's.
        if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(call)):
            return [jnp.asarray(result) for result in on_host(call)]
        return list(jax.pure_callback(on_host, shapes, call, vmap_method="sequential"))
