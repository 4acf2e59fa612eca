"""Reading CSV transcripts, however a spreadsheet or a script saved them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

from layers.language.text_files import UnreadableFile, gettext
from layers.language.timestamps import has_year_last, is_day_first
from services.formats.chats import Transcript
from services.formats.records import Record, SkippedRecords, are_zeroed, is_rounded, role_named, user_id_in
from services.formats.session import ReadingSession
from services.formats.sources import SourceFile
from services.formats.speakers import (
    TRUTH,
    Kind,
    Sign,
    Speaker,
    kind_of,
    may_mark_replies,
    places_in,
    speaker_of,
)

# --- Lines as rows

LONGEST_ROW = 5_000_000
LONGEST_KEY = 80
KEYS_REMEMBERED = 10_000
_TIME = re.compile(r"\d[-/.年]\d+[-/.月]\d|\d:\d\d|^\d{10}")
# The comma of "it cost 1,200 pounds" ends no cell.
_AMOUNT = re.compile(r"(?<=[ $£€¥])\d{1,3}(?:,\d{3})+(?=\.?\d* )")
_TIMES = ("at", "date", "time")
_KEYS = ("user_id", "role", "name", "conversation", "id", *_TIMES)


@dataclass(frozen=True)
class CsvHeader:
    """A CSV's header: how many lines are `above` it, and in `places` the index of each column that it names."""

    above: int
    separator: str
    cells: list[str]
    places: dict[str, int]
    is_padded: bool = False
    """A space follows its separators."""


def rows_in(text: Iterator[str], header: CsvHeader) -> Iterator[list[str] | None]:
    """Give the cells of each row under the header, and None for a row that an open quotation mark has spoilt."""
    csv.field_size_limit(max(csv.field_size_limit(), 3 * LONGEST_ROW))
    return _Rows(islice(_lines(text), header.above + 1, None), header).read()


class _Rows:
    """Splits lines into rows. A quotation mark left open spoils its own row, and never takes in those below."""

    def __init__(self, lines: Iterator[str], header: CsvHeader) -> None:
        self._lines, self._header, self._likeness = lines, header, _Likeness(header)
        self._again = deque[str]()
        separator = re.escape(header.separator)
        cell = rf' *+(?:"(?:[^"]++|"")*+"|(?!"))[^{separator}]*+'
        self._closed = re.compile(rf"{cell}(?:{separator}{cell})*+")
        self._inside = re.compile(r'(?:[^"]++|"")*+')
        self._closing = re.compile(rf'"[ \t\x1a\0]*?(?:{separator}|$)')

    def read(self) -> Iterator[list[str] | None]:
        while True:
            # After a broken quote, a line may as well be the rest of that message, and must look like a row.
            is_doubtful = bool(self._again)
            if (line := self._next()) is None:
                return
            cells = self._cells(line)
            if is_doubtful and line.strip() and not self._likeness.begins_a_row(line):
                yield None
                continue
            self._likeness.learn(cells[:-1] if self._is_open(line) else cells)
            yield from self._continued(line) if self._is_open(line) else [cells]

    def _continued(self, first: str) -> Iterator[list[str] | None]:
        """Give the row whose first line leaves a quotation mark open."""
        lines = [first]
        if not self._read_to_close(lines):
            self._again.extendleft(reversed(lines[1:]))
            yield None
            return
        cells = self._cells("\n".join(lines))
        self._likeness.learn(cells)
        if any(self._likeness.holds_rows(cell, place) for place, cell in enumerate(cells) if "\n" in cell):
            # They are rows closed by a stray mark, or rows that someone pasted: nobody can be given them.
            yield from [None] * len(lines)
        else:
            yield cells

    def _read_to_close(self, lines: list[str]) -> bool:
        """Add the row's further lines, and say whether its quotes close as a CSV's should."""
        size, cells_opened = len(lines[0]), 1
        while size <= LONGEST_ROW and cells_opened <= len(self._header.cells) and (line := self._next()) is not None:
            lines.append(line)
            size += len(line) + 1
            inside = self._inside.match(line)
            if inside is None or inside.end() == len(line):
                continue
            if not (closing := self._closing.match(line, inside.end())):
                return False
            if not self._is_open(line[closing.end() :]):
                return True
            cells_opened += 1
        return False

    def _next(self) -> str | None:
        return self._again.popleft() if self._again else next(self._lines, None)

    def _is_open(self, line: str) -> bool:
        return '"' in line and not self._closed.fullmatch(line)

    def _cells(self, text: str) -> list[str]:
        return next(csv.reader([text], delimiter=self._header.separator, skipinitialspace=True), [])


class _Likeness:
    """Tells a row from a line of prose, by what stands where the file has its users, speakers and times."""

    def __init__(self, header: CsvHeader) -> None:
        self._header = header
        self._keys = {place: "role" for place, heading in enumerate(header.cells) if kind_of(heading)}
        self._keys |= {place: column for column, place in header.places.items() if column in _KEYS}
        self._seen = set[tuple[int, str]]()
        self._shapes = set[tuple[int, bool, bool]]()

    def learn(self, cells: list[str]) -> None:
        """Remember what a good row has in its key columns."""
        for place in self._keys:
            if place < len(cells) and 0 < len(cell := cells[place].strip()) <= LONGEST_KEY:
                self._shapes.add((place, cell.isascii(), cell.isdigit()))
                if len(self._seen) < KEYS_REMEMBERED:
                    self._seen.add((place, cell))

    def begins_a_row(self, line: str) -> bool:
        separator = self._header.separator
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=self._header.is_padded), [])
        if not self._keys:
            return len(cells) >= len(self._header.cells)
        return len(cells) > 1 and self._are_keys(dict(enumerate(cells)))

    def holds_rows(self, cell: str, place: int) -> bool:
        """Say whether one of a cell's lines ends as a row would after this column, and the next begins as one."""
        separator, width = self._header.separator, len(self._header.cells)
        for before, after in pairwise(filter(str.strip, _AMOUNT.sub("", cell).split("\n"))):
            ending = before.rsplit(separator, max(width - place - 1, 0))[1:]
            *beginning, rest = after.split(separator, place)
            cells = dict(enumerate(beginning)) if len(beginning) == place and rest.strip() else {}
            if len(ending) == width - place - 1:
                cells |= dict(enumerate(ending, start=place + 1))
            if self._are_keys(cells | {place: rest}):
                return True
        return False

    def _are_keys(self, cells: dict[int, str]) -> bool:
        """Say whether these cells hold what a row would in its key columns."""
        keys = {place: cells[place].strip() for place in self._keys if place in cells}
        # No line of prose begins with a separator, as a row without its user may.
        has_keys = any(keys.values()) or (cells.get(0) == "" and 0 in keys)
        if not has_keys or any(len(key) > LONGEST_KEY for key in keys.values()):
            return False
        # Prose has a space after each comma.
        is_tight = self._header.is_padded or not any(cells[place].startswith(" ") for place in cells if place)
        if len(cells) > 1 and any(self._is_telling(place, key, is_tight) for place, key in keys.items()):
            return True
        if not is_tight or len(cells) < len(self._header.cells):
            return False
        words = " ".join(cell.strip() for place, cell in cells.items() if place not in keys)
        # A pasted table has single words where a row has a message.
        is_speech = " " in words or not words.isascii() or "role" not in self._keys.values()
        return is_speech and all(self._could_be(place, key) for place, key in keys.items() if key)

    def _is_telling(self, place: int, key: str, is_tight: bool) -> bool:
        """Say whether this cell alone marks a row: it is a time, a role, or a key that was seen before."""
        column = self._keys[place]
        if column in _TIMES:
            return is_tight and bool(_TIME.search(key))
        if column in ("role", "name") and is_tight and role_named(key):
            return True
        return (place, key) in self._seen and not key.isdigit()

    def _could_be(self, place: int, key: str) -> bool:
        """Say whether a cell looks like those that were seen in its column."""
        if self._keys[place] in _TIMES:
            return any(map(str.isdigit, key))
        return (place, key.isascii(), key.isdigit()) in self._shapes and not re.search(r"[()\[\]{}=!?。！？]", key)


def _lines(pieces: Iterator[str]) -> Iterator[str]:
    rest, number = "", 1
    for piece in pieces:
        *lines, rest = (rest + piece).split("\n")
        yield from lines
        number += len(lines)
        if len(rest) > LONGEST_ROW:
            fault = gettext("Line %(line)s: a row may have %(most)s characters.")
            raise UnreadableFile(fault % {"line": f"{number:,}", "most": f"{LONGEST_ROW:,}"})
    if rest:
        yield rest


# --- Rows as messages and notes

SEPARATORS = ",;\t|，"
MOST_LINES_ABOVE_HEADER = 30
LONGEST_HEADER = 10_000
ROWS_SAMPLED = 1000
# A column with more values than this is about something other than who speaks.
MOST_KINDS_OF_SPEAKER = 8
_WITH_DATE = re.compile(r"\d[-/年]\d+[-/月]\d|.{16}")
Cells = dict[str, str]


@dataclass(frozen=True)
class _Row:
    where: str
    cells: Cells
    others: dict[int, str]
    """By place, the cells under headings that are none of `speakers.NAMES`."""


def find_header(text: str, columns_in: Callable[[list[str]], dict[str, int]]) -> CsvHeader | None:
    """Find the header among a CSV's first lines, and with it the separator.

    `columns_in` gives the place of each column that a line's cells name, or nothing if they are no header. The first
    line that names the most wins, since a title may be a column's name too.
    """
    headers = []
    for above, line in enumerate(text.split("\n", MOST_LINES_ABOVE_HEADER)[:MOST_LINES_ABOVE_HEADER]):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:LONGEST_HEADER]], delimiter=separator, skipinitialspace=True), [])
            if places := columns_in(cells):
                headers.append(CsvHeader(above, separator, cells, places, is_padded=f"{separator} " in line))
    return max(headers, key=lambda header: len(header.places), default=None)


def transcript_columns(cells: list[str]) -> dict[str, int]:
    """Return the places of a transcript's columns, or nothing if these cells name too few to be its header."""
    places = places_in(cells)
    names_speaker = "text" in places and any(map(kind_of, cells))
    return places if len(places) > 1 or "memory" in places or names_speaker else {}


def read(source: SourceFile, header: CsvHeader, reading: ReadingSession) -> Iterator[Record]:
    """Give a transcript's conversations or notes, and what was skipped."""
    header = _with_flags(source, header)
    kinds = _speaker_columns(source, header)
    if reading.day_first is None:
        reading.day_first = _day_first(source, header)
    if "user_id" in header.places:
        reading.has_zeroed_ids = are_zeroed(row.cells["user_id"] for row in _sample(source, header))
    transcript, conversation, user = Transcript(reading), "", ""
    for row in _rows(source, header):
        if isinstance(row, SkippedRecords):
            conversation = ""
            transcript.lose_track()
            yield row
            continue
        reading.where, cells = row.where, row.cells
        if cells.keys().isdisjoint(("role", "name")) and "text" in cells and role_named(cells.get("user_id")):
            # A column headed "user" may say who speaks, and the assistant is nobody's user id.
            cells["role"] = cells.pop("user_id")
        if "memory" in cells:
            yield from _notes(cells, reading)
        else:
            # Merged cells are saved with their value in the first row alone.
            same_user = cells.get("user_id", "") in ("", user)
            conversation = cells.get("conversation") or (conversation if same_user else "")
            user = cells.get("user_id") or user
            for message, speaker in _messages(cells, _signs(row, header, kinds)):
                yield from transcript.add(message | {"conversation_id": conversation}, speaker)
        yield from reading.skipped()
    yield from transcript.flush()


def _notes(cells: Cells, reading: ReadingSession) -> Iterator[Record]:
    owner: dict[str, Any] = {key: cells.get(key) for key in ("user_id", "agent_id")}
    if "user_id" in cells and not user_id_in(cells["user_id"]):
        # With only its agent, it would be the workspace's knowledge, which reaches every user.
        owner = {}
    yield from reading.notes("csv", cells["memory"], at=_when(cells), source_id=cells.get("id"), **owner)


def _messages(cells: Cells, signs: list[Sign]) -> list[tuple[dict[str, Any], Speaker]]:
    """Return a row's message, or its question and answer, each with who speaks."""
    shared = {key: cells.get(key) for key in ("id", "user_id", "title", "own_words")} | {"at": _when(cells)}
    if "text" not in cells:
        return [
            (shared | {"role": "user", "content": cells["question"]}, Speaker("", "user")),
            (shared | {"role": "assistant", "content": cells["answer"]}, Speaker("", "assistant")),
        ]
    role, name = cells.get("role"), cells.get("name")
    speaker = speaker_of(role=role, name=name, user_id=cells.get("user_id", ""), signs=signs)
    # The message's id follows from this, and so must not depend on a person's answers.
    written = role_named(role) or role_named(name) or name or role or "user"
    return [(shared | {"role": written, "name": "" if role_named(name) else name, "content": cells["text"]}, speaker)]


def _signs(row: _Row, header: CsvHeader, kinds: dict[int, Kind]) -> list[Sign]:
    """Return the cells of a row that may tell who speaks."""
    signs = [Sign(kind, header.cells[place].strip(), row.others[place]) for place, kind in kinds.items()]
    if signs or "role" in row.cells:
        return signs
    # The sampled rows may all have been the user's.
    late = [place for place, cell in row.others.items() if role_named(cell) not in ("user", None)]
    return [Sign("unexplained", header.cells[place].strip(), row.others[place]) for place in late]


def _sample(source: SourceFile, header: CsvHeader) -> list[_Row]:
    return [row for row in islice(_rows(source, header), ROWS_SAMPLED) if isinstance(row, _Row)]


def _with_flags(source: SourceFile, header: CsvHeader) -> CsvHeader:
    """Read a column such as `bot` as `is bot` if it holds yes and no, where it could have held the bot's answer."""
    unnamed = replace(header, places={})
    suspects = [
        place for place, heading in enumerate(header.cells) if kind_of(f"is {heading}") and not kind_of(heading)
    ]
    rows, cells = _sample(source, unnamed) if suspects else [], list(header.cells)
    for place in suspects:
        values = {row.others[place].casefold() for row in rows} - {""}
        # The users of a small file may be 0 and 1.
        if values and values <= TRUTH.keys() and place != header.places.get("user_id"):
            cells[place] = f"is {cells[place]}"
    places = places_in(cells)
    return replace(header, cells=cells, places=places) if "text" in places else header


def _speaker_columns(source: SourceFile, header: CsvHeader) -> dict[int, Kind]:
    """Find the other columns that tell who speaks, by their headings or, without a role column, by their values."""
    others = [place for place in range(len(header.cells)) if place not in header.places.values()]
    kinds = {place: kind for place in others if (kind := kind_of(header.cells[place]))}
    if "role" in header.places or not others:
        return kinds
    rows = _sample(source, header)
    for place in others:
        values = {row.others[place] for row in rows}
        roles = set(map(role_named, values)) - {None}
        if place in kinds:
            if not any(values):
                del kinds[place]
            elif kinds[place] == "type" and "assistant" in roles:  # so its `image` may be the assistant's too
                kinds[place] = "role"
        elif {"user", "assistant"} <= roles:
            kinds[place] = "role"
        elif len(values) <= MOST_KINDS_OF_SPEAKER and not kinds and "name" not in header.places:
            if roles == {"user"}:
                kinds[place] = "type"
            elif roles or may_mark_replies(header.cells[place], values):
                kinds[place] = "unexplained"
    return kinds


def _when(cells: Cells) -> str:
    """Return a row's time as it is written, in one column or two."""
    date, time = cells.get("date", ""), cells.get("time", "")
    return cells.get("at") or (time if _WITH_DATE.search(time) else f"{date} {time}".strip())


def _day_first(source: SourceFile, header: CsvHeader) -> bool | None:
    """Say whether the file's dates put the day first, reading only as far as it must. None if they do not show."""
    times = (_when(row.cells) for row in _rows(source, header) if isinstance(row, _Row))
    while batch := list(islice(times, 1000)):
        if (answer := is_day_first(batch)) is not None or not any(map(has_year_last, batch)):
            return answer
    return None


def _rows(source: SourceFile, header: CsvHeader) -> Iterator[_Row | SkippedRecords]:
    width, last = len(header.cells), header.places.get("text")
    others = [place for place in range(width) if place not in header.places.values()]
    for number, row in enumerate(rows_in(source.text(), header), start=header.above + 2):
        where = gettext("row %(number)d") % {"number": number}
        if row is None:
            yield SkippedRecords(where, "open_quote")
        elif _repeats(row, header) or not any(cell.strip(" \t\n\x1a\0") for cell in row):
            continue
        elif any(map(str.strip, row[width:])) and last != width - 1:
            yield SkippedRecords(where, "malformed")
        else:
            # A separator left unquoted in a last column of text is part of the text.
            if any(map(str.strip, row[width:])):
                row[width - 1 :] = [f"{header.separator} ".join(row[width - 1 :])]
            row += [""] * (width - len(row))
            cells = {column: _cell(column, row[place]) for column, place in header.places.items()}
            yield _Row(where, cells, {place: row[place].strip() for place in others})


def _repeats(row: list[str], header: CsvHeader) -> bool:
    """Say whether a row is the header again, as where files were joined."""
    return len(row) == len(header.cells) and all(
        heading in (cell, f"is {cell}") for cell, heading in zip(row, header.cells, strict=True)
    )


def _cell(column: str, written: str) -> str:
    """Return a cell's value. A spreadsheet writes the id 17 as 17.0, and one that it must not alter as `="017"`."""
    cell = written.strip()
    found = re.fullmatch(r'(\d+)\.0|="(.*)"', cell) if column in ("user_id", "conversation", "id") else None
    return found[1] or found[2] if found and not is_rounded(cell) else cell
