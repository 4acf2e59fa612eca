"""Reading an export's lines, and storing them as rows with the ids that they have here."""

import codecs
import hashlib
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from typing import IO, Any, Literal, NamedTuple
from uuid import UUID

import pydantic
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db.models import DurationField, Field, Model, UUIDField, prefetch_related_objects
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext, gettext_lazy
from pydantic import BaseModel, PositiveInt
from uuid6 import uuid7

from layers.core.models import EndUser, Workspace
from layers.language.text_files import UnreadableFile
from layers.semantic.models import Attribute
from services.evaluation.models import GoldenSet
from services.transfer import tables
from services.transfer.tables import FORMAT, TABLES, VERSION, Table

# --- Reading and checking the lines

# psycopg keeps the text of a connection's last hundred statements.
BATCH_ROWS, BATCH_BYTES = 500, 2**18
CUT_SHORT = gettext_lazy("The export is cut short: its last line is missing. Copy or download it again.")

_TABLES = {table.type: table for table in TABLES}


class Settings(BaseModel):
    time_zone: str
    policy_version: PositiveInt


class ExportHeader(BaseModel):
    scope: Literal["user", "workspace"]
    workspace: Settings


@dataclass(frozen=True)
class RowBatch:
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


def altered(fault: str) -> UnreadableFile:
    """Make the error for an export that is not as it was written."""
    return UnreadableFile(gettext("The export has been altered or damaged: %(fault)s.") % {"fault": fault})


def verify(lines: Iterable[bytes], copy: IO[bytes]) -> ExportHeader:
    """Check that an export is whole and as it was written, copy its rows to `copy`, and return its header.

    Line ends, a byte order mark and empty lines make no difference.
    """
    stripped = (line.removeprefix(codecs.BOM_UTF8).strip() for line in lines)
    numbered = enumerate(filter(None, stripped), start=1)
    _, first = next(numbered, (0, b""))
    header, counts, checksum = _header(first), Counter[str](), hashlib.sha256(first + b"\n")
    for number, line in numbered:
        if (row := _parsed(line)) is None:
            raise (
                altered(gettext("line %(line)d is not a row") % {"line": number})
                if next(numbered, None)
                else UnreadableFile(CUT_SHORT)
            )
        if row["type"] == "end":
            break
        if row["type"] not in _TABLES:
            raise UnreadableFile(
                gettext("Line %(line)d is of a type that this release does not know. Upgrade MemoryHub.")
                % {"line": number}
            )
        counts[row["type"]] += 1
        checksum.update(line + b"\n")
        copy.write(line + b"\n")
    else:
        raise UnreadableFile(CUT_SHORT)
    if next(numbered, None):
        raise UnreadableFile(
            gettext("The export ends at line %(line)d, and more follows. Import one export at a time.")
            % {"line": number}
        )
    if row.get("counts") != counts:
        raise altered(gettext("its rows are not those that its last line counts"))
    if row.get("sha256") not in (None, checksum.hexdigest()):
        raise altered(gettext("it does not match the checksum, `sha256`, in its last line"))
    return header


def batches(copy: IO[bytes]) -> Iterator[RowBatch]:
    """Give the rows that `verify` copied, in batches of one table."""
    copy.seek(0)
    batch, size = None, 0
    for number, line in enumerate(copy, start=2):
        row = json.loads(line)
        table = _TABLES[row.pop("type")]
        if batch is None or batch.table is not table or len(batch.rows) == BATCH_ROWS or size > BATCH_BYTES:
            yield from filter(None, [batch])
            batch, size = RowBatch(table, number, []), 0
        batch.rows.append(row)
        size += len(line)
    yield from filter(None, [batch])


def _header(line: bytes) -> ExportHeader:
    row = _parsed(line)
    if row is None or (row["type"], row.get("format")) != ("header", FORMAT):
        raise UnreadableFile(
            gettext("This is not an export of MemoryHub's as it was written: its first line is not the header.")
        )
    if isinstance(version := row.get("version"), int) and version > VERSION:
        raise UnreadableFile(
            gettext("The export has format version %(given)d, and this release reads %(known)d. Upgrade MemoryHub.")
            % {"given": version, "known": VERSION}
        )
    try:
        return ExportHeader.model_validate(row)
    except pydantic.ValidationError:
        raise altered(gettext("its header is incomplete")) from None


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        row = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) and isinstance(row.get("type"), str) else None


# --- Ids

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WITH_UUIDS = [table for table in TABLES if isinstance(table.model._meta.pk, UUIDField)]
# A UUID's time and version stay as they are, and so does the order of rows.
_KEPT_BYTES = 9
_ANY = "uuid"


class RowFate(IntEnum):
    """What has become of an export's row here."""

    FREE = 0
    """No row has this id, so far."""
    ADDED = 1
    HELD = 2
    """The workspace had the row already, and it stays as it is."""
    PASSED = 3
    """The row is part of what is held, but has no id here: it was deleted, or nothing tells which it is."""


class Known(NamedTuple):
    id: Any
    fate: RowFate


class IdMap:
    """Tells what each id in an export stands for here, which is never a row of another workspace.

    A UUID is kept unless another workspace has it; a number is always new. They are on disk, being many.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = sqlite3.connect("")
        self._store.execute("CREATE TABLE ids (kind, old, new, fate, PRIMARY KEY (kind, old)) WITHOUT ROWID")

    def close(self) -> None:
        self._store.close()

    def get(self, model: type[Model], old: object) -> Known:
        return self._get(_kind(model), old) or Known(None, RowFate.FREE)

    def put(self, model: type[Model], old: object, new: object, fate: RowFate) -> None:
        self._put(_kind(model), old, new, fate)

    def added(self, model: type[Model]) -> Iterator[int]:
        """Give the ids of the rows that were added, for a model whose ids are numbers."""
        asked = "SELECT new FROM ids WHERE kind = ? AND fate = ? ORDER BY new"
        return (new for (new,) in self._store.execute(asked, [_kind(model), RowFate.ADDED]))

    def meet(self, values: Any) -> None:
        """Settle every UUID in these values that has not been met before."""
        unmet = {old for old in set(_UUID.findall(json.dumps(values))) if not self._get(_ANY, old)}
        twins = {old: self._twin(old) for old in unmet}
        homes = _homes([*twins, *twins.values()])
        for old, twin in twins.items():
            if held := next((one for one in (twin, old) if homes.get(one) == self._workspace.pk), None):
                self._put(_ANY, old, held, RowFate.HELD)
            else:
                self._put(_ANY, old, next((one for one in (old, twin) if one not in homes), uuid7()), RowFate.FREE)

    def renamed(self, value: Any) -> Any:
        """Return a JSON value with each UUID as it is here. Call `meet` on it first."""
        return json.loads(_UUID.sub(lambda found: (self._get(_ANY, found[0]) or found)[0], json.dumps(value)))

    def _twin(self, old: str) -> str:
        """Derive the id that replaces a taken one. It never varies, so a second import finds the first's rows."""
        mac = salted_hmac(f"restore/{self._workspace.pk}", old, algorithm="sha256").digest()
        return str(UUID(bytes=UUID(old).bytes[:_KEPT_BYTES] + mac[_KEPT_BYTES:16]))

    def _get(self, kind: str, old: object) -> Known | None:
        found = self._store.execute("SELECT new, fate FROM ids WHERE kind = ? AND old = ?", [kind, str(old)]).fetchone()
        return Known(found[0], RowFate(found[1])) if found else None

    def _put(self, kind: str, old: object, new: object, fate: RowFate) -> None:
        stored = str(new) if isinstance(new, UUID) else new
        self._store.execute("REPLACE INTO ids VALUES (?, ?, ?, ?)", [kind, str(old), stored, fate])


def has_uuid(model: type[Model]) -> bool:
    """Say whether a model's key is a UUID: its own, or that of the row which it extends."""
    key = model._meta.pk
    return has_uuid(key.related_model) if isinstance(key.related_model, type) else isinstance(key, UUIDField)


def _kind(model: type[Model]) -> str:
    return _ANY if has_uuid(model) else model._meta.label


def _homes(ids: Collection[str]) -> dict[str, int]:
    """Return the workspace of each of these UUIDs that is some row's id."""
    return {
        str(pk): workspace
        for table in _WITH_UUIDS
        for pk, workspace in table.model._default_manager.filter(pk__in=ids).values_list("pk", table.to_workspace)
    }


# --- Storing rows

ALREADY_HERE, LEFT_OUT = "duplicates", "left_out"
# Rows that a workspace knows by name.
NAMES: dict[type[Model], str] = {EndUser: "external_id", GoldenSet: "name", Attribute: "key"}

Row = dict[str, Any]


class RowBuilder:
    """Turns the rows of one batch into new objects of `workspace`, and stores them.

    What the workspace holds already stays as it is, with all that is part of it.
    """

    def __init__(self, batch: RowBatch, workspace: Workspace, ids: IdMap, counts: Counter[str]) -> None:
        self._batch, self._workspace, self._ids, self._counts = batch, workspace, ids, counts
        self._table, self._model, self._columns = batch.table, batch.table.model, batch.table.columns()
        self._keys = {column.name: key for key, column in self._columns.items()}
        self._key = self._keys.get(self._model._meta.pk.name, "")
        self._owners = batch.table.owners()
        self._has_own_id = not self._model._meta.pk.is_relation

    def new(self) -> list[tuple[Any, Row]]:
        """Return each unsaved object, with the row that it was made from."""
        naming = [key for key, column in self._columns.items() if _is_id(column) or key in self._table.naming]
        self._ids.meet([[row.get(key) for key in naming] for row in self._batch.rows])
        made = []
        for line, row in enumerate(self._batch.rows, start=self._batch.first_line):
            if self._is_held(row, line):
                self._counts[LEFT_OUT if self._is_missing(row) else ALREADY_HERE] += 1
            elif (instance := self._instance(row, line)) is None:
                self._counts[LEFT_OUT] += 1
            else:
                made.append((instance, row))
        prefetch_related_objects([instance for instance, _ in made], *self._owners)  # encryption asks whose a row is
        return made

    def store(self, made: list[tuple[Any, Row]]) -> None:
        self._model._default_manager.bulk_create(instance for instance, _ in made)
        self._counts[self._table.type] += len(made)
        if self._has_own_id:
            for instance, row in made:
                self._ids.put(self._model, row[self._key], instance.pk, RowFate.ADDED)

    def _is_held(self, row: Row, line: int) -> bool:
        """Say whether the workspace has this row already, or all that it is part of."""
        old = row.get(self._key)
        if self._ids.get(self._model, old).fate is RowFate.HELD:
            return True
        if namesake := self._namesake(row, line):
            self._ids.put(self._model, old, namesake.pk, RowFate.HELD)
            return True
        keys = [self._keys[name] for name in self._owners]
        fates = {self._ids.get(_target(self._columns[key]), row[key]).fate for key in keys if row.get(key) is not None}
        if not fates or not fates <= {RowFate.HELD, RowFate.PASSED}:
            return False
        if self._has_own_id:
            self._ids.put(self._model, old, self._ids.get(self._model, old).id, RowFate.PASSED)
        return True

    def _is_missing(self, row: Row) -> bool:
        """Say whether a part of what is held is not here, being deleted or newer. Only a UUID can tell."""
        return has_uuid(self._model) and self._ids.get(self._model, row.get(self._key)).fate is RowFate.PASSED

    def _namesake(self, row: Row, line: int) -> Model | None:
        """Find the workspace's row of the same name, for the models that are known by name."""
        if not (name := NAMES.get(self._model)):
            return None
        found = self._model._default_manager.filter(workspace=self._workspace, **{name: row[name]}).first()
        # Two histories of one user would each have their own current cards, and their own message at each position.
        if isinstance(found, EndUser) and found.created_at != self._value("created_at", row["created_at"], line):
            clash = gettext(
                "The workspace has a user with the id on line %(line)d, and with a history of their own. "
                "Import into another workspace, or erase that user first."
            )
            raise UnreadableFile(clash % {"line": line})
        return found

    def _instance(self, row: Row, line: int) -> Model | None:
        """Build a row's object. None if it needs a row that is not here, as a credit needs its skill."""
        if row.keys() - self._columns.keys() - {*self._table.hints, tables.KEY}:
            raise UnreadableFile(
                gettext("Line %(line)d has a field that this release does not know. Upgrade MemoryHub.")
                % {"line": line}
            )
        values = _local_values(self._table, self._workspace)
        for key in row.keys() & self._columns.keys():
            column = self._columns[key]
            if column.is_relation:
                values[column.attname] = new = self._reference(column, row[key])
                if new is None and not column.null:
                    return None
            elif column.primary_key:
                new = self._ids.get(self._model, row[key]).id if _is_id(column) else None
                if _is_id(column) and new is None:
                    raise _not_valid(key, line)
                values[column.attname] = column.to_python(new)
            else:
                values[column.attname] = self._value(key, row[key], line)
        return self._model(**values)

    def _reference(self, column: "Field[Any, Any]", old: object) -> Any:
        new, fate = self._ids.get(_target(column), old)
        may_follow = fate is RowFate.FREE and _target(column) is self._model
        return column.to_python(new) if fate in (RowFate.ADDED, RowFate.HELD) or may_follow else None

    def _value(self, key: str, given: Any, line: int) -> Any:
        column = self._columns[key]
        if isinstance(column, ArrayField) and not isinstance(given, list | None):
            raise _not_valid(key, line)
        try:
            if isinstance(column, DurationField):
                return timedelta(seconds=given)
            return column.to_python(self._ids.renamed(given) if key in self._table.naming else given)
        except (ValidationError, TypeError, OverflowError):
            raise _not_valid(key, line) from None


def _not_valid(key: str, line: int) -> UnreadableFile:
    return altered(gettext("`%(key)s` on line %(line)d is not valid") % {"key": key, "line": line})


def _local_values(table: Table, workspace: Workspace) -> dict[str, Any]:
    return {field.name: workspace for field in table.model._meta.concrete_fields if field.related_model is Workspace}


def _target(column: "Field[Any, Any]") -> type[Model]:
    return column.related_model if isinstance(column.related_model, type) else column.model


def _is_id(column: "Field[Any, Any]") -> bool:
    """Say whether a column holds the UUID of a row."""
    return (column.is_relation or column.primary_key) and has_uuid(_target(column))
