from typing import Any

from django.core.management import BaseCommand

from memoryhub.environment import read_environment
from memoryhub.local.welcome import welcome
from memoryhub.roles.preparing import prepare


class Command(BaseCommand):
    help = "Migrate the database and fetch the models. The first time, print the admin's password and an API key."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        environment = read_environment()
        prepare(environment)
        welcome(environment.public_url or "http://127.0.0.1:8000")
