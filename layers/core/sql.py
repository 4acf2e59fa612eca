"""Plain SQL for the recall path, where the ORM would cost more than the queries do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection, transaction


@contextmanager
def lookups() -> Iterator[None]:
    """A transaction whose prepared statements are planned once, and by index however small a table is for now.

    Planning costs as much as running them, and a plan made for an empty table would outlive a large import.
    """
    with transaction.atomic():
        settings = (
            "set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true)"
        )
        fetch(f"SELECT {settings}", {})
        yield


def fetch(statement: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Run a prepared statement on Django's connection, with binary parameters and results."""
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(statement.encode(), parameters, prepare=True, binary=True)
        return cursor.fetchall() if cursor.description else []
