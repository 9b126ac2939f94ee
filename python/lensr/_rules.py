"""Checked rules, the examples that they are grounded on, and prediction under them."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import like
from ._batch import Batch
from ._call import make_call
from ._errors import bad_input, warn
from ._scene import Scene
from ._signature import Signature

BoxOrder: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "yxyx", "yyxx"]
Column: TypeAlias = type[float] | type[int] | type[bool] | Sequence[str]
Row: TypeAlias = Mapping[str, Any]


class Grounded:
    """An example with the rules grounded on it. Keep it, and later epochs need not ground it again."""

    __slots__ = ("__weakref__", "example", "key", "native", "rules")

    def __init__(self, rules: "Rules", example: Scene | Row, native: _native.Example) -> None:
        self.rules = rules
        self.example = example
        self.native = native
        # Compiled code can pass on an array where it could not pass an object.
        self.key = np.array(next(_KEYS))
        GROUNDED[self.key.item()] = self

    @property
    def pairs(self) -> NDArray[np.int64]:
        """The subject and object of each row of logits."""
        return np.array(self.native.pairs(), np.int64).reshape(-1, 2)

    def terms(self, predict: str) -> NDArray[np.int64]:
        """The arguments of each row of a `predict`'s logits."""
        at = self.rules._signature.names.index(predict)
        terms = self.native.terms(at)
        return np.array(terms, np.int64).reshape(len(terms), len(self.rules._signature.predicts[at].entities))

    def __reduce__(self) -> tuple[Any, ...]:
        # Its circuits belong to this process, so another grounds it afresh.
        return self.rules.ground, (self.example,)


GROUNDED: WeakValueDictionary[int, Grounded] = WeakValueDictionary()
_KEYS = count()

Example: TypeAlias = Scene | Row | Grounded
Examples: TypeAlias = Iterable[Example] | Example | None
"""A list of examples, one example, or one dict of arrays as a `DataLoader` collates them."""


@dataclass(frozen=True)
class Prediction:
    """With several `predict`s, `marginals` and `best` are dicts, as the logits were."""

    marginals: Any
    """The probabilities under the rules, shaped as the logits."""
    best: Any
    """The most probable worlds: an index for each `one of` term, and otherwise 0 or 1 for each logit."""
    exact: Any
    """For each example, false if local search stood in for a circuit that is too large."""


class Rules:
    """A checked program, from a `.lensr` file or from `source` text.

    The names that rules use are `classes` and `predicates` for scenes, or `columns` for rows, each
    being `float`, `bool` or a list of categories. With none given they are read from the program's
    `data`, whose paths start from `data`. Records need none. `settings` are as in `--set`: `{"data.pairs": "all"}`.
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
        self._signature = Signature(self.native.signature())
        self.values = {predict.name: predict.values for predict in self._signature.predicts}
        """For each `predict` in order, the names of the values that its logits stand for."""
        self.weights = dict(self._signature.weights)
        """The written weight of each weighted rule."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._json,)

    def ground(self, example: Example) -> Grounded:
        """Grounds a `Scene`, or a dict: a record, a scene as JSON Lines has it, or the cells of a row."""
        return self.ground_all([example])[0]

    def ground_all(self, examples: Iterable[Example]) -> list[Grounded]:
        """Grounds many examples, on all threads."""
        listed = as_list(examples)
        plain = (example.example if isinstance(example, Grounded) else example for example in listed)
        return [Grounded(self, *both) for both in zip(plain, self._ground(listed, {}), strict=True)]

    def predict(
        self,
        logits: Any = None,
        examples: Examples = None,
        *,
        probabilities: Any = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> Prediction:
        """Applies the rules to a model's `logits` or `probabilities`, which are laid out as for `Loss`."""
        batch = Batch(self, *make_call(self._signature, logits, probabilities, examples, lengths, mask))
        marginals, best, exact = batch.predict("predict")
        given = probabilities if logits is None else logits
        return Prediction(
            like(given, self._signature.names, marginals), like(given, self._signature.names, best), exact
        )

    def _ground(self, examples: Any, counts: dict[str, NDArray[np.int64]]) -> list[_native.Example]:
        """`counts` has how many of an entity each example has, where the batch shows that."""
        listed = as_list(examples)
        new = {number: self._plain(each) for number, each in enumerate(listed) if not isinstance(each, Grounded)}
        for entity, lengths in counts.items():
            if len(lengths) != len(listed):
                raise bad_input(f"expected lengths of `{entity}` for {len(listed)} examples, but got {len(lengths)}")
        grounded = iter(self.native.ground(new, counts) if new else ())
        natives = [example.native if isinstance(example, Grounded) else next(grounded) for example in listed]
        if counts:
            self.native.require_counts(natives, counts)
        return natives

    def _plain(self, example: object) -> Scene | dict[str, Any]:
        if isinstance(example, Scene):
            return example
        if isinstance(example, Mapping) and self._signature.kind == "scenes":
            return Scene.from_dict({"objects": example.get("objects")} if self._signature.has_all_pairs else example)
        if isinstance(example, Mapping):
            return dict(example)
        raise bad_input(f"expected each example to be a Scene, a dict or a Grounded, but got {type(example).__name__}")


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


def as_list(examples: Any) -> list[Example]:
    if type(examples) is list:
        return examples
    return [examples] if isinstance(examples, Scene | Grounded | Mapping) else list(examples)
