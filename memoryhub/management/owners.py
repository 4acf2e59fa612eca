"""The arguments of a command that works on a workspace's end users."""

from django.core.management import CommandError, CommandParser
from django.db.models import QuerySet

from layers.core.models import Subject, Workspace
from layers.language.text import storable


def add_owner_arguments(parser: CommandParser) -> None:
    parser.add_argument("name", metavar="WORKSPACE")
    parser.add_argument("--user", metavar="USER_ID", help="this end user alone")


def workspace_named(name: str) -> Workspace:
    if (workspace := Workspace.objects.filter(name=storable(name)).first()) is None:
        raise CommandError(f"There is no workspace named {name!r}.")
    return workspace


def chosen_users(workspace: Workspace, user: str | None) -> QuerySet[Subject]:
    subjects = Subject.objects.filter(workspace=workspace).select_related("workspace").order_by("pk")
    if user is not None and not (subjects := subjects.filter(external_id=storable(user))).exists():
        raise CommandError(f"The workspace {workspace.name!r} has no user {user!r}.")
    return subjects
