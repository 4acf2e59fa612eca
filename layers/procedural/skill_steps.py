"""The body of a SKILL.md: its sections, and its steps as a numbered Markdown list. No database is involved."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext

from layers.core.errors import InvalidInput
from layers.language.text import is_storable
from layers.procedural.content import PLACEHOLDER, PlannedStep
from layers.procedural.paths import LONGEST_PATH


class UnreadableSkill(InvalidInput):
    """A skill cannot be read. The message may name a file or a line, and quotes nothing of what they say."""

    def __init__(self, message: str, line: int | None = None) -> None:
        if line is not None:
            message = gettext("Line %(line)d: %(message)s") % {"line": line, "message": message}
        super().__init__("file", message)


# --- Words and marks

# These words are part of the format, and so are not translated with the console: a file must read the same everywhere.
ENGLISH = {
    "steps": "Steps",
    "cautions": "Cautions",
    "parameters": "Parameters",
    "instructions": "Instructions",
    "call": "Call",
    "user": "from the user",
    "step": "from step {step}",
    "agent": "worked out by you",
    "field": "field",
    "colon": ": ",
    "comma": ", ",
    "stop": ". ",
}
CHINESE = {
    "steps": "步骤",
    "cautions": "注意事项",
    "parameters": "参数",
    "instructions": "说明",
    "call": "调用",
    "user": "来自用户",
    "step": "来自第 {step} 步",
    "agent": "由你确定",
    "field": "字段",
    "colon": "：",
    "comma": "，",
    "stop": "。",
}
DEEPEST_JSON = 40
_SECTIONS = {
    words[section].casefold(): section
    for words in (ENGLISH, CHINESE)
    for section in ("steps", "cautions", "parameters", "instructions")
}


def section_of(line: str) -> str | None:
    """Return the section that this line is the heading of, if any."""
    heading = re.match(r" {0,3}##(?!#)(.*)", line)
    return _SECTIONS.get(heading[1].strip().rstrip("#:： ").casefold()) if heading else None


def code(text: str) -> str:
    """Return text as a Markdown code span."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def take_code(text: str) -> tuple[str, str] | None:
    """Return what the code span at the start holds, and the text after it. None if there is no span."""
    runs = re.finditer("`+", text)
    if (opening := next(runs, None)) is None or opening.start():
        return None
    closing = next((run for run in runs if run[0] == opening[0]), None)
    return (text[opening.end() : closing.start()].strip(), text[closing.end() :]) if closing else None


def write_name(name: str) -> str:
    is_plain = name and name.isprintable() and not name.startswith('"')
    return code(name if is_plain else json.dumps(name, ensure_ascii=False))


def read_name(text: str, line: int) -> str:
    return str(read_json(text, line)) if text.startswith('"') else text


def write_value(value: Any) -> str:
    is_placeholder = isinstance(value, str) and PLACEHOLDER.fullmatch(value)
    return code(value if is_placeholder else json.dumps(value, ensure_ascii=False))


def read_value(text: str, line: int) -> Any:
    """Read an argument's value. What does not begin like JSON is a string, as a placeholder is."""
    is_json = re.match(
        r'["\[“]|\{\s*["\'“}]|(?:true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)$', text
    )
    return read_json(text, line) if is_json else text


def read_json(text: str, line: int) -> Any:
    """Parse JSON that can be stored, or raise `UnreadableSkill`. It begins on `line` of the file."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UnreadableSkill(gettext("This is not valid JSON."), line + getattr(error, "lineno", 1) - 1) from None
    if not _can_store(value, DEEPEST_JSON):
        words = gettext("This JSON holds NaN, infinity, NUL or half a character, or is more than %(most)d levels deep.")
        raise UnreadableSkill(words % {"most": DEEPEST_JSON}, line)
    return value


def _can_store(value: Any, room: int) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return room > 0 and all(_can_store(item, room - 1) for item in value)
    if isinstance(value, float):
        return math.isfinite(value)
    return not isinstance(value, str) or is_storable(value)


# --- Sorting a body's lines into sections

_ITEM = re.compile(r"\s*(?:([0-9]{1,9})(?:[.)](?:\s+|(?=[^0-9]))|[、．]\s*)|[-*+•]\s+)(.*)")
_HEADING = re.compile(r" {0,3}#{1,6}\s")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")


@dataclass
class ListItem:
    line: int
    number: int | None
    """None for a bullet."""
    lines: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.lines)


@dataclass
class Sections:
    lists: dict[str, list[ListItem]] = field(default_factory=lambda: {"steps": [], "cautions": []})
    schema: str | None = None
    schema_line: int = 0
    prose: list[str] = field(default_factory=list)


def sections_of(lines: list[str], start: int) -> Sections:
    """Sort the lines from index `start` into list items, the schema and prose.

    No line is lost: what has no other place is prose, and so is all after the Instructions heading.
    """
    found, section, at = Sections(), "", start
    open_item: ListItem | None = None
    while at < len(lines):
        line, end = lines[at], at + 1
        if (heading := section_of(line)) == "instructions":
            found.prose += lines[end:]
            break
        if heading or _HEADING.match(line):
            section, open_item = heading or "", None
            found.prose += [] if heading else [line]
        elif fence := _FENCE.match(line):
            end, open_item = _take_fenced(found, section, lines, at, fence[1]), None
        elif section in found.lists and (item := _ITEM.match(line)):
            open_item = ListItem(at + 1, int(item[1]) if item[1] else None, [item[2].strip()])
            found.lists[section].append(open_item)
        elif open_item and line.strip() and (line[0].isspace() or lines[at - 1].strip()):
            open_item.lines.append(line.strip())
        elif line.strip() or not section or (found.prose and found.prose[-1].strip()):
            found.prose.append(line)
            open_item = None if line.strip() else open_item
        at = end
    return found


def _take_fenced(found: Sections, section: str, lines: list[str], start: int, fence: str) -> int:
    """Add a fenced block to the schema or the prose, and return the index of the line after it."""
    closers = (at for at in range(start + 1, len(lines)) if lines[at].strip().startswith(fence))
    end = next(closers, len(lines))
    if section != "parameters":
        found.prose += lines[start : end + 1]
    elif found.schema is None:
        found.schema, found.schema_line = "\n".join(lines[start + 1 : end]), start + 2
    else:
        raise UnreadableSkill(gettext("The parameters are one block of JSON, and this is a second."), start + 1)
    return end + 1


# --- Steps


def _either(key: str) -> str:
    """Return a pattern for one of the format's words, in English or Chinese."""
    spelled = (words[key].replace(" ", r"\s*").format(step="([0-9]{1,9})") for words in (ENGLISH, CHINESE))
    return f"(?i:{'|'.join(spelled)})"


_CALL, _FIELD = re.compile(rf"{_either('call')}?\s*"), re.compile(rf"{_either('field')}\s*")
_ORIGINS = {origin: re.compile(_either(origin)) for origin in ("user", "step", "agent")}
_PUNCTUATION = " \t\xa0\u3000,，.。:："


def write(steps: Sequence[PlannedStep], words: dict[str, str]) -> Iterator[str]:
    """Give the lines of a numbered list of steps, with a bullet for each argument."""
    for number, step in enumerate(steps, start=1):
        marker = f"{number}. "
        yield f"{marker}{words['call']} {code(step.tool)}{words['stop']}{step.note}".rstrip()
        for name, value in sorted(step.arguments.items()):
            parts = [write_name(name) + words["colon"] + write_value(value)]
            if source := step.sources.get(name):
                parts += [words[source.origin].format(step=source.step)]
                parts += [f"{words['field']} {code(source.field)}"] if source.field else []
            yield f"{' ' * len(marker)}- {words['comma'].join(parts)}"


def read(items: Sequence[ListItem]) -> list[dict[str, Any]]:
    """Read list items as steps.

    “From step 3” means the step written as 3, so one can be deleted without numbering the rest again.
    """
    numbers = [item.number for item in items if item.number is not None]
    if len(numbers) > LONGEST_PATH:
        raise UnreadableSkill(gettext("A skill may have %(most)d steps at most.") % {"most": LONGEST_PATH})
    if len(set(numbers)) == 1:  # Markdown counts for those who write 1. throughout
        numbers = list(range(1, len(numbers) + 1))
    steps: list[dict[str, Any]] = []
    for item in items:
        if item.number is not None or not steps:
            steps.append(_step(item))
        else:
            _add_argument(steps[-1], item, earlier=numbers[: len(steps) - 1])
    return steps


def _step(item: ListItem) -> dict[str, Any]:
    called = take_code(_CALL.sub("", item.text, count=1))
    if called is None or item.number is None:
        words = gettext("Write a step as “1. Call `tool`. A note.” Other advice goes under “## Instructions”.")
        raise UnreadableSkill(words, item.line)
    tool, note = called
    return {"tool": tool, "note": re.sub("^[.。,，:：]", "", note), "arguments": {}, "sources": {}}


def _add_argument(step: dict[str, Any], item: ListItem, earlier: list[int]) -> None:
    named = take_code(item.text)
    valued = take_code(named[1].lstrip(_PUNCTUATION + "=")) if named else None
    if named is None or valued is None:
        raise UnreadableSkill(gettext("Write an argument as “- `name`: `{value}`, from the user”."), item.line)
    if (name := read_name(named[0], item.line)) in step["arguments"]:
        raise UnreadableSkill(gettext("This step already has an argument of that name."), item.line)
    step["arguments"][name] = read_value(valued[0], item.line)
    if told := valued[1].strip(_PUNCTUATION):
        step["sources"][name] = _source(told, item.line, earlier)


def _source(text: str, line: int, earlier: list[int]) -> dict[str, Any]:
    """Read where an argument's value comes from."""
    for origin, pattern in _ORIGINS.items():
        if (found := pattern.match(text)) and (field := _field(text[found.end() :])) is not None:
            step = _place(int(found[1] or found[2]), line, earlier) if origin == "step" else None
            return {"origin": origin, "step": step, "field": field}
    words = gettext("A value is “from the user”, “from step 1”, “from step 1, field `name`” or “worked out by you”.")
    raise UnreadableSkill(words, line)


def _field(text: str) -> str | None:
    """Read the field that follows a source, which may be empty. None if the text is something else."""
    if not (text := text.strip(_PUNCTUATION)):
        return ""
    label = _FIELD.match(text)
    named = take_code(text[label.end() :]) if label else None
    return named[0] if named and not named[1] else None


def _place(number: int, line: int, earlier: list[int]) -> int:
    """Return the index of the earlier step that is written with this number."""
    if earlier.count(number) != 1:
        raise UnreadableSkill(
            gettext("Exactly one earlier step must have the number %(number)d.") % {"number": number}, line
        )
    return earlier.index(number) + 1
