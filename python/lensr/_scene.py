"""Scenes as plain values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import array, floats, integers, requires_grad
from ._errors import bad_input


class Scene:
    """The objects of one image.

    `classes` holds a name or an index for each, and `boxes` four numbers in the order that the rules
    declare. `pairs` lists the subject and object of each row of logits; by default it is every ordered
    pair of different objects, by subject and then object. `scores` are a detector's probabilities.
    `classes` may be `None` where they are predicted. `given` has a list for each further `given` of objects.
    """

    _tracked: tuple[str, ...] = ()
    """Which of `boxes`, `scores` and the keys of `given` came with `requires_grad`."""

    given: dict[str, Any] | None = None

    def __init__(
        self,
        classes: Sequence[str] | ArrayLike | None,
        boxes: ArrayLike,
        pairs: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        given: Mapping[str, Any] | None = None,
    ) -> None:
        self.boxes = floats(boxes, "boxes").astype(np.float64)
        if classes is None:
            classes = [None] * (self.boxes.size // 4)  # type: ignore[assignment]
        if given:
            self.given = dict(given)
        listed = classes if isinstance(classes, list) else array(classes, "classes").tolist()
        if not isinstance(listed, list):
            raise bad_input(f"expected a list of classes, but got {classes!r}")
        self.classes: list[str | int | None] = list(listed)
        count = len(self.classes)
        if count == self.boxes.size == 0:
            self.boxes = self.boxes.reshape(0, 4)
        if self.boxes.shape != (count, 4):
            raise bad_input(
                f"expected boxes with the shape {(count, 4)}, one for each class, but got {self.boxes.shape}"
            )
        self.scores = None if scores is None else floats(scores, "scores").astype(np.float64)
        if self.scores is not None and self.scores.shape != (count,):
            raise bad_input(f"expected scores with the shape {(count,)}, but got {self.scores.shape}")
        ends = None if pairs is None else integers(pairs, "pairs")
        if ends is not None and ends.size > 0:
            if ends.shape[1:] != (2,):
                raise bad_input(f"expected pairs with the shape (n, 2), but got {ends.shape}")
            # Seen as unsigned, a negative index is larger than any count.
            if ends.view(np.uint64).max() >= count:
                raise bad_input(
                    f"expected pairs of indices from 0 to {count - 1}, but got {ends.min()} to {ends.max()}"
                )
        self.pairs = None if ends is None else ends.astype(np.uint32).reshape(-1, 2)
        parts = {"boxes": boxes, "scores": scores, **(given or {})}
        self._tracked = tuple(name for name, part in parts.items() if requires_grad(part))

    @staticmethod
    def from_dict(image: Mapping[str, Any]) -> "Scene":
        """From an image as JSON Lines has it. Its annotated pairs come first, and then those under `pairs`."""
        objects = image.get("objects")
        if not isinstance(objects, list | tuple) or not all(isinstance(it, Mapping) and "box" in it for it in objects):
            raise bad_input("expected a scene's dict to have a list `objects`, of dicts that each have a `box`")
        listed = [(subject, target) for subject, _, target in image.get("relations") or ()]
        listed += [tuple(pair) for pair in image.get("pairs") or ()]
        further = {key for each in objects for key in each} - {"class", "box", "score"}
        return Scene(
            [each.get("class") for each in objects],
            [each["box"] for each in objects],
            list(dict.fromkeys(listed)) if "relations" in image or "pairs" in image else None,
            [1 if each.get("score") is None else each["score"] for each in objects],
            {key: [each.get(key) for each in objects] for key in further},
        )

    def __repr__(self) -> str:
        return f"Scene(classes={self.classes}, pairs={None if self.pairs is None else self.pairs.tolist()})"
