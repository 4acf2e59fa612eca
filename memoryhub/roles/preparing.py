"""What must be done once before a hub's processes start, and the check that it has been."""

from typing import Any

from django.core.management import call_command
from django.db import ProgrammingError, connection
from django.db.migrations.executor import MigrationExecutor
from kombu.exceptions import OperationalError
from psycopg.errors import InsufficientPrivilege

from layers.core import inference
from layers.core.embeddings import current_space
from layers.core.errors import HubError
from layers.core.models import EndUser
from layers.semantic.rulings import apply_rulings
from memoryhub.backups.database import require_no_unfinished_restore
from memoryhub.celery import app
from memoryhub.environment import Environment, StartupError
from memoryhub.local.postgres import announce, running_database
from services.transfer.imports.preview import encrypt_plain_folders

# --- Preparing a hub


def prepare(environment: Environment) -> None:
    """Make a hub ready for its processes: migrate, fetch the models, and bring an earlier release's data up to date."""
    if environment.broker_url:
        require_broker()
    require_no_unfinished_restore()
    announce("Checking migrations")
    call_command("migrate", verbosity=0, interactive=False)
    # Models first: the name of one that cannot be had must not be recorded as the hub's embedder.
    inference.prepare(announce)
    current_space()
    apply_stored_rulings()
    try:
        encrypt_plain_folders()
    except HubError as error:
        announce(f"Uploads that an earlier release left waiting are not encrypted yet. {error}")


def apply_stored_rulings() -> None:
    """Withhold what reviewers ruled out, for the users whom a migration has marked.

    One who is left over has theirs applied with their next message.
    """
    waiting = EndUser.objects.filter(has_rulings=None).select_related("workspace")
    if waiting.exists():
        announce("Withholding what reviewers have ruled out")
    for end_user in waiting:
        try:
            apply_rulings(end_user, actor="upgrade")
        except HubError as error:
            announce(f"A user's rulings wait for the next start. {error}")


def require_prepared(environment: Environment) -> None:
    """Refuse to run a process alone unless DATABASE_URL is ready.

    It leaves no connection open: the web server forks.
    """
    # On a private database of its own, it would look healthy and serve nobody.
    if not environment.database_url:
        raise StartupError("Set DATABASE_URL to the hub's database. `memoryhub up` runs a hub on a private one.")
    with running_database():
        require_no_unfinished_restore()
        require_migrated()
    connection.close()


def require_migrated() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise StartupError("The database is not ready for this release. Run `memoryhub prepare` first.")


# --- What the hub needs from an outside database or broker

OLDEST_PGVECTOR = (0, 7)  # the first with halfvec


def prepare_database() -> None:
    """Check that we may create tables, and turn pgvector on. A refusal says what to ask of the administrator."""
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
