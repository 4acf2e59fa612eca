"""`memoryhub web`: run a web server alone."""

from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser

from memoryhub.environment import read_environment
from memoryhub.local.postgres import announce
from memoryhub.local.up import Listener
from memoryhub.management.arguments import add_address
from memoryhub.roles.preparing import require_prepared
from memoryhub.roles.web import serve


class Command(BaseCommand):
    help = "Run a web server alone, on the database in DATABASE_URL. Any number may run."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        add_address(parser)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        environment = read_environment()
        require_prepared(environment)
        listener = Listener.open(host=host, port=port)
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, *listener.allowed_hosts(environment.host_names)]
        announce(f"Listening at {listener.url}")
        serve(listener.socket.detach())
