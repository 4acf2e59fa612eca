"""Steps as a numbered Markdown list, with a bullet for each argument."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from django.utils.translation import gettext

from layers.procedural.content import PlannedStep
from layers.procedural.folders.faults import Unreadable
from layers.procedural.folders.notation import (
    CHINESE,
    ENGLISH,
    code,
    read_name,
    read_value,
    take_code,
    write_name,
    write_value,
)
from layers.procedural.folders.sections import Item
from layers.procedural.paths import LONGEST_PATH


def _either(key: str) -> str:
    spelled = (words[key].replace(" ", r"\s*").format(step="([0-9]{1,9})") for words in (ENGLISH, CHINESE))
    return f"(?i:{'|'.join(spelled)})"


_CALL, _FIELD = re.compile(rf"{_either('call')}?\s*"), re.compile(rf"{_either('field')}\s*")
_ORIGINS = {origin: re.compile(_either(origin)) for origin in ("user", "step", "agent")}
_PUNCTUATION = " \t\xa0\u3000,，.。:："


def write(steps: Sequence[PlannedStep], words: dict[str, str]) -> Iterator[str]:
    for number, step in enumerate(steps, start=1):
        marker = f"{number}. "
        yield f"{marker}{words['call']} {code(step.tool)}{words['stop']}{step.note}".rstrip()
        for name, value in sorted(step.arguments.items()):
            parts = [write_name(name) + words["colon"] + write_value(value)]
            if source := step.sources.get(name):
                parts += [words[source.origin].format(step=source.step)]
                parts += [f"{words['field']} {code(source.field)}"] if source.field else []
            yield f"{' ' * len(marker)}- {words['comma'].join(parts)}"


def read(items: Sequence[Item]) -> list[dict[str, Any]]:
    """“From step 3” means the step written as 3, so one can be deleted without numbering the rest again."""
    numbers = [item.number for item in items if item.number is not None]
    if len(numbers) > LONGEST_PATH:
        raise Unreadable(gettext("A skill may have %(most)d steps at most.") % {"most": LONGEST_PATH})
    if len(set(numbers)) == 1:  # Markdown counts for those who write 1. throughout
        numbers = list(range(1, len(numbers) + 1))
    steps: list[dict[str, Any]] = []
    for item in items:
        if item.number is not None or not steps:
            steps.append(_step(item))
        else:
            _add_argument(steps[-1], item, earlier=numbers[: len(steps) - 1])
    return steps


def _step(item: Item) -> dict[str, Any]:
    called = take_code(_CALL.sub("", item.text, count=1))
    if called is None or item.number is None:
        words = gettext("Write a step as “1. Call `tool`. A note.” Other advice goes under “## Instructions”.")
        raise Unreadable(words, item.line)
    tool, note = called
    return {"tool": tool, "note": re.sub("^[.。,，:：]", "", note), "arguments": {}, "sources": {}}


def _add_argument(step: dict[str, Any], item: Item, earlier: list[int]) -> None:
    named = take_code(item.text)
    valued = take_code(named[1].lstrip(_PUNCTUATION + "=")) if named else None
    if named is None or valued is None:
        raise Unreadable(gettext("Write an argument as “- `name`: `{value}`, from the user”."), item.line)
    if (name := read_name(named[0], item.line)) in step["arguments"]:
        raise Unreadable(gettext("This step already has an argument of that name."), item.line)
    step["arguments"][name] = read_value(valued[0], item.line)
    if told := valued[1].strip(_PUNCTUATION):
        step["sources"][name] = _source(told, item.line, earlier)


def _source(text: str, line: int, earlier: list[int]) -> dict[str, Any]:
    for origin, pattern in _ORIGINS.items():
        if (found := pattern.match(text)) and (field := _field(text[found.end() :])) is not None:
            step = _place(int(found[1] or found[2]), line, earlier) if origin == "step" else None
            return {"origin": origin, "step": step, "field": field}
    words = gettext("A value is “from the user”, “from step 1”, “from step 1, field `name`” or “worked out by you”.")
    raise Unreadable(words, line)


def _field(text: str) -> str | None:
    """None if the text is something else."""
    if not (text := text.strip(_PUNCTUATION)):
        return ""
    label = _FIELD.match(text)
    named = take_code(text[label.end() :]) if label else None
    return named[0] if named and not named[1] else None


def _place(number: int, line: int, earlier: list[int]) -> int:
    if earlier.count(number) != 1:
        raise Unreadable(
            gettext("Exactly one earlier step must have the number %(number)d.") % {"number": number}, line
        )
    return earlier.index(number) + 1
