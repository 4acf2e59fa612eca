"""The arguments and checks that several commands share."""

from argparse import ArgumentTypeError

from django.core.management import CommandError, CommandParser, call_command
from django.db import connection
from django.db.models import QuerySet

from layers.core.models import EndUser, Workspace
from layers.language.text import storable
from layers.language.text_files import UnreadableFile, encoding_named


def add_address(parser: CommandParser) -> None:
    """Add `--host` and `--port`, for a command that runs a web server."""
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=port_number, default=8000, help="0 takes a free one (default: %(default)s)")


def port_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError("must be a number from 0 to 65535")
    return int(text)


def add_owner_arguments(parser: CommandParser) -> None:
    """Add WORKSPACE and `--user`, for a command that works on a workspace's end users."""
    parser.add_argument("name", metavar="WORKSPACE")
    parser.add_argument("--user", metavar="USER_ID", help="this end user alone")


def workspace_named(name: str) -> Workspace:
    if (workspace := Workspace.objects.filter(name=storable(name)).first()) is None:
        raise CommandError(f"There is no workspace named {name!r}.")
    return workspace


def chosen_users(workspace: Workspace, user: str | None) -> QuerySet[EndUser]:
    """Return the one user that `--user` names, or without it all of the workspace's."""
    end_users = EndUser.objects.filter(workspace=workspace).select_related("workspace").order_by("pk")
    if user is not None and not (end_users := end_users.filter(external_id=storable(user))).exists():
        raise CommandError(f"The workspace {workspace.name!r} has no user {user!r}.")
    return end_users


def add_encoding(parser: CommandParser) -> None:
    """Add `--encoding` to a command that reads files."""
    parser.add_argument("--encoding", type=_encoding, help="such as windows-1250; by default it is guessed")


def _encoding(name: str) -> str:
    try:
        return encoding_named(name)
    except UnreadableFile as error:
        raise ArgumentTypeError(str(error)) from None


def migrate_if_new() -> None:
    """Migrate a database that has no tables yet, for a command that may be wanted before the first `up`."""
    if Workspace._meta.db_table not in connection.introspection.table_names():
        call_command("migrate", verbosity=0, interactive=False)
