"""Talking to Postgres directly: vector fields, and plain SQL where the ORM would cost more than the queries do."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar
from uuid import UUID
from weakref import WeakKeyDictionary

import numpy as np
import orjson
import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models import Field
from pgvector.django import HalfVectorField
from psycopg.types.json import Json, Jsonb, set_json_dumps, set_json_loads

from layers.language.model_io import Vector

# --- Vector fields


def vector_literal(vector: Vector) -> str:
    """Write a vector in pgvector's text form. Its own package uses a Python loop, which shows in the write rate."""
    return orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode()


class EmbeddingField(HalfVectorField):
    """A half-precision vector that is written by `vector_literal`."""

    def get_prep_value(self, value: Any) -> str | None:
        return vector_literal(value) if isinstance(value, np.ndarray) else super().get_prep_value(value)


class BitsField(Field[str, str]):
    """A bit string of any length. pgvector's own field needs a length, and ours depends on the embedder."""

    def db_type(self, connection: Any) -> str:
        return "varbit"


# --- Plain SQL

Row = TypeVar("Row", bound=models.Model)

_cursors: WeakKeyDictionary[Any, psycopg.Cursor[Any]] = WeakKeyDictionary()


@contextmanager
def lookups() -> Iterator[None]:
    """Open a transaction whose prepared statements are planned once, and by index however small a table is for now.

    Planning costs as much as running them, and a plan made for an empty table would outlive a large import.
    """
    with transaction.atomic():
        settings = (
            "set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true)"
        )
        fetch(f"SELECT {settings}", {})
        yield


def fetch(statement: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Run a prepared statement on Django's connection, with binary results."""
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors:
        cursor = _cursors.get(database)
        if cursor is None or cursor.connection is not database.connection:
            cursor = _cursors[database] = _new_cursor(database.connection)
        # Left set, it would make psycopg keep the text of the ORM's last hundred statements, values and all.
        cursor.connection.prepare_threshold = 0
        try:
            cursor.execute(statement.encode(), parameters, prepare=True, binary=True)
        finally:
            cursor.connection.prepare_threshold = None
        return cursor.fetchall() if cursor.rownumber is not None else []


def array_of(values: Iterable[object]) -> str:
    """Write numbers or UUIDs as one array parameter. psycopg would inspect and quote each one."""
    return f"{{{','.join(map(str, values))}}}"


@cache
def columns(model: type[models.Model]) -> str:
    """List a model's columns for a SELECT whose rows go to `instance`. It must have no field that Django converts."""
    return ", ".join(f'{model._meta.db_table}."{field.column}"' for field in model._meta.concrete_fields)


def instance(model: type[Row], values: Sequence[Any]) -> Row:
    """Make a model's instance from the first of these values, which are in the order of `columns`."""
    names = [field.attname for field in model._meta.concrete_fields]
    return model.from_db(DEFAULT_DB_ALIAS, names, values[: len(names)])


def insert(row: models.Model, *, also: str = "") -> None:
    """Insert a row that brings its own primary key. `also` is another write, whose parameters are the row's fields."""
    # Every recall pays for this. Its trace takes 0.5 ms of Python's processor time here, and 1.6 ms by `bulk_create`.
    values = {}
    for field in row._meta.concrete_fields:
        value = field.pre_save(row, add=True)
        values[field.attname] = Jsonb(value) if isinstance(field, models.JSONField) else value
    fetch((f"WITH also AS ({also}) " if also else "") + _insertion(type(row)), values)
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def insert_all(rows: Iterable[models.Model]) -> None:
    """Insert rows of any models in one statement. A row does not learn a number that Postgres gives it."""
    # Django's `bulk_create` needs three to four times the processor time, and a write spends it under its owner's lock.
    # Medians of 60 writes of memories with their revisions, passages, episodes, sources and audit entry, in ms:
    #
    #                  Python               Postgres
    #   memories    here  bulk_create    here  bulk_create
    #          1     1.0          3.2     1.3          1.3
    #         32     3.9         17.0     7.7          7.6
    by_model: dict[type[models.Model], list[models.Model]] = {}
    for row in rows:
        by_model.setdefault(type(row), []).append(row)
    if not by_model:
        return
    writes = ", ".join(f"new_{model._meta.db_table} AS ({_insertion_from_json(model)})" for model in by_model)
    fetch(f"WITH {writes} SELECT", {model._meta.db_table: _records(own) for model, own in by_model.items()})
    for row in chain(*by_model.values()):
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def _records(rows: Sequence[models.Model]) -> Json:
    """Write one model's rows as a JSON parameter."""
    readers = _readers(type(rows[0]))
    return Json([{column: read(row) for column, read in readers.items()} for row in rows])


@cache
def _readers(model: type[models.Model]) -> dict[str | None, Callable[[models.Model], Any]]:
    """Return a function that reads the value from a row, for each column that Postgres does not fill."""
    return {
        field.column: attrgetter(field.attname) if _is_plain(field) else partial(_json_value, field)
        for field in model._meta.concrete_fields
        if not isinstance(field, models.AutoField | models.GeneratedField)
    }


def _is_plain(field: models.Field[Any, Any]) -> bool:
    """Whether the field's value can go into JSON as it is."""
    if isinstance(field, models.ForeignKey):
        return _is_plain(field.target_field)
    converted = isinstance(field, models.UUIDField | models.JSONField | models.DurationField)
    return not converted and type(field).pre_save is models.Field.pre_save


def _json_value(field: models.Field[Any, Any], row: models.Model) -> Any:
    value = field.pre_save(row, add=True)
    if isinstance(value, UUID):  # orjson takes no subclass
        return str(value)
    if isinstance(value, datetime):  # it would also round an offset to minutes
        return value.astimezone(UTC)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f} seconds"
    # A caller's JSON may hold a number that is too long for orjson.
    return orjson.Fragment(json.dumps(value)) if isinstance(field, models.JSONField) and value else value


@cache
def _insertion_from_json(model: type[models.Model]) -> str:
    table, names = model._meta.db_table, ", ".join(f'"{column}"' for column in _readers(model))
    return f"INSERT INTO {table} ({names}) SELECT {names} FROM json_populate_recordset(NULL::{table}, %({table})s)"


@cache
def _insertion(model: type[models.Model]) -> str:
    fields = model._meta.concrete_fields
    names = ", ".join(f'"{field.column}"' for field in fields)
    return f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({', '.join(f'%({one.attname})s' for one in fields)})"


def _new_cursor(connection: psycopg.Connection[Any]) -> psycopg.Cursor[Any]:
    cursor = psycopg.Cursor(connection)
    set_json_loads(orjson.loads, cursor)
    set_json_dumps(_as_json, cursor)
    return cursor


def _as_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
