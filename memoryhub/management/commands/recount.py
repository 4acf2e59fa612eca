"""`memoryhub recount`: rebuild the metrics from what is stored."""

from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from layers.core.models import Workspace
from memoryhub.management.arguments import workspace_named
from services.metrics import rollups
from services.metrics.counting import recount


class Command(BaseCommand):
    help = "Rebuild the metrics from the rows that remain. What has expired or been deleted is then no longer counted."
    requires_migrations_checks = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--workspace", dest="name", metavar="NAME", help="this workspace alone (default: all)")

    def handle(self, *args: Any, name: str | None, **options: Any) -> None:
        for workspace in Workspace.objects.all() if name is None else [workspace_named(name)]:
            recount(workspace)
            total = rollups.total(workspace)
            self.stdout.write(f"Recounted {workspace.name}. Recalls: {total.recalls}. Writes: {total.writes}.")
