"""Evidence that autograd tracks. Rules read evidence as plain numbers, so a loss could give it no gradient."""

import json
import re
from collections.abc import Mapping

from ._errors import warn
from ._scene import Scene

# A rule cannot read these parts of a scene unless some module of the program has this wording.
_WORDING = {"boxes": r"\.\s*`?(left|top|right|bottom)\b", "scores": r"\bpresent\b"}


def readable_parts(rules_json: str) -> frozenset[str]:
    """The parts of a scene that the rules may read."""
    source = "\n".join(text for _, _, text in json.loads(rules_json)["rules"]["modules"])
    return frozenset(part for part, wording in _WORDING.items() if re.search(wording, source))


def warn_of_tracked(example: object, readable: frozenset[str]) -> None:
    if isinstance(example, Scene):
        tracked = [part for part in example._tracked if part in readable]
    elif isinstance(example, Mapping):
        tracked = [name for name, cell in example.items() if getattr(cell, "requires_grad", False)]
    else:
        return
    if tracked:
        warn(
            f"`{tracked[0]}` requires a gradient, but the logic loss gives one only to the logits, "
            "so no rule can train it; pass it with `.detach()` to use it as fixed evidence"
        )
