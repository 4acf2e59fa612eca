from argparse import ArgumentTypeError
from typing import Any

from django.core.management import BaseCommand, CommandParser

from memoryhub.local.up import up


def port_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError("must be a number from 0 to 65535")
    return int(text)


class Command(BaseCommand):
    help = "Run a whole hub: database, migrations, web server, worker and scheduler. Ctrl-C stops it."
    # The checks import every view, which a process that only supervises can do without.
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=port_number, default=8000, help="0 takes a free one (default: %(default)s)")
        parser.add_argument("--demo", action="store_true", help='also load the sample workspace, "demo"')

    def handle(self, *, host: str, port: int, demo: bool, **options: Any) -> None:
        up(host=host, port=port, demo=demo)
