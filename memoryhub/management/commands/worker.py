"""`memoryhub worker`: run one queue's worker alone."""

from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from memoryhub.environment import read_environment
from memoryhub.local.postgres import announce
from memoryhub.roles import workers
from memoryhub.roles.preparing import require_prepared


class Command(BaseCommand):
    help = "Run a worker alone, on the database in DATABASE_URL. Each queue needs one, and may have any number."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--queue", choices=list(workers.WORKERS), default="main", help="default: %(default)s")
        parser.add_argument(
            "--heartbeat", type=Path, help="a file to touch between tasks while the broker is connected"
        )

    def handle(self, *, queue: str, **options: Any) -> None:
        require_prepared(read_environment())
        if options["heartbeat"]:
            workers.heartbeat_while_consuming(options["heartbeat"])
        announce(f"Working on the {queue} queue")
        workers.WORKERS[queue]()
        workers.abandon_calls(queue)
