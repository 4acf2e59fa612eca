import json
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from layers.core.errors import InvalidInput
from layers.core.policy import changed_policy, policy_of, publish_policy
from memoryhub.management.owners import workspace_named


class Command(BaseCommand):
    help = "Publish a workspace's next policy version, with these values changed and the others kept."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="WORKSPACE")
        parser.add_argument("changes", metavar="JSON", type=json.loads, help='such as {"budget": {"episodic": 800}}')

    def handle(self, *args: Any, name: str, changes: Any, **options: Any) -> None:
        workspace = workspace_named(name)
        try:
            policy = changed_policy(policy_of(workspace), changes)
        except InvalidInput as error:
            raise CommandError(str(error)) from error
        self.stdout.write(f"Published policy {publish_policy(workspace=workspace, policy=policy, actor='command')}.")
