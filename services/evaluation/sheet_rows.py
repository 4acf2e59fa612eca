"""Reading the rows of an uploaded sheet of golden questions, however it was saved. No database is involved."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import islice
from typing import Any

from django.utils.translation import gettext as _

from layers.core.errors import InvalidInput
from layers.language.text import storable
from layers.language.text_files import UnreadableFile, encoding_notes, text_of
from layers.language.timestamps import written_moment
from services.formats.csv_files import find_header
from services.formats.json_items import BrokenJson, values_in

# --- Columns, and the names that people give them

NAMES = {
    "user_id": ("userid", "user", "enduser", "用户", "用户id", "终端用户"),
    "question": ("question", "query", "问题", "查询"),
    "should": (
        *("should", "shouldload", "expected", "expect", "expectedanswer", "expectedmemory", "answer", "evidence"),
        *("memoryid", "messageid", "应加载", "应当加载", "期望", "答案"),
    ),
    "must_not": ("mustnot", "mustnotload", "shouldnot", "shouldnotload", "forbidden", "不应加载", "不得加载", "禁止"),
    "set": ("set", "goldenset", "集合", "黄金集"),
    "at": ("at", "askedat", "提问时间"),
    "agent_id": ("agentid", "agent", "智能体"),
    "asked": ("asked",),
}
# These may be given in several columns, as "should 1" and "should 2".
MANY = ("should", "must_not")
_COLUMNS = {name: column for column, names in NAMES.items() for name in names}


def column_named(heading: str) -> str | None:
    """Return the column that a heading means, or None if it is none of ours."""
    name = re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())
    if column := _COLUMNS.get(name) or _COLUMNS.get(name.removesuffix("s")):
        return column
    numbered = _COLUMNS.get(name.rstrip("0123456789"))
    return numbered if numbered in MANY else None


# --- Cells

_START = r"""((?:^|[;\t\r\n])[ "]*)"""
_SIGN = r"""(?=['"\s]*[=+\-@＝＋－＠])"""
_LIVE, _DEFUSED = re.compile(_START + _SIGN), re.compile(f"{_START}'{_SIGN}")


def defused(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula. Where its separator is not ours, one begins mid-text too."""
    return _LIVE.sub(r"\1'", cell)


def restored(cell: str) -> str:
    """Undo `defused`."""
    return _DEFUSED.sub(r"\1", cell)


def moment_of(written: str, zone: tzinfo, *, day_first: bool | None) -> datetime:
    """Read the time in a cell, or raise `InvalidInput`."""
    try:
        return written_moment(written, zone, day_first=day_first)
    except ValueError as error:
        fault = _("Write the time with its year first, as 2025-03-01 or 2025-03-01 14:30.")
        raise InvalidInput("at", fault) from error


# --- Rows

MOST_ROWS = 2000
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
NOTHING = {"-", "—", "n/a", "#n/a", "none", "null", "nan", "无"}
# Both leave their lines empty, so that the rows keep their numbers.
_FENCE = re.compile(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", re.DOTALL)
_COMMENT = re.compile(r"^(#|//).*", re.MULTILINE)


@dataclass
class SheetRow:
    number: int
    """As the spreadsheet or the editor counts."""
    cells: dict[str, str] = field(default_factory=dict)
    answers: dict[str, list[str]] = field(default_factory=lambda: {column: [] for column in MANY})
    fault: str = ""
    inner_users: set[str] = field(default_factory=set)
    """What would be user ids, if the lines of its cells were rows that an open quotation mark had taken in."""


@dataclass
class Sheet:
    rows: list[SheetRow] = field(default_factory=list)
    ignored: dict[str, None] = field(default_factory=dict)
    """The headings that mean nothing to us."""
    notes: list[str] = field(default_factory=list)

    def add(self, number: int, cells: Iterable[tuple[str, Any]]) -> None:
        """Add a row from its pairs of heading and value."""
        row = SheetRow(number)
        for heading, value in cells:
            if (column := column_named(heading)) is None:
                self.ignored[storable(heading.strip()[:40])] = None
            elif column in MANY:
                row.answers[column] += _listed(value)
            elif (text := _text(value)) and row.cells.setdefault(column, text) != text:
                row.fault = _("Two columns give “%(column)s”, and they differ.") % {"column": column}
        self.rows.append(row)


def read_sheet(data: bytes, encoding: str = "") -> Sheet:
    """Read a CSV or JSON file's rows. Without an `encoding` it is guessed. A faulty row is kept, with its `fault`."""
    text, encoding = _decoded(data, encoding)
    sheet = Sheet(notes=encoding_notes(encoding))
    text = _FENCE.sub(r"\1\2", text)
    if re.match(r'\s*(\[\s*)?\{\s*["}]', bare := _COMMENT.sub("", text)):
        _read_json(bare, sheet)
    else:
        _read_table(text, sheet)
    if not sheet.rows:
        raise InvalidInput("file", _("This file has no rows under its header."))
    if len(sheet.rows) > MOST_ROWS:
        raise InvalidInput("file", _("A file may have 2,000 rows. Upload it in parts."))
    if ignored := [heading for heading in sheet.ignored if heading]:
        sheet.notes.append(_("These columns were ignored: %(names)s.") % {"names": ", ".join(ignored[:20])})
    return sheet


def _decoded(data: bytes, encoding: str) -> tuple[str, str]:
    if data.startswith(WORKBOOKS):
        raise InvalidInput("file", _("This is a workbook or an archive. Save the sheet as “CSV UTF-8”."))
    try:
        return text_of(data, encoding)
    except UnreadableFile as error:
        raise InvalidInput("file", str(error)) from error


def _read_json(text: str, sheet: Sheet) -> None:
    for number, value in islice(_json_rows(text), MOST_ROWS + 1):
        if isinstance(value, dict):
            sheet.add(number, value.items())
        else:
            sheet.rows.append(SheetRow(number, fault=_("This is not a valid JSON object.")))


def _json_rows(text: str) -> Iterator[tuple[int, Any]]:
    """Give each JSON value with its row's number. In JSON Lines a broken line spoils only itself."""
    try:
        return iter(list(values_in(text)))
    except BrokenJson as error:
        lines = [(number, line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]
        if not any(line.startswith("{") and isinstance(_parsed(line), dict) for _number, line in lines[:5]):
            fault = _("Line %(line)d is not valid JSON.") % {"line": error.line}
            raise InvalidInput("file", fault) from error
        return ((number, _parsed(line)) for number, line in lines)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _read_table(text: str, sheet: Sheet) -> None:
    if (found := find_header(text, _needed_columns)) is None:
        raise InvalidInput("file", _("No header was found. It needs the columns user_id, question and should."))
    separator, above = found.separator, found.above
    lines = text.split("\n")
    (_first, header), *records = _records("\n".join(lines[above:]), separator, above)
    for number, cells in records:
        if not any(cell.strip() for cell in cells) or cells == header:
            continue
        sheet.add(number, zip(header, map(restored, cells), strict=False))
        sheet.rows[-1].inner_users = _inner_users(cells, header, separator)
        named = max(place for place, heading in enumerate(header, start=1) if heading.strip())
        if any(cell.strip() for cell in cells[named:]):
            sheet.rows[-1].fault = _("It has more cells than the header. Put text with a separator in quotes.")


def _inner_users(cells: list[str], header: list[str], separator: str) -> set[str]:
    """Return what would be user ids if the lines within these cells were rows."""
    user_place = next((place for place, heading in enumerate(header) if column_named(heading) == "user_id"), 0)
    found = set[str]()
    for place, cell in enumerate(cells):
        lines = [line.split(separator) for line in cell.split("\n")]
        if user_place < place:
            found |= {parts[user_place].strip() for parts in lines[1:] if len(parts) > place}
        elif place < user_place:
            after = len(header) - place
            found |= {parts[user_place - len(header)].strip() for parts in lines[:-1] if len(parts) >= after}
    return set(map(storable, found))


def _needed_columns(cells: list[str]) -> dict[str, int]:
    """Return the places of the two columns that a header must have, or nothing unless both are there."""
    columns, needed = [column_named(cell) for cell in cells], ("user_id", "question")
    return {column: columns.index(column) for column in needed} if set(needed) <= set(columns) else {}


def _records(text: str, separator: str, above: int) -> list[tuple[int, list[str]]]:
    """Split a CSV into numbered rows. An open quotation mark refuses the whole file."""
    records: list[tuple[int, list[str]]] = []
    # Padding after a closing quote is harmless, and would stop a strict reader.
    text = re.sub(rf'(?<=[^"{separator}]") +(?=[{separator}]"|[{separator}] +"|$)', "", text, flags=re.MULTILINE)
    try:
        for cells in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True):
            records.append((above + len(records) + 1, cells))
    except csv.Error as error:
        fault = _("Row %(row)d cannot be read. Is a quotation mark left open?") % {"row": above + len(records) + 1}
        raise InvalidInput("file", fault) from error
    return records


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return storable(text).strip().strip("\u200b\ufeff")


def _listed(value: Any) -> list[str]:
    """Return a cell's answers: one on each line, or between bars, or a JSON list."""
    if isinstance(value, str) and value.lstrip().startswith("[") and isinstance(parsed := _parsed(value), list):
        value = parsed
    parts = value if isinstance(value, list) else re.split(r"[\n|]", _text(value))
    return [text for part in parts if (text := _text(part)) and text.casefold() not in NOTHING]
