"""Storing an export's rows. What the workspace holds already stays as it is, with all that is part of it."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db.models import DurationField, Field, Model, prefetch_related_objects
from django.utils.translation import gettext

from layers.core.models import Subject, Workspace
from layers.evaluation.models import GoldenSet
from layers.semantic.models import Attribute
from layers.transfer import contents
from layers.transfer.formats.records import Unreadable
from layers.transfer.restoring.ids import Fate, Ids, has_uuid
from layers.transfer.restoring.lines import Batch, altered
from layers.transfer.tables import Table

ALREADY_HERE, LEFT_OUT = "duplicates", "left_out"
# Rows that a workspace knows by name.
NAMES: dict[type[Model], str] = {Subject: "external_id", GoldenSet: "name", Attribute: "key"}

Row = dict[str, Any]


class Rows:
    """Turns the rows of one batch into new objects of `workspace`, and stores them."""

    def __init__(self, batch: Batch, workspace: Workspace, ids: Ids, counts: Counter[str]) -> None:
        self._batch, self._workspace, self._ids, self._counts = batch, workspace, ids, counts
        self._table, self._model, self._columns = batch.table, batch.table.model, batch.table.columns()
        self._keys = {column.name: key for key, column in self._columns.items()}
        self._key = self._keys.get(self._model._meta.pk.name, "")
        self._owners = batch.table.owners()
        self._has_own_id = not self._model._meta.pk.is_relation

    def new(self) -> list[tuple[Any, Row]]:
        """Each unsaved object, with the row that it was made from."""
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
        prefetch_related_objects([instance for instance, _ in made], *self._owners)  # sealing asks whose a row is
        return made

    def store(self, made: list[tuple[Any, Row]]) -> None:
        self._model._default_manager.bulk_create(instance for instance, _ in made)
        self._counts[self._table.type] += len(made)
        if self._has_own_id:
            for instance, row in made:
                self._ids.put(self._model, row[self._key], instance.pk, Fate.ADDED)

    def _is_held(self, row: Row, line: int) -> bool:
        old = row.get(self._key)
        if self._ids.get(self._model, old).fate is Fate.HELD:
            return True
        if namesake := self._namesake(row, line):
            self._ids.put(self._model, old, namesake.pk, Fate.HELD)
            return True
        keys = [self._keys[name] for name in self._owners]
        fates = {self._ids.get(_target(self._columns[key]), row[key]).fate for key in keys if row.get(key) is not None}
        if not fates or not fates <= {Fate.HELD, Fate.PASSED}:
            return False
        if self._has_own_id:
            self._ids.put(self._model, old, self._ids.get(self._model, old).id, Fate.PASSED)
        return True

    def _is_missing(self, row: Row) -> bool:
        """It is part of what is held, and was deleted here or is newer. Only a UUID can tell."""
        return has_uuid(self._model) and self._ids.get(self._model, row.get(self._key)).fate is Fate.PASSED

    def _namesake(self, row: Row, line: int) -> Model | None:
        if not (name := NAMES.get(self._model)):
            return None
        found = self._model._default_manager.filter(workspace=self._workspace, **{name: row[name]}).first()
        # Two histories of one user would each have their own current cards, and their own turn at each position.
        if isinstance(found, Subject) and found.created_at != self._value("created_at", row["created_at"], line):
            clash = gettext(
                "The workspace has a user with the id on line %(line)d, and with a history of their own. "
                "Import into another workspace, or erase that user first."
            )
            raise Unreadable(clash % {"line": line})
        return found

    def _instance(self, row: Row, line: int) -> Model | None:
        """None if it cannot stand without a row that is not here, as a user's credit to a workspace's skill."""
        if row.keys() - self._columns.keys() - {*self._table.hints, contents.KEY}:
            raise Unreadable(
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
        may_follow = fate is Fate.FREE and _target(column) is self._model
        return column.to_python(new) if fate in (Fate.ADDED, Fate.HELD) or may_follow else None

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


def _not_valid(key: str, line: int) -> Unreadable:
    return altered(gettext("`%(key)s` on line %(line)d is not valid") % {"key": key, "line": line})


def _local_values(table: Table, workspace: Workspace) -> dict[str, Any]:
    return {field.name: workspace for field in table.model._meta.concrete_fields if field.related_model is Workspace}


def _target(column: "Field[Any, Any]") -> type[Model]:
    return column.related_model if isinstance(column.related_model, type) else column.model


def _is_id(column: "Field[Any, Any]") -> bool:
    """Whether it holds the UUID of a row."""
    return (column.is_relation or column.primary_key) and has_uuid(_target(column))
