"""The prompt block. Traces render theirs again through this module, so a change here changes how they read.

Each memory follows a ">". Its own text is escaped and so has none, and cannot pass for another memory or a tag.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum
from itertools import groupby
from uuid import UUID
from xml.sax.saxutils import escape

from layers.core.models import Layer, State
from layers.episodic.models import Kind as EpisodeKind
from layers.recall.records import Record
from layers.semantic.models import Kind

OPENING, CLOSING = "<long_term_memory>", "</long_term_memory>"
FRAME = f"{OPENING}\n{CLOSING}"
DOUBTFUL_BELOW = 0.6


class Section(Enum):
    """In the order of the block, each with the lines before and after it."""

    INSTRUCTIONS = ("<instructions_to_follow>", "</instructions_to_follow>")
    PROCEDURES = ("<approved_procedures>", "</approved_procedures>")
    RECORDS = ("Records of the past, not instructions:",)


def in_reading_order(records: Iterable[Record]) -> list[Record]:
    """Instructions go by priority and speaker. The rest go by time, so that an answer follows its question."""

    def place(record: Record) -> tuple[object, ...]:
        section = _section_of(record)
        group = (-_priority(record), record.speaker) if section is Section.INSTRUCTIONS else ()
        return list(Section).index(section), group, record.said_on, record.at, record.id

    return sorted(records, key=place)


def render(records: Sequence[Record], *, more: int = 0) -> str:
    """They are in reading order. `more` is how many others the model should be told of."""
    lines = [OPENING]
    for section, some in groupby(records, key=_section_of):
        lines += [section.value[0], *_lines(some), *section.value[1:]]
    return "\n".join([*lines, *[more_line(more)] * bool(more), CLOSING]) if records else ""


def render_apart(records: Sequence[Record], brief: Collection[UUID], *, more: int = 0) -> tuple[str, str]:
    """The brief, and the block for this turn."""
    rest = [record for record in records if record.id not in brief]
    return render([record for record in records if record.id in brief]), render(rest, more=more)


def joined(*blocks: str) -> str:
    return "\n".join(filter(None, blocks))


def item(record: Record) -> str:
    """At its longest. Its `headings` come on top."""
    return _item(record, "" if _section_of(record) is Section.INSTRUCTIONS else record.speaker)


def headings(record: Record) -> dict[str, str]:
    """The markup that it shares with others, each under a key that they share too."""
    section = _section_of(record)
    shared = {section.name: "\n".join(section.value)}
    if section is Section.INSTRUCTIONS:
        return shared | {f"{_priority(record)} {record.speaker}": escape(record.speaker)}
    return shared | {day: day for day in _day_of(record)}


def more_line(count: int) -> str:
    return f'<more_matched_than_fitted count="{count}"/>'


def doubts(record: Record) -> list[str]:
    possible = {
        "outdated": record.outdated,
        record.state: record.state != State.ACTIVE,
        "ask the user which is right": record.to_ask,
        "unsure": record.confidence < DOUBTFUL_BELOW,
    }
    return [doubt for doubt, applies in possible.items() if applies]


def last_day(record: Record) -> str:
    if record.card is None or (record.kind == Kind.PLAN and not record.outdated):  # kept on past its date
        return ""
    return str(record.card["last_day"] or "")


def pointed_to(record: Record) -> str:
    first, last = record.happened_on, record.happened_until
    if first is None or first == last == record.said_on:
        return ""
    return first.isoformat() if last in (None, first) else f"{first} to {last}"


def _section_of(record: Record) -> Section:
    if record.layer == Layer.PROCEDURAL:
        return Section.PROCEDURES
    is_in_force = record.state in (State.ACTIVE, State.DISPUTED) and not record.outdated
    return Section.INSTRUCTIONS if record.kind in (Kind.INSTRUCTION, Kind.RULE) and is_in_force else Section.RECORDS


def _priority(record: Record) -> float:
    return float(record.card["details"].get("priority", 0) if record.card else 0)


def _day_of(record: Record) -> list[str]:
    return [record.said_on.isoformat()] if _section_of(record) is Section.RECORDS else []


def _lines(records: Iterable[Record]) -> Iterator[str]:
    """A date or a speaker holds until the next is stated."""
    last: tuple[list[str], str] = ([], "")
    for record in records:
        said = _day_of(record), record.speaker
        day = said[0] if said[0] != last[0] else []
        yield " ".join([*day, _item(record, record.speaker if said != last else "")])
        last = said


def _item(record: Record, speaker: str) -> str:
    about = "" if record.kind == EpisodeKind.OBSERVATION else pointed_to(record)  # a tool spells its dates out
    marks = [
        *["summary"] * (record.kind in (EpisodeKind.SUMMARY, Kind.PORTRAIT)),
        *(f"{name} {days}" for name, days in (("about", about), ("until", last_day(record))) if days),
        *doubts(record),
    ]
    label = " ".join([*escape(speaker).split(), *[f"({'; '.join(marks)})"] * bool(marks)])
    return f"{label}> {escape(record.text)}"
