"""`memoryhub prepare`: the first steps of `up`, for a hub whose processes run apart."""

from typing import Any

from django.core.management import BaseCommand, CommandParser

from layers.core import inference
from memoryhub.environment import read_environment
from memoryhub.local.postgres import announce
from memoryhub.local.up import welcome
from memoryhub.roles.preparing import prepare

EVERY_ADDRESS = ("", "0.0.0.0", "[::]")


class Command(BaseCommand):
    help = "Migrate the database and fetch the models. The first time, print the admin's password and an API key."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--address", default="127.0.0.1:8000", help="[HOST:]PORT, for the links that it prints")
        parser.add_argument(
            "--deep", action="store_true", help="fetch deep recall's model too, and not at its first use"
        )

    def handle(self, *, address: str, deep: bool, **options: Any) -> None:
        environment = read_environment()
        prepare(environment)
        if deep:
            inference.prepare_deep(announce)
        host, _, port = address.rpartition(":")
        welcome(environment.public_url or f"http://{'127.0.0.1' if host in EVERY_ADDRESS else host}:{port}")
