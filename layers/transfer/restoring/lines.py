"""Reading an export's lines, and making sure that they are all there and as they were written."""

import codecs
import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any, Literal

from django.utils.translation import gettext, gettext_lazy
import pydantic
from pydantic import BaseModel, PositiveInt

from layers.transfer.formats.records import Unreadable
from layers.transfer.tables import FORMAT, TABLES, VERSION, Table

# psycopg keeps the text of a connection's last hundred statements.
BATCH_ROWS, BATCH_BYTES = 500, 2**18
CUT_SHORT = gettext_lazy("The export is cut short: its last line is missing. Copy or download it again.")

_TABLES = {table.type: table for table in TABLES}


class Settings(BaseModel):
    time_zone: str
    policy_version: PositiveInt


class Header(BaseModel):
    scope: Literal["user", "workspace"]
    workspace: Settings


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one table."""

    table: Table
    first_line: int
    rows: list[dict[str, Any]]

    @property
    def where(self) -> str:
        last = self.first_line + len(self.rows) - 1
        if last == self.first_line:
            return gettext("line %(number)d") % {"number": last}
        return gettext("lines %(first)d to %(last)d") % {"first": self.first_line, "last": last}


def altered(fault: str) -> Unreadable:
    return Unreadable(gettext("The export has been altered or damaged: %(fault)s.") % {"fault": fault})


def verify(lines: Iterable[bytes], copy: IO[bytes]) -> Header:
    """Write the lines of the rows to `copy`. Line ends, a byte order mark and empty lines make no difference."""
    stripped = (line.removeprefix(codecs.BOM_UTF8).strip() for line in lines)
    numbered = enumerate(filter(None, stripped), start=1)
    _, first = next(numbered, (0, b""))
    header, counts, checksum = _header(first), Counter[str](), hashlib.sha256(first + b"\n")
    for number, line in numbered:
        if (row := _parsed(line)) is None:
            raise (
                altered(gettext("line %(line)d is not a row") % {"line": number})
                if next(numbered, None)
                else Unreadable(CUT_SHORT)
            )
        if row["type"] == "end":
            break
        if row["type"] not in _TABLES:
            raise Unreadable(
                gettext("Line %(line)d is of a type that this release does not know. Upgrade MemoryHub.")
                % {"line": number}
            )
        counts[row["type"]] += 1
        checksum.update(line + b"\n")
        copy.write(line + b"\n")
    else:
        raise Unreadable(CUT_SHORT)
    if next(numbered, None):
        raise Unreadable(
            gettext("The export ends at line %(line)d, and more follows. Import one export at a time.")
            % {"line": number}
        )
    if row.get("counts") != counts:
        raise altered(gettext("its rows are not those that its last line counts"))
    if row.get("sha256") not in (None, checksum.hexdigest()):
        raise altered(gettext("it does not match the checksum, `sha256`, in its last line"))
    return header


def batches(copy: IO[bytes]) -> Iterator[Batch]:
    copy.seek(0)
    batch, size = None, 0
    for number, line in enumerate(copy, start=2):
        row = json.loads(line)
        table = _TABLES[row.pop("type")]
        if batch is None or batch.table is not table or len(batch.rows) == BATCH_ROWS or size > BATCH_BYTES:
            yield from filter(None, [batch])
            batch, size = Batch(table, number, []), 0
        batch.rows.append(row)
        size += len(line)
    yield from filter(None, [batch])


def _header(line: bytes) -> Header:
    row = _parsed(line)
    if row is None or (row["type"], row.get("format")) != ("header", FORMAT):
        raise Unreadable(
            gettext("This is not an export of MemoryHub's as it was written: its first line is not the header.")
        )
    if isinstance(version := row.get("version"), int) and version > VERSION:
        raise Unreadable(
            gettext("The export has format version %(given)d, and this release reads %(known)d. Upgrade MemoryHub.")
            % {"given": version, "known": VERSION}
        )
    try:
        return Header.model_validate(row)
    except pydantic.ValidationError:
        raise altered(gettext("its header is incomplete")) from None


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        row = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) and isinstance(row.get("type"), str) else None
