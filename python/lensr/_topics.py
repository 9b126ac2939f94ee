"""Topic models under rules."""

import errno
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import bad_input, warn
from ._rules import overrides

Document: TypeAlias = str | Mapping[str, object]


class TopicModel:
    """LDA under the rules of a `.lensr` file, or of `source` text, that declares `data text` and an `lda` model.

    A document is a string, or a dict with `text` and any metadata that the rules read, such as `label`.
    The documents given to `fit` take the place of the program's `train` file.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        source: str | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        if (path is None) == (source is None):
            raise bad_input("expected either the path of a rule file, or its text as `source=`")
        self.path, self.source, self.settings = path, source, dict(settings or {})
        self.report: dict[str, Any] = {}
        """After `fit`, what `lensrc train --json` prints."""
        self._files: dict[str, bytes] = {}

    @property
    def topics(self) -> dict[str, list[str]]:
        """Each topic's top words, in the order of the columns that `transform` gives."""
        self._require_fit()
        return {topic["name"]: topic["top_words"] for topic in self.report["topics"]}

    def fit(self, documents: Iterable[Document], y: object = None) -> "TopicModel":
        """`y` is ignored, and is there for scikit-learn's pipelines."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            rules = folder / "rules.lensr"
            if self.source is not None:
                rules.write_text(self.source, encoding="utf-8")
            else:
                rules = Path(self.path or "")
            given = {"data.train": _write(documents, folder), "data.format": "jsonl", "train.validation": 0}
            report, warnings = _native.train(rules, overrides(given | self.settings), folder / "model")
            self._files = {file.name: file.read_bytes() for file in (folder / "model").iterdir()}
        self.report = json.loads(report)
        warn(warnings)
        return self

    def transform(self, documents: Iterable[Document]) -> NDArray[np.float64]:
        """Each document's share of each topic, under the rules."""
        names = list(self.topics)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            self.save(folder / "model")
            lines = _native.predict_file(folder / "model", _write(documents, folder)).splitlines()
        shares = (dict(json.loads(line)["ranking"]) for line in lines)
        return np.array([[share[name] for name in names] for share in shares], np.float64).reshape(-1, len(names))

    def fit_transform(self, documents: Iterable[Document], y: object = None) -> NDArray[np.float64]:
        listed = documents if isinstance(documents, str) else list(documents)
        return self.fit(listed).transform(listed)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a new folder, such as `lensrc predict --model` reads, whole or not at all."""
        self._require_fit()
        target = Path(folder)
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, "`save` needs a new folder, and this path exists", os.fspath(target))
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".lensr-staged-", dir=target.parent) as private:
            # A folder of its own has the user's usual permissions.
            staged = Path(private, "model")
            staged.mkdir()
            for name, content in self._files.items():
                (staged / name).write_bytes(content)
            staged.rename(target)

    def _require_fit(self) -> None:
        if not self._files:
            raise bad_input("expected `fit` to be called first")


def _write(documents: Iterable[Document], folder: Path) -> Path:
    if isinstance(documents, str):
        raise bad_input("expected a list of documents, but got one string")
    path = folder / "documents.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for number, document in enumerate(documents):
            if not isinstance(document, str | Mapping):
                raise bad_input(
                    f"expected document {number} to be a string or a dict, but got {type(document).__name__}"
                )
            file.write(
                json.dumps({"text": document} if isinstance(document, str) else dict(document), default=str) + "\n"
            )
    return path
