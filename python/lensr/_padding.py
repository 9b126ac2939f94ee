"""Padded batches: how many entities each example has, and where they lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import array, integers
from ._call import Call
from ._errors import bad_input
from ._signature import Function


class Padding:
    """The native code takes padding only at the end of an axis. Under any other mask, entities are moved to the front."""

    def __init__(self, call: Call) -> None:
        self.counts: dict[str, NDArray[np.int64]] = {}
        self._orders: dict[str, NDArray[np.intp]] = {}
        self._mask_widths: dict[str, int] = {}
        for entity, given in call.get("lengths", {}).items():
            lengths = integers(given, "lengths")
            if lengths.ndim != 1 or lengths.min(initial=0) < 0:
                raise bad_input("expected `lengths` as one number for each example, none of them negative")
            self.counts[entity] = lengths
        for entity, given in call.get("mask", {}).items():
            if entity in self.counts:
                raise bad_input("expected either `lengths` or `mask`, but got both")
            self._add_mask(entity, array(given, "the mask"))

    def _add_mask(self, entity: str, given: NDArray[Any]) -> None:
        mask = given.astype(bool, copy=False)
        if mask.ndim != 2 or mask is not given and (mask != given).any():
            raise bad_input("expected `mask` with the shape (examples, places), and true or 1 where there is an entity")
        self.counts[entity] = mask.sum(1, dtype=np.int64)
        self._mask_widths[entity] = mask.shape[1]
        if (mask[:, 1:] > mask[:, :-1]).any():
            self._orders[entity] = np.argsort(~mask, axis=1, kind="stable")

    def packed(self, values: NDArray[Any], function: Function) -> NDArray[Any]:
        """With each example's entities first along each axis."""
        return self._moved(values, function, self._orders) if self._mask_widths else values

    def unpacked(self, values: NDArray[Any], function: Function) -> NDArray[Any]:
        if not self._orders:
            return values
        return self._moved(values, function, {entity: order.argsort(1) for entity, order in self._orders.items()})

    def _moved(self, values: NDArray[Any], function: Function, orders: dict[str, NDArray[np.intp]]) -> NDArray[Any]:
        for axis, entity in enumerate(function.entities, 1):
            if entity is None or entity not in self._mask_widths:
                continue
            expected = (len(self.counts[entity]), self._mask_widths[entity])
            if values.ndim <= axis or (len(values), values.shape[axis]) != expected:
                raise bad_input(
                    f"expected `{function.name}` to be padded like the mask {expected}, but its shape is {values.shape}"
                )
            if entity in orders:
                others = tuple(other for other in range(1, values.ndim) if other != axis)
                values = np.take_along_axis(values, np.expand_dims(orders[entity], others), axis)
        return np.ascontiguousarray(values)

    def split(self, collated: Any, function: Function) -> Sequence[Any]:
        """Each example's value of a column, as a record holds it. A list is taken to hold those already."""
        if isinstance(collated, list | tuple):
            if _may_be_transposed(collated):
                raise bad_input(
                    f"`{function.name}` is square, so it may list the examples or, as a DataLoader collates lists, the "
                    "places; give it as one tensor, or as a plain list for each example"
                )
            return collated
        values = self.packed(array(collated, f"`{function.name}`"), function)
        if values.ndim != function.rank + 1:
            raise bad_input(
                f"expected `{function.name}` with {function.rank + 1} axes, the first for the examples and then one "
                f"for each argument, but its shape is {values.shape}"
            )
        self._require_room(values.shape, function)
        return [self._written(own, number, function) for number, own in enumerate(values)]

    def _require_room(self, shape: Sequence[int], function: Function) -> None:
        """Each entity needs a place for every one that is counted, and as many along each of its axes."""
        sizes: dict[str, int] = {}
        for entity, size in zip(function.entities, shape[1:], strict=False):
            if entity is None:
                continue
            counts = self.counts.get(entity, np.zeros(shape[0], np.int64))
            if len(counts) != shape[0] or size < counts.max(initial=0) or size != sizes.setdefault(entity, size):
                raise bad_input(
                    f"expected `{function.name}` for {len(counts)} examples, with a place for each `{entity}` along "
                    f"each of its axes, but its shape is {tuple(shape)}"
                )

    def _written(self, values: NDArray[Any], example: int, function: Function) -> Any:
        entities = function.entities + [function.value_entity] * (function.kind == "any_of")
        own = [self.counts[each][example] if each in self.counts else None for each in entities]
        values = np.asarray(values[tuple(slice(count) for count in own)])
        cells = self._cells(values, example, function)
        if not function.is_relation:
            return cells.tolist()
        places = np.argwhere(
            values != 0 if function.kind == "bool" else np.ones(values.shape[: len(function.entities)])
        )
        listed = cells[tuple(places.T)].tolist()
        return [[*place, cell] for place, cell in zip(places.tolist(), listed, strict=True)]

    def _cells(self, values: NDArray[Any], example: int, function: Function) -> NDArray[Any]:
        """A tensor has the index of a `one of`, negative if it is empty, and 0 or 1 for each value of an `any of`."""
        if function.kind not in ("one_of", "any_of") or values.dtype.kind not in "biuf":
            return values
        names = function.values or range(values.shape[-1] if function.kind == "any_of" else 0)
        cells = np.empty(values.shape[: len(function.entities)], object)
        order = self._orders.get(function.value_entity or "")
        if function.kind == "any_of" and order is not None:
            raise bad_input(f"expected padding only at the end, since `{function.name}` is a set of entities")
        for place in np.ndindex(cells.shape):
            cell = values[place]
            if function.kind == "any_of":
                cells[place] = [names[at] for at in np.flatnonzero(cell)]
            elif cell >= 0:
                cells[place] = _named(cell.item(), function, None if order is None else order[example])
        return cells


def _may_be_transposed(items: Sequence[Any]) -> bool:
    """PyTorch's default collation turns each example's list into a tensor, or a tuple of texts, for each place."""
    return len(items) > 1 and all(
        (isinstance(item, tuple) or hasattr(item, "requires_grad") and item.ndim > 0) and len(item) == len(items)
        for item in items
    )


def _named(index: float, function: Function, order: NDArray[np.intp] | None) -> Any:
    if function.value_entity:
        return index if order is None or index not in order else order.tolist().index(index)
    if index != int(index) or index >= len(function.values):
        raise bad_input(f"expected `{function.name}` as indices below {len(function.values)}, but got {index}")
    return function.values[int(index)]
