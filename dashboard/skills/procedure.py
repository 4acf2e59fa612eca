"""A skill's steps, and how its words differ from another version's."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from django.utils.html import format_html_join
from django.utils.translation import gettext

from dashboard.memories.diff import marked_diff
from layers.procedural.content import PlannedStep, Source
from layers.procedural.models import Skill

_STEP = re.compile(r"\d+\. ([^(]+)\(")


@dataclass(frozen=True)
class Supply:
    """The arguments of a step that come from one place."""

    origin: str
    label: str
    arguments: list[str]


@dataclass(frozen=True)
class Difference:
    other: Skill
    words: str
    """Empty if an agent is told the same by both."""


def steps_of(skill: Skill) -> list[tuple[PlannedStep, list[Supply]]]:
    return [(step, _supplies(step)) for step in skill.content.steps]


def difference(skill: Skill, other: Skill) -> Difference:
    before, after = other.memory.text, skill.memory.text
    return Difference(other, "" if before == after else format_html_join("\n", "{}", zip(_marked(before, after))))


def _marked(before: str, after: str) -> Iterator[str]:
    """Steps are paired by their tools, so that a new one does not seem to change all those after it."""
    old, new = before.splitlines(), after.splitlines()
    keys = [[step[1] if (step := _STEP.match(line)) else line for line in lines] for lines in (old, new)]
    for change, old_start, old_end, start, end in SequenceMatcher(None, keys[0], keys[1]).get_opcodes():
        was, now = old[old_start:old_end], new[start:end]
        if change == "equal":
            yield from map(marked_diff, map(_renumbered, was, now), now)
        else:
            yield marked_diff("\n".join(was), "\n".join(now))


def _renumbered(line: str, like: str) -> str:
    return f"{like.partition('.')[0]}.{line.partition('.')[2]}" if _STEP.match(line) and _STEP.match(like) else line


def _supplies(step: PlannedStep) -> list[Supply]:
    supplies: dict[str, Supply] = {}
    for name, value in sorted(step.arguments.items()):
        source = step.sources.get(name)
        label = _source_label(source)
        written = name if value == f"{{{name}}}" else f"{name} = {json.dumps(value, ensure_ascii=False)}"
        if source and source.field not in ("", name):
            written = f"{written} ← {source.field}"
        supplies.setdefault(label, Supply(source.origin if source else "fixed", label, [])).arguments.append(written)
    return list(supplies.values())


def _source_label(source: Source | None) -> str:
    if source is None:
        return gettext("Fixed")
    if source.origin == "step":
        return gettext("From step %(number)s") % {"number": source.step}
    return gettext("From the user") if source.origin == "user" else gettext("Worked out by the agent")
