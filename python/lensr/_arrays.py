"""Whatever holds numbers, as the arrays that the native code reads."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._errors import bad_input

T = TypeVar("T")


def array(values: Any, what: str) -> NDArray[Any]:
    """Tensors are copied from their device, and half precision is widened."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    elif requires_grad(values):
        values = [array(item, what) for item in values]
    try:
        return np.asarray(values)
    except ValueError as error:
        raise bad_input(f"expected {what} as one array: {error}") from None


def requires_grad(values: Any) -> bool:
    """Whether it is a tensor that autograd tracks, or a list that holds one."""
    if isinstance(values, list | tuple):
        return any(requires_grad(item) for item in values if type(item) not in (float, int))
    return bool(getattr(values, "requires_grad", False))


def floats(values: Any, what: str) -> NDArray[Any]:
    numbers = array(values, what)
    if numbers.dtype.kind not in "fiu":
        raise bad_input(f"expected {what} as numbers, but got the type {numbers.dtype}")
    is_single = numbers.dtype.kind == "f" and numbers.itemsize <= 4
    return np.ascontiguousarray(numbers, np.float32 if is_single else np.float64)


def integers(values: Any, what: str) -> NDArray[np.int64]:
    numbers = array(values, what)
    if numbers.dtype.kind not in "biu" and (
        numbers.dtype.kind != "f" or not np.all(np.isfinite(numbers) & (numbers == np.trunc(numbers)))
    ):
        raise bad_input(f"expected {what} as whole numbers")
    return np.ascontiguousarray(numbers, np.int64)


def by_predict(given: T | Mapping[str, T], names: Sequence[str], what: str) -> dict[str, T]:
    """One entry for each `predict`. With only one, its entry may stand alone."""
    if not isinstance(given, Mapping):
        if len(names) > 1:
            raise bad_input(f"expected {what} as a dict with the keys {list(names)}")
        return {names[0]: given}
    if set(given) != set(names):
        raise bad_input(f"expected {what} with the keys {list(names)}, but got {list(given)}")
    return {name: given[name] for name in names}


def like(given: Any, names: Sequence[str], results: Sequence[T]) -> T | dict[str, T]:
    """The inverse of `by_predict`."""
    return dict(zip(names, results, strict=True)) if isinstance(given, Mapping) else results[0]
