"""`memoryhub mine`: look for skills in all of a workspace's runs again."""

from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from layers.core import inference
from layers.procedural.models import Skill
from memoryhub.management.arguments import workspace_named
from services.writing.runs import mine_all


class Command(BaseCommand):
    help = "Mine all of a workspace's runs again, as after a change to the policy's `skills`."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="WORKSPACE")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        workspace = workspace_named(name)
        inference.prepare(self.stderr.write)
        topics = mine_all(workspace, actor="command")
        waiting = Skill.objects.filter(workspace=workspace, state=Skill.State.CANDIDATE).count()
        self.stdout.write(f"Kinds of task: {topics}. Candidates waiting for review: {waiting}.")
