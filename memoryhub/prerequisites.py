"""What the hub needs from somebody else's servers, and what to ask of their administrator when it is missing."""

from typing import Any

from django.db import ProgrammingError, connection
from kombu.exceptions import OperationalError
from psycopg.errors import InsufficientPrivilege

from memoryhub.celery import app
from memoryhub.errors import StartupError

OLDEST_PGVECTOR = (0, 7)  # the first with halfvec


def prepare_database() -> None:
    _require_right_to_create()
    _require_pgvector()


def require_broker() -> None:
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except (OperationalError, ImportError, KeyError, ValueError) as error:  # unreachable, no driver, two kinds of typo
        raise StartupError(f"Cannot use the broker in CELERY_BROKER_URL: {error}") from error


def _require_right_to_create() -> None:
    role, name, allowed = _row(
        """
        SELECT quote_ident(current_user), quote_ident(current_database()),
               has_database_privilege(current_database(), 'CREATE') AND has_schema_privilege(current_schema(), 'CREATE')
        """
    )
    if not allowed:
        raise StartupError(
            f"The role {role} may not create tables and schemas in the database {name}. "
            f"Ask its administrator to run: ALTER DATABASE {name} OWNER TO {role};"
        )


def _require_pgvector() -> None:
    available, installed = _row(
        "SELECT max(default_version), max(installed_version) FROM pg_available_extensions WHERE name = 'vector'"
    )
    if not available:
        raise StartupError(
            "The database server has no pgvector. Ask its administrator to install it, "
            "or unset DATABASE_URL to use the private Postgres."
        )
    version = installed or available
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_PGVECTOR:
        raise StartupError(
            f"The database has pgvector {version}, and {'.'.join(map(str, OLDEST_PGVECTOR))} or later is needed. "
            "Ask its administrator to upgrade it and run: ALTER EXTENSION vector UPDATE;"
        )
    if not installed:
        _create_pgvector()


def _create_pgvector() -> None:
    try:
        with connection.cursor() as cursor:
            cursor.execute("CREATE EXTENSION vector")
    except ProgrammingError as error:
        if not isinstance(error.__cause__, InsufficientPrivilege):
            raise
        raise StartupError(
            f"Only a superuser may turn pgvector on. Ask the administrator of the database "
            f"{connection.settings_dict['NAME']} to run in it: CREATE EXTENSION vector;"
        ) from error


def _row(query: str) -> tuple[Any, ...]:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return tuple(cursor.fetchone())
