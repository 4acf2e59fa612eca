"""Plain SQL for the recall path, where the ORM would cost more than the queries do."""

from typing import Any

import psycopg
from django.db import connection


def fetch(statement: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Run a prepared statement on Django's connection, with binary parameters and results."""
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(statement.encode(), parameters, prepare=True, binary=True)
        return cursor.fetchall() if cursor.description else []
