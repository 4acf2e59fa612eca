"""`memoryhub up`: run a whole hub on one machine."""

from typing import Any

from django.core.management import BaseCommand, CommandParser

from memoryhub.local.up import up
from memoryhub.management.arguments import add_address


class Command(BaseCommand):
    help = "Run a whole hub: database, migrations, web server, worker and scheduler. Ctrl-C stops it."
    # The checks import every view, which a process that only supervises can do without.
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        add_address(parser)
        parser.add_argument("--demo", action="store_true", help='also load the sample workspace, "demo"')

    def handle(self, *, host: str, port: int, demo: bool, **options: Any) -> None:
        up(host=host, port=port, demo=demo)
