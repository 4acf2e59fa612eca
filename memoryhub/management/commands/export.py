"""`memoryhub export`: write a workspace, or one user, to a JSON Lines file."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from django.core.management.base import BaseCommand, CommandError, CommandParser

from layers.core.errors import MasterKeyMissing
from memoryhub.management.arguments import chosen_users, workspace_named
from services.transfer.exporting import export


class Command(BaseCommand):
    help = "Write all that a workspace, or one of its end users, holds to a JSON Lines file."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--workspace", required=True, metavar="WORKSPACE", dest="name")
        parser.add_argument("--user", metavar="USER_ID", help="this end user alone")
        parser.add_argument("file", type=Path, metavar="FILE", help="a new file, which only you will be able to read")

    def handle(self, *args: Any, name: str, user: str | None, file: Path, **options: Any) -> None:
        workspace = workspace_named(name)
        end_user = None if user is None else chosen_users(workspace, user).get()
        try:
            with (
                _new_file(file) as output,
                closing(export(workspace=workspace, end_user=end_user, actor="command")) as lines,
            ):
                output.writelines(lines)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        except MasterKeyMissing as error:
            raise CommandError(str(error)) from None
        self.stdout.write(f"Wrote {file.stat().st_size:,} bytes to {file}.")


@contextmanager
def _new_file(file: Path) -> Iterator[BinaryIO]:
    """Create a private file, and remove it if writing fails: half an export must not be taken for a whole one."""
    with open(file, "xb", opener=partial(os.open, mode=0o600)) as output:
        try:
            yield output
            output.flush()
        except BaseException:
            file.unlink()
            raise
