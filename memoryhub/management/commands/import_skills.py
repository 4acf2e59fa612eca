"""`memoryhub import_skills`: import SKILL.md files as candidates."""

from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from layers.core import inference
from layers.procedural.skill_folders import import_path
from memoryhub.management.arguments import add_encoding, workspace_named


class Command(BaseCommand):
    help = "Import Agent Skills as candidates, which then wait for review."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="WORKSPACE")
        parser.add_argument(
            "path", type=Path, metavar="PATH", help="a SKILL.md, its folder, a folder of those, or a zip"
        )
        add_encoding(parser)

    def handle(self, *args: Any, name: str, path: Path, **options: Any) -> None:
        workspace = workspace_named(name)
        inference.prepare(self.stderr.write)
        report = import_path(workspace=workspace, path=path, actor="command", encoding=options["encoding"] or "")
        for skill in report.skills:
            self.stdout.write(f"Imported “{skill.name}” as version {skill.version}.")
        for note in report.notes:
            self.stdout.write(note)
        self.stdout.write(f"New candidates waiting for review: {len(report.skills)}.")
        if report.refused:
            raise CommandError(f"Skills that could not be imported: {report.refused}.")
