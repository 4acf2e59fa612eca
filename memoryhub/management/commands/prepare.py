from typing import Any

from django.core.management import BaseCommand, CommandParser

from memoryhub.environment import read_environment
from memoryhub.local.welcome import welcome
from memoryhub.roles.preparing import prepare


class Command(BaseCommand):
    help = "Migrate the database and fetch the models. The first time, print the admin's password and an API key."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--address", default="127.0.0.1:8000", help="the hub's, for the links that are printed")

    def handle(self, *, address: str, **options: Any) -> None:
        environment = read_environment()
        prepare(environment)
        welcome(environment.public_url or f"http://{address}")
