from typing import Any

from django.core.management import BaseCommand, CommandParser, call_command
from django.db import connection, transaction

from layers.core.keys import create_key
from layers.core.models import ApiKey
from layers.core.workspaces import ensure_workspace


class Command(BaseCommand):
    help = "Print a new API key, and nothing else. The workspace is made if it is new."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("--role", choices=ApiKey.Role.values, default=ApiKey.Role.AGENT.value)
        parser.add_argument("--name", default="", help="a label that tells this key from others in the console")

    def handle(self, *, workspace: str, role: str, name: str, **options: Any) -> None:
        if ApiKey._meta.db_table not in connection.introspection.table_names():
            # A key may be wanted before the first `up`.
            call_command("migrate", verbosity=0, interactive=False)
        with transaction.atomic():
            owner = ensure_workspace(name=workspace, actor="command")
            secret = create_key(workspace=owner, role=role, actor="command", name=name)
        self.stdout.write(secret)
