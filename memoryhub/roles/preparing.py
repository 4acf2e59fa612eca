"""What must be done once before a hub's processes start, and the check that it has been."""

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from layers.core import inference
from layers.core.errors import HubError
from layers.core.models import Subject
from layers.core.spaces import current_space
from layers.semantic.withholding import apply_rulings
from layers.transfer.imports.folders import encrypt_plain_folders
from memoryhub.backups.database import require_no_unfinished_restore
from memoryhub.environment import Environment
from memoryhub.errors import StartupError
from memoryhub.local.connection import running_database
from memoryhub.local.progress import announce
from memoryhub.prerequisites import require_broker


def prepare(environment: Environment) -> None:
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
    """For the users whom a migration has marked. One who is left over has theirs applied with their next message."""
    waiting = Subject.objects.filter(has_rulings=None).select_related("workspace")
    if waiting.exists():
        announce("Withholding what reviewers have ruled out")
    for subject in waiting:
        try:
            apply_rulings(subject, actor="upgrade")
        except HubError as error:
            announce(f"A user's rulings wait for the next start. {error}")


def require_prepared(environment: Environment) -> None:
    """For a role that runs alone. It leaves no connection open, since the web server forks."""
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
