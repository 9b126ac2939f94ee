"""Checked rules, the examples that they are grounded on, and prediction under them."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import by_predict, floats, like
from ._errors import bad_input, warn
from ._scene import Scene
from ._tracked import readable_parts

BoxOrder: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "yxyx", "yyxx"]
Column: TypeAlias = type[float] | type[int] | type[bool] | Sequence[str]
Row: TypeAlias = Mapping[str, str | float | None]


class Grounded:
    """An example with the rules grounded on it. Keep it, and later epochs need not ground it again."""

    __slots__ = ("example", "native", "rules")

    def __init__(self, rules: "Rules", example: Scene | Row, native: _native.Example) -> None:
        self.rules, self.example, self.native = rules, example, native

    @property
    def pairs(self) -> NDArray[np.int64]:
        """The subject and object of each row of logits."""
        return np.array(self.native.pairs(), np.int64).reshape(-1, 2)

    def __reduce__(self) -> tuple[Any, ...]:
        # Its circuits belong to this process, so another grounds it afresh.
        return self.rules.ground, (self.example,)


Example: TypeAlias = Scene | Row | Grounded


@dataclass(frozen=True)
class Prediction:
    """With several `predict`s, `marginals` and `best` are dicts, as the logits were."""

    marginals: Any
    """The probabilities under the rules, shaped as the logits."""
    best: Any
    """The most probable worlds: an index for each `one of` term, and otherwise 0 or 1 for each logit."""
    exact: NDArray[np.bool_]
    """For each example, false if local search stood in for a circuit that is too large."""


class Rules:
    """A checked program, from a `.lensr` file or from `source` text.

    The names that rules use are `classes` and `predicates` for scenes, or `columns` for rows, each
    being `float`, `bool` or a list of categories. With none given they are read from the program's
    `data`, whose paths start from `data`. `settings` are as in `--set`: `{"data.pairs": "all"}`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        source: str | None = None,
        classes: Iterable[str] | None = None,
        predicates: Iterable[str] | None = None,
        boxes: BoxOrder = "xyxy",
        columns: Mapping[str, Column] | None = None,
        data: str | os.PathLike[str] | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        if (path is None) == (source is None) or isinstance(path, str) and ";" in path and not os.path.exists(path):
            raise bad_input("expected either the path of a rule file, or its text as `source=`")
        setup = {
            "classes": None if classes is None else _names(classes, "classes"),
            "predicates": None if predicates is None else _names(predicates, "predicates"),
            "boxes": boxes,
            "columns": [(name, _column(name, kind)) for name, kind in (columns or {}).items()],
            "data": None if data is None else os.fspath(data),
            "modules": [],
            "settings": overrides(settings),
        }
        self._adopt(_native.Rules.build(path, source or "", json.dumps(setup)))
        warn(self.native.warnings())

    def _adopt(self, native: _native.Rules) -> None:
        self._json = native.to_json()
        # Equal rules share their circuits, so an example that is sent back by a worker compiles nothing new.
        self._twin = _LIVE.get(self._json)
        self.native: _native.Rules = self._twin.native if self._twin else native
        _LIVE.setdefault(self._json, self)
        self._readable_parts = readable_parts(self._json)
        predicts = self.native.predicts()
        self.values = {name: values for name, values, _ in predicts}
        """For each `predict` in order, the names of the values that its logits stand for."""
        self._names = list(self.values)
        self._widths = [len(values) if is_one_of else 1 for _, values, is_one_of in predicts]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._json,)

    def ground(self, example: Example) -> Grounded:
        """Grounds a `Scene`, or a row as a dict of its cells."""
        return self.ground_all([example])[0]

    def ground_all(self, examples: Iterable[Example]) -> list[Grounded]:
        """Grounds many examples, on all threads."""
        listed = _listed(examples)
        plain = (example.example if isinstance(example, Grounded) else example for example in listed)
        return [Grounded(self, *both) for both in zip(plain, self._ground(listed), strict=True)]

    def predict(self, logits: Any, examples: Iterable[Example] | None = None) -> Prediction:
        """Applies the rules to a model's logits, which are laid out as for `Loss`."""
        batch, arrays = self._batch(logits, examples)
        marginals, best, exact = self.native.predict(batch, arrays)
        shapes = [array.shape for array in arrays]
        terms = [
            s[:-1] if w > 1 and s[-1] == w else (*s[:-1], s[-1] // w) for s, w in zip(shapes, self._widths, strict=True)
        ]
        return Prediction(
            like(logits, self._names, [flat.reshape(shape) for flat, shape in zip(marginals, shapes, strict=True)]),
            like(logits, self._names, [flat.reshape(shape) for flat, shape in zip(best, terms, strict=True)]),
            np.array(exact, np.bool_),
        )

    def _ground(self, examples: Sequence[Example]) -> list[_native.Example]:
        new = {number: _plain(example) for number, example in enumerate(examples) if not isinstance(example, Grounded)}
        grounded = iter(self.native.ground(new) if new else ())
        return [example.native if isinstance(example, Grounded) else next(grounded) for example in examples]

    def _batch(
        self, logits: Any, examples: Iterable[Example] | None
    ) -> tuple[int | list[_native.Example], list[NDArray[Any]]]:
        arrays = [floats(each, "logits") for each in by_predict(logits, self._names, "logits")]
        if any(array.dtype != arrays[0].dtype for array in arrays):
            arrays = [array.astype(np.float64) for array in arrays]
        if examples is not None:
            return self._ground(_listed(examples)), arrays
        # One row may come without its batch axis. An array with no numbers has no rows, whatever its shape.
        is_one_row = arrays[0].ndim == 1 and self.native.row_size() != 1
        return 1 if is_one_row else min(len(arrays[0]), arrays[0].size), arrays


_LIVE: WeakValueDictionary[str, Rules] = WeakValueDictionary()


def _unpickle(text: str) -> Rules:
    rules = _LIVE.get(text)
    if rules is None:
        rules = Rules.__new__(Rules)
        rules._adopt(_native.Rules.from_json(text))
    return rules


def overrides(settings: Mapping[str, object] | None) -> list[str]:
    return [
        f"{key}={value if isinstance(value, str | os.PathLike) else json.dumps(value)}"
        for key, value in (settings or {}).items()
    ]


def _names(names: Iterable[str], what: str) -> list[str]:
    if isinstance(names, str | set | frozenset):
        raise bad_input(f"expected {what} as a list of names in a fixed order, but got a {type(names).__name__}")
    return [str(name) for name in names]


def _column(name: str, kind: Column) -> object:
    if not isinstance(kind, type):
        return {"categories": _names(kind, f"the categories of `{name}`")}
    if kind not in (bool, float, int):
        raise bad_input(f"expected the column `{name}` to be float, bool or a list of categories")
    return "flag" if kind is bool else "number"


def _listed(examples: Iterable[Example]) -> list[Example]:
    return [examples] if isinstance(examples, Scene | Grounded | Mapping) else list(examples)


def _plain(example: object) -> Scene | dict[str, Any]:
    if isinstance(example, Scene):
        return example
    if isinstance(example, Mapping):
        return dict(example)
    raise bad_input(
        f"expected each example to be a Scene, a dict of cells or a Grounded, but got {type(example).__name__}"
    )
