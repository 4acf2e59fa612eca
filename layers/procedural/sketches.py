"""A run without its values: each argument's type and where it came from. Mining reads these, never the run itself."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypedDict

from layers.language.cues import fold
from layers.language.tool_json import fields_of, leaves
from layers.procedural.masking import Mask
from layers.procedural.steps import Step

MOST_LEAVES, MOST_ARGUMENTS, DEEPEST_SHAPE = 20, 40, 3
# "1" and "no" are in every text, so they count only under their own key.
SHORTEST_TELLING = 3
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


class Argument(TypedDict):
    shape: dict[str, Any]
    said: bool
    """The user had said it."""
    said_first: bool
    """Before any result held it."""
    held_by: list[tuple[int, str]]
    """The earlier calls whose results held it, each with its key there."""
    repeats: list[tuple[int, str]]
    """The earlier calls that were given the same value, each with its argument's name."""


class Sketch(TypedDict):
    tool: str
    error: str
    arguments: dict[str, Argument]


def steps_in(sketches: Sequence[Sketch]) -> list[Step]:
    """Only their tools and errors, which is all that a path is made from."""
    return [Step(one["tool"], error=one["error"]) for one in sketches]


def sketch(task: str, user_id: str, steps: Sequence[Step], mask: Mask) -> list[Sketch]:
    history = _History(f"{user_id}\n{task}")
    sketches = []
    for step in steps:
        history.said.append(fold(step.said))
        given = list(step.arguments.items())[:MOST_ARGUMENTS]
        arguments = {name: history.argument(name, value) for name, value in given}
        sketches.append(Sketch(tool=step.tool, error=mask(step.error), arguments=arguments))
        history.add(step)
    return sketches


def shape_of(value: Any, depth: int = 0) -> dict[str, Any]:
    if isinstance(value, list):
        return {
            "type": "array",
            **({"items": shape_of(value[0], depth + 1)} if value and depth < DEEPEST_SHAPE else {}),
        }
    if isinstance(value, dict):
        fields = list(value.items())[: MOST_ARGUMENTS if depth < DEEPEST_SHAPE else 0]
        return {"type": "object", "properties": {name: shape_of(item, depth + 1) for name, item in fields}}
    is_date = isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value)
    return {"type": _TYPES[type(value)], **({"format": "date"} if is_date else {})}


class _History:
    """What the agent knew before a call."""

    def __init__(self, opening: str) -> None:
        self.opening = fold(opening)
        self.said: list[str] = []
        self.steps: list[Step] = []
        self.results: list[tuple[dict[str, list[str]], str]] = []

    def add(self, step: Step) -> None:
        result, keys = "" if step.error else step.result or "", dict[str, list[str]]()
        for key, value in fields_of(result):
            keys.setdefault(fold(value), []).append(key)
        self.steps.append(step)
        self.results.append((keys, "" if keys else fold(result)))

    def argument(self, name: str, value: Any) -> Argument:
        """A list or an object is from wherever half of its values are."""
        parts = [(key, fold(text)) for key, text in leaves(value, name)][:MOST_LEAVES]
        found = [self._holders(key, text) for key, text in parts]
        votes = Counter(call for holders in found for call in holders)
        held_by = sorted(call for call, count in votes.items() if 2 * count >= len(parts))
        is_plain = not isinstance(value, list | dict)
        return Argument(
            shape=shape_of(value),
            said=self._was_said(parts, len(self.said)),
            said_first=self._was_said(parts, held_by[0] + 1 if held_by else len(self.said)),
            held_by=[(call, found[0][call] if is_plain else "") for call in held_by],
            repeats=[
                (call, other)
                for call, step in enumerate(self.steps)
                for other, given in step.arguments.items()
                if other == name and given == value
            ],
        )

    def _holders(self, key: str, text: str) -> dict[int, str]:
        found = {}
        for call, (keys, prose) in enumerate(self.results):
            if key in (under := keys.get(text, [])):
                found[call] = key
            elif len(text) >= SHORTEST_TELLING and (under or _has_word(prose, text)):
                found[call] = under[0] if under else ""
        return found

    def _was_said(self, parts: Sequence[tuple[str, str]], turns: int) -> bool:
        said = "\n".join([self.opening, *self.said[:turns]]).replace("_", " ")
        return bool(parts) and 2 * sum(_has_word(said, text.replace("_", " ")) for _, text in parts) >= len(parts)


def _has_word(text: str, word: str) -> bool:
    return word in text and re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text) is not None
