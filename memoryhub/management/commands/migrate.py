"""`memoryhub migrate`, which replaces Django's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from memoryhub.roles.preparing import prepare_database

LOCK_NAME = "memoryhub.migrate"


class Command(migrate.Command):
    """Django's `migrate`, one at a time, and with a plain answer where the database will not do."""

    def handle(self, *args: Any, **options: Any) -> None:
        with _alone():
            if not (options["plan"] or options["check_unapplied"]):
                prepare_database()
            super().handle(*args, **options)


@contextmanager
def _alone() -> Iterator[None]:
    """Hold a lock in the database, so that only one process migrates at a time."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtext(%s))", [LOCK_NAME])
    try:
        yield
    finally:
        # Ending the session frees the lock whatever state an interrupted migration has left it in.
        connection.close()
