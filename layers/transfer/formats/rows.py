"""A CSV's lines as rows. A quotation mark left open spoils its own row, and never takes in the rows below it."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from layers.transfer.formats.records import Unreadable
from layers.transfer.formats.roles import role_named
from layers.transfer.formats.speakers import kind_of
from layers.transfer.formats.translation import gettext

LONGEST_ROW = 5_000_000
LONGEST_KEY = 80
KEYS_REMEMBERED = 10_000
_TIME = re.compile(r"\d[-/.年]\d+[-/.月]\d|\d:\d\d|^\d{10}")
# The comma of "it cost 1,200 pounds" ends no cell.
_AMOUNT = re.compile(r"(?<=[ $£€¥])\d{1,3}(?:,\d{3})+(?=\.?\d* )")
_TIMES = ("at", "date", "time")
_KEYS = ("user_id", "role", "name", "conversation", "id", *_TIMES)


@dataclass(frozen=True)
class Header:
    above: int
    separator: str
    cells: list[str]
    places: dict[str, int]
    is_padded: bool = False
    """A space follows its separators."""


def rows_in(text: Iterator[str], header: Header) -> Iterator[list[str] | None]:
    """Give the cells of each row under the header, and None for a row that an open quotation mark has spoilt."""
    csv.field_size_limit(max(csv.field_size_limit(), 3 * LONGEST_ROW))
    return _Rows(islice(_lines(text), header.above + 1, None), header).read()


class _Rows:
    def __init__(self, lines: Iterator[str], header: Header) -> None:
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

    def __init__(self, header: Header) -> None:
        self._header = header
        self._keys = {place: "role" for place, heading in enumerate(header.cells) if kind_of(heading)}
        self._keys |= {place: column for column, place in header.places.items() if column in _KEYS}
        self._seen = set[tuple[int, str]]()
        self._shapes = set[tuple[int, bool, bool]]()

    def learn(self, cells: list[str]) -> None:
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
        column = self._keys[place]
        if column in _TIMES:
            return is_tight and bool(_TIME.search(key))
        if column in ("role", "name") and is_tight and role_named(key):
            return True
        return (place, key) in self._seen and not key.isdigit()

    def _could_be(self, place: int, key: str) -> bool:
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
            raise Unreadable(fault % {"line": f"{number:,}", "most": f"{LONGEST_ROW:,}"})
    if rest:
        yield rest
