"""The arguments of one call, sorted into groups of named arrays, which PyTorch and JAX can trace."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

from ._arrays import by_predict
from ._errors import bad_input
from ._signature import Signature

Call: TypeAlias = dict[str, dict[str, Any]]
"""Has `logits` or `probabilities`, and any of `labels`, `lengths`, `mask`, `evidence`, `weights`, `direction` and
`remembered`."""

Reduction: TypeAlias = Literal["mean", "sum", "none"]

Job: TypeAlias = Literal[Reduction, "marginals", "best", "predict", "marginal_gradients"]
"""A reduction stands for the loss under it."""


def make_call(
    signature: Signature, logits: Any, probabilities: Any, examples: Any, lengths: Any, mask: Any, labels: Any = None
) -> tuple[Call, Any]:
    """Also returns the examples, unless they are collated, and so among the arrays."""
    if (logits is None) == (probabilities is None):
        raise bad_input("expected either `logits` or `probabilities`")
    scale = "probabilities" if logits is None else "logits"
    call = {scale: by_predict(probabilities if logits is None else logits, signature.names, scale)}
    if labels is not None:
        call["labels"] = by_predict(labels, signature.names, "labels")
    if lengths is not None:
        call["lengths"] = _by_entity(lengths, signature.entities, "lengths")
    if mask is not None:
        call["mask"] = _by_entity(mask, signature.entities, "mask")
    if isinstance(examples, Mapping) and (lengths is not None or mask is not None or _is_collated(signature, examples)):
        if signature.kind == "scenes" and ("pairs" in examples or "relations" in examples):
            raise bad_input("expected scenes that list their pairs as a list of examples, and not as one dict")
        # A row's columns are matched loosely, so the native code must see them all.
        keys = list(examples) if signature.kind == "rows" else [key for key in signature.ranks if key in examples]
        call["evidence"] = {key: examples[key] for key in keys}
        return call, None
    return call, examples


def checked_reduction(reduction: Reduction) -> Reduction:
    if reduction not in get_args(Reduction):
        raise bad_input(f"expected the reduction `mean`, `sum` or `none`, but got `{reduction}`")
    return reduction


def scale_of(call: Call) -> str:
    return "logits" if "logits" in call else "probabilities"


def scores_of(call: Call, signature: Signature) -> list[Any]:
    return [call[scale_of(call)][name] for name in signature.names]


def example_count(call: Call, signature: Signature) -> Any:
    """For a call that lists no examples."""
    for group in ("lengths", "mask", "evidence"):
        for array in call.get(group, {}).values():
            return array.shape[0] if hasattr(array, "shape") else len(array)
    return signature.sizes([array.shape for array in scores_of(call, signature)])[0]


def result_shapes(job: Job, call: Call, signature: Signature, count: Any) -> list[tuple[Sequence[Any], str]]:
    """The shape of each array that a job gives, and whether it holds a `float`, an `int` or a `bool`."""
    shapes = [tuple(array.shape) for array in scores_of(call, signature)]
    like_scores = [(shape, "float") for shape in shapes]
    weight_count = len(signature.weights) if "weights" in call else 0
    best = [(best_shape(shape, signature, at), "int") for at, shape in enumerate(shapes)]
    if job == "none":
        owners = [((_size(shape) // len(signature.predicts[at].values),), "int") for at, shape in enumerate(shapes)]
        return [((count,), "float"), *like_scores, ((count, weight_count), "float"), *owners]
    if job == "marginals":
        return [*like_scores]
    if job == "best":
        return [*best]
    if job == "predict":
        return [*like_scores, *best, ((count,), "bool")]
    gradients = [*like_scores, ((weight_count,), "float")]
    return [*gradients] if job == "marginal_gradients" else [((), "float"), *gradients]


def best_shape(shape: Sequence[Any], signature: Signature, predict: int) -> tuple[Any, ...]:
    declared = signature.predicts[predict]
    width = len(declared.values) if declared.kind == "one_of" else 1
    return tuple(shape[:-1]) if width > 1 and shape[-1] == width else (*shape[:-1], shape[-1] // width)


def _size(shape: Sequence[Any]) -> Any:
    size = 1
    for length in shape:
        size *= length
    return size


def _by_entity(given: Any, entities: Sequence[str], what: str) -> dict[str, Any]:
    if not entities:
        raise bad_input(f"expected no `{what}`, since the rules declare no entity")
    if not isinstance(given, Mapping):
        if len(entities) > 1:
            raise bad_input(f"expected `{what}` as a dict with some of the keys {list(entities)}")
        return {entities[0]: given}
    if any(key not in entities for key in given):
        raise bad_input(f"expected `{what}` with some of the keys {list(entities)}, but got {list(given)}")
    return dict(given)


def _is_collated(signature: Signature, example: Mapping[str, Any]) -> bool:
    """Whether some value has an axis more than one example's has."""
    if signature.kind == "rows":
        return any(_rank(value) > 0 for value in example.values())
    return any(key in example and _rank(example[key]) > rank for key, rank in signature.ranks.items())


def _rank(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + (_rank(value[0]) if value else 0)
    return int(getattr(value, "ndim", 0))
