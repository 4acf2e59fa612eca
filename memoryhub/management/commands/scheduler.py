"""`memoryhub scheduler`: run the process that starts periodic tasks."""

from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from memoryhub.environment import read_environment
from memoryhub.local.postgres import announce
from memoryhub.roles import workers
from memoryhub.roles.preparing import require_prepared


class Command(BaseCommand):
    help = "Run the scheduler alone, on the database in DATABASE_URL. A hub needs exactly one."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--heartbeat", type=Path, help="a file to touch whenever the broker takes a task")

    def handle(self, **options: Any) -> None:
        require_prepared(read_environment())
        if options["heartbeat"]:
            workers.heartbeat_while_publishing(options["heartbeat"])
        announce("Scheduling")
        workers.scheduler()
