"""Scenes as plain values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import array, floats, integers, requires_grad
from ._errors import bad_input


class Scene:
    """The objects of one image.

    `classes` holds a name or an index for each, and `boxes` four numbers in the order that the rules
    declare. `pairs` lists the subject and object of each row of logits; by default it is every ordered
    pair of different objects, by subject and then object. `scores` are a detector's probabilities.
    """

    _tracked: tuple[str, ...] = ()
    """Which of `boxes` and `scores` were given with `requires_grad`."""

    def __init__(
        self,
        classes: Sequence[str] | ArrayLike,
        boxes: ArrayLike,
        pairs: ArrayLike | None = None,
        scores: ArrayLike | None = None,
    ) -> None:
        listed = classes if isinstance(classes, list) else array(classes, "classes").tolist()
        if not isinstance(listed, list):
            raise bad_input(f"expected a list of classes, but got {classes!r}")
        self.classes: list[str | int] = list(listed)
        count = len(self.classes)
        self.boxes = floats(boxes, "boxes").astype(np.float64)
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
        self._tracked = tuple(name for name, part in [("boxes", boxes), ("scores", scores)] if requires_grad(part))

    def __repr__(self) -> str:
        return f"Scene(classes={self.classes}, pairs={None if self.pairs is None else self.pairs.tolist()})"
