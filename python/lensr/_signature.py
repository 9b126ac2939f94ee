"""What a program declares, as far as the shapes of its arrays go."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Function:
    """A `predict` or a column of evidence."""

    name: str
    entities: list[str | None]
    """For each argument, its entity, or `None` for any other sort."""
    kind: str
    """`bool`, `one_of`, `any_of`, `box`, `vector` or `other`."""
    values: list[str]
    value_entity: str | None
    is_read: bool
    """Whether a rule reads it."""

    @property
    def is_relation(self) -> bool:
        """Whether a record lists it as tuples."""
        return sum(entity is not None for entity in self.entities) > 1

    @property
    def rank(self) -> int:
        """How many axes one example's array of it has."""
        return len(self.entities) + (self.kind in ("any_of", "box", "vector"))


class Signature:
    def __init__(self, text: str) -> None:
        described = json.loads(text)
        self.kind: str = described["kind"]
        """`scenes`, `records` or `rows`."""
        self.has_all_pairs: bool = described["has_all_pairs"]
        self.entities: list[str] = described["entities"]
        self.predicts = [Function(**each) for each in described["predicts"]]
        self.names = [predict.name for predict in self.predicts]
        self.evidence = {each["name"]: Function(**each) for each in described["evidence"]}
        self.weights: dict[str, float] = dict(described["weights"])
        self.row_size: int | None = described["row_size"]
        """How many logits of the first `predict` an example has, if all examples are alike."""
        read = [name for name, column in self.evidence.items() if column.is_read]
        self.read = read
        """The keys of an example that the rules read."""
        self.ranks = {name: self.evidence[name].rank for name in read} | dict.fromkeys(self.entities, 0)
        """The keys of a collated batch that matter, each with the number of axes that one example's value has."""
        if self.kind == "scenes":
            reads_boxes = any(edge in read for edge in ("left", "top", "right", "bottom"))
            further = [name for name in read if name not in ("class", "present", "left", "top", "right", "bottom")]
            self.read = ["boxes"] * reads_boxes + ["scores"] * ("present" in read) + further
            self.ranks = {"classes": 1, "boxes": 2, "scores": 1} | dict.fromkeys(further, 1)

    def sizes(self, shapes: Sequence[Sequence[Any]]) -> tuple[Any, dict[str, Any]]:
        """How many examples there are, and how many of each entity, if arrays of these shapes have no padding."""
        count, sizes = None, {}
        # A `where` may leave out terms, so the fewer arguments a `predict` has, the more its shape tells.
        for arity in range(1, 1 + max(len(predict.entities) for predict in self.predicts)):
            for predict, shape in zip(self.predicts, shapes):  # noqa: B905
                if len(predict.entities) != arity or all(each is None or each in sizes for each in predict.entities):
                    continue
                axes = shape[:-1] if len(predict.values) > 1 or len(shape) == arity + 2 else shape
                if len(axes) in (arity, arity + 1):
                    count = count if count is not None else axes[0] if len(axes) > arity else 1
                    sizes.update({each: size for each, size in zip(predict.entities, axes[-arity:]) if each})  # noqa: B905
        if count is None:
            # One row may come without its batch axis.
            count = 1 if len(shapes[0]) == 1 and self.row_size != 1 else shapes[0][0]
        return count, sizes
