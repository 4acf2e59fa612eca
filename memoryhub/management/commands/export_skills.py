"""`memoryhub export_skills`: write a workspace's skills as Agent Skills folders."""

from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from layers.core.errors import InvalidInput
from layers.procedural.models import Skill
from layers.procedural.skill_folders import write_folders
from memoryhub.management.arguments import workspace_named


class Command(BaseCommand):
    help = "Write a workspace's skills as Agent Skills folders, each with a SKILL.md."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="WORKSPACE")
        parser.add_argument("directory", type=Path, metavar="DIR")
        parser.add_argument("--state", choices=Skill.State.values, default="active", help="default: active")
        parser.add_argument("--overwrite", action="store_true", help="replace a SKILL.md that says something else")

    def handle(self, *args: Any, name: str, directory: Path, state: str, overwrite: bool, **options: Any) -> None:
        skills = list(Skill.objects.filter(workspace=workspace_named(name), state=state))
        try:
            folders = write_folders(skills, directory, overwrite=overwrite)
        except InvalidInput as error:
            raise CommandError(f"{error} Give another directory, or --overwrite.") from None
        except OSError as error:
            raise CommandError(f"Cannot write {error.filename or directory}: {error.strerror}.") from None
        for folder in folders:
            self.stdout.write(str(folder))
        if not folders:
            self.stdout.write(f"No skill of {name!r} is in the state {state!r}. --state chooses another.")
