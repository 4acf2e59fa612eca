"""Sorting a body's lines into list items, the schema and prose. No line is lost: what has no other place is prose."""

import re
from dataclasses import dataclass, field

from django.utils.translation import gettext

from layers.procedural.folders.faults import Unreadable
from layers.procedural.folders.notation import section_of

_ITEM = re.compile(r"\s*(?:([0-9]{1,9})(?:[.)](?:\s+|(?=[^0-9]))|[、．]\s*)|[-*+•]\s+)(.*)")
_HEADING = re.compile(r" {0,3}#{1,6}\s")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")


@dataclass
class Item:
    line: int
    number: int | None
    """None for a bullet."""
    lines: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.lines)


@dataclass
class Sections:
    lists: dict[str, list[Item]] = field(default_factory=lambda: {"steps": [], "cautions": []})
    schema: str | None = None
    schema_line: int = 0
    prose: list[str] = field(default_factory=list)


def sections_of(lines: list[str], start: int) -> Sections:
    """Of the lines from index `start`. All after the Instructions heading is prose, whatever it looks like."""
    found, section, at = Sections(), "", start
    open_item: Item | None = None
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
            open_item = Item(at + 1, int(item[1]) if item[1] else None, [item[2].strip()])
            found.lists[section].append(open_item)
        elif open_item and line.strip() and (line[0].isspace() or lines[at - 1].strip()):
            open_item.lines.append(line.strip())
        elif line.strip() or not section or (found.prose and found.prose[-1].strip()):
            found.prose.append(line)
            open_item = None if line.strip() else open_item
        at = end
    return found


def _take_fenced(found: Sections, section: str, lines: list[str], start: int, fence: str) -> int:
    """The index of the line after the block."""
    closers = (at for at in range(start + 1, len(lines)) if lines[at].strip().startswith(fence))
    end = next(closers, len(lines))
    if section != "parameters":
        found.prose += lines[start : end + 1]
    elif found.schema is None:
        found.schema, found.schema_line = "\n".join(lines[start + 1 : end]), start + 2
    else:
        raise Unreadable(gettext("The parameters are one block of JSON, and this is a second."), start + 1)
    return end + 1
