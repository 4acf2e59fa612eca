"""CSV transcripts, however a spreadsheet or a script saved them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from layers.language.written_times import has_year_last, is_day_first
from layers.transfer.formats.columns import places_in
from layers.transfer.formats.reading import Reading
from layers.transfer.formats.records import Record, Skipped, Unreadable
from layers.transfer.formats.roles import role_named
from layers.transfer.formats.sources import Source
from layers.transfer.formats.transcripts import Transcript
from layers.transfer.formats.translation import gettext

SEPARATORS = ",;\t|，"
MOST_LINES_ABOVE_HEADER = 30
LONGEST_ROW = 5_000_000
_WITH_DATE = re.compile(r"\d[-/年]\d+[-/月]\d|.{16}")
Cells = dict[str, str]


@dataclass(frozen=True)
class Header:
    above: int
    separator: str
    cells: list[str]
    places: dict[str, int]


def find_header(source: Source) -> Header | None:
    """Of the first lines, the one that names most columns: a title may be a column's name too."""
    lines = next(source.text(), "").split("\n")[:MOST_LINES_ABOVE_HEADER]
    headers = []
    for above, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            if len(places := places_in(cells)) > 1 or "memory" in places:
                headers.append(Header(above, separator, cells, places))
    return max(headers, key=lambda header: len(header.places), default=None)


def read(source: Source, header: Header, reading: Reading) -> Iterator[Record]:
    if reading.day_first is None:
        reading.day_first = _day_first(source, header)
    transcript, conversation, user = Transcript(reading), "", ""
    for row in _rows(source, header):
        if isinstance(row, Skipped):
            yield row
            continue
        reading.where, cells = row
        if cells.keys().isdisjoint(("role", "name")) and "text" in cells and role_named(cells.get("user_id")):
            # A column headed "user" may say who speaks, and the assistant is nobody's user id.
            cells["role"] = cells.pop("user_id")
        if "memory" in cells:
            owner: dict[str, Any] = {key: cells.get(key) for key in ("user_id", "agent_id")}
            yield from reading.notes("csv", cells["memory"], at=_when(cells), source_id=cells.get("id"), **owner)
        else:
            # Merged cells are saved with their value in the first row alone.
            same_user = cells.get("user_id", "") in ("", user)
            conversation = cells.get("conversation") or (conversation if same_user else "")
            user = cells.get("user_id") or user
            for message in _messages(cells):
                yield from transcript.add(message | {"conversation_id": conversation})
        yield from reading.skipped()
    yield from transcript.flush()


def _messages(cells: Cells) -> list[dict[str, Any]]:
    shared = {key: cells.get(key) for key in ("id", "user_id", "title")} | {"at": _when(cells)}
    if "text" not in cells:
        sides = (("user", "question"), ("assistant", "answer"))
        return [shared | {"role": role, "content": cells[column]} for role, column in sides]
    role, name = cells.get("role", ""), cells.get("name", "")
    if not role and not name and cells.keys() & {"role", "name"}:
        return [shared | {"role": "", "content": cells["text"]}]
    speaker = role_named(role) or role_named(name) or name or role or "user"
    return [shared | {"speaker": speaker, "name": "" if role_named(name) else name, "content": cells["text"]}]


def _when(cells: Cells) -> str:
    date, time = cells.get("date", ""), cells.get("time", "")
    return cells.get("at") or (time if _WITH_DATE.search(time) else f"{date} {time}".strip())


def _day_first(source: Source, header: Header) -> bool | None:
    """It reads on only as far as it must."""
    times = (_when(row[1]) for row in _rows(source, header) if not isinstance(row, Skipped))
    while batch := list(islice(times, 1000)):
        if (answer := is_day_first(batch)) is not None or not any(map(has_year_last, batch)):
            return answer
    return None


def _rows(source: Source, header: Header) -> Iterator[tuple[str, Cells] | Skipped]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
    lines = _Lines(source.text())
    rows = csv.reader(islice(lines, header.above + 1, None), delimiter=header.separator, skipinitialspace=True)
    width, last = len(header.cells), header.places.get("text")
    for number, row in enumerate(rows, start=header.above + 2):
        where, lines.in_row = gettext("row %(number)d") % {"number": number}, 0
        if lines.ended:
            yield Skipped(where, "cut_off")
        elif row == header.cells or not any(cell.strip(" \t\n\x1a\0") for cell in row):
            continue
        elif any(map(str.strip, row[width:])) and last != width - 1:
            yield Skipped(where, "malformed")
        else:
            # A separator left unquoted in a last column of text is part of the text.
            if any(map(str.strip, row[width:])):
                row[width - 1 :] = [f"{header.separator} ".join(row[width - 1 :])]
            row += [""] * (width - len(row))
            yield where, {column: _cell(column, row[place]) for column, place in header.places.items()}


def _cell(column: str, written: str) -> str:
    """A spreadsheet writes the id 17 as 17.0, and one that it must not alter as ="017"."""
    cell = written.strip()
    if column in ("user_id", "conversation", "id") and (found := re.fullmatch(r'(\d+)\.0|="(.*)"', cell)):
        return found[1] or found[2]
    return cell


class _Lines:
    """They tell when a row runs on to the end of the file, as it does after a quotation mark left open."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self.in_row, self.ended = pieces, 0, False

    def __iter__(self) -> Iterator[str]:
        rest, number = "", 0
        for piece in self._pieces:
            *lines, rest = (rest + piece).split("\n")
            for line in lines:
                self.in_row, number = self.in_row + len(line) + 1, number + 1
                yield f"{line}\n"
            if self.in_row + len(rest) > LONGEST_ROW:
                fault = gettext(
                    "Line %(line)s: a row may have %(most)s characters. Is a quotation mark left open above it?"
                )
                raise Unreadable(fault % {"line": f"{number + 1:,}", "most": f"{LONGEST_ROW:,}"})
        yield rest
        self.ended = True
