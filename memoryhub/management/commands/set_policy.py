"""`memoryhub set_policy`: publish changes to a workspace's policy."""

import json
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from layers.core.errors import InvalidInput
from layers.core.policy_drafts import publish_changes
from memoryhub.management.arguments import workspace_named


class Command(BaseCommand):
    help = "Publish a workspace's next policy version, with these values changed and the others kept."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="WORKSPACE")
        parser.add_argument("changes", metavar="JSON", type=json.loads, help='such as {"budget": {"episodic": 800}}')
        parser.add_argument("--reason", default="", help="why, for the list of versions")

    def handle(self, *args: Any, name: str, changes: Any, reason: str, **options: Any) -> None:
        workspace = workspace_named(name)
        try:
            published = publish_changes(workspace=workspace, changes=changes, reason=reason, actor="command")
        except InvalidInput as error:
            raise CommandError(str(error)) from error
        self.stdout.write(f"Published policy {published}.")
