import json
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from pydantic import ValidationError

from layers.core.models import Workspace
from layers.core.policy import Policy, policy_of, publish_policy


class Command(BaseCommand):
    help = "Publish a workspace's next policy version, with these values changed and the others kept."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="WORKSPACE")
        parser.add_argument("changes", metavar="JSON", type=json.loads, help='such as {"budget": {"episodic": 800}}')

    def handle(self, *args: Any, name: str, changes: Any, **options: Any) -> None:
        if (workspace := Workspace.objects.filter(name=name).first()) is None:
            raise CommandError(f"There is no workspace named {name!r}.")
        try:
            policy = Policy.model_validate(_merged(policy_of(workspace).model_dump(), changes))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc'])) or 'policy'}: {fault['msg']}" for fault in error.errors())
            raise CommandError("; ".join(faults)) from error
        self.stdout.write(f"Published policy {publish_policy(workspace=workspace, policy=policy, actor='command')}.")


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
