"""`memoryhub create_key`: make an API key, and its workspace if that is new."""

from argparse import ArgumentTypeError
from datetime import datetime
from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.db import transaction

from layers.core.api_keys import create_key
from layers.core.models import ApiKey
from layers.core.workspaces import ensure_workspace
from memoryhub.management.arguments import migrate_if_new


class Command(BaseCommand):
    help = "Print a new API key, and nothing else. The workspace is made if it is new."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("--role", choices=ApiKey.Role.values, default=ApiKey.Role.AGENT.value)
        parser.add_argument("--name", default="", help="a label that tells this key from others in the console")
        parser.add_argument("--user", help="the id of the one end user that the key reaches")
        parser.add_argument(
            "--expires",
            type=moment,
            help="an ISO 8601 date or time; without an offset, it is in the workspace's time zone",
        )

    def handle(
        self, *, workspace: str, role: str, name: str, user: str | None, expires: datetime | None, **options: Any
    ) -> None:
        migrate_if_new()
        with transaction.atomic():
            owner = ensure_workspace(name=workspace, actor="command")
            expires_at = expires and expires.replace(tzinfo=expires.tzinfo or owner.zone)
            secret = create_key(
                workspace=owner, role=role, actor="command", name=name, expires_at=expires_at, user_id=user
            )
        self.stdout.write(secret)


def moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise ArgumentTypeError("give a date or a time, such as 2030-01-31 or 2030-01-31T18:00+08:00") from error
