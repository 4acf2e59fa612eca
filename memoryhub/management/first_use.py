from django.core.management import call_command
from django.db import connection

from layers.core.models import Workspace


def migrate_if_new() -> None:
    """For a command that may be wanted before the first `up`."""
    if Workspace._meta.db_table not in connection.introspection.table_names():
        call_command("migrate", verbosity=0, interactive=False)
