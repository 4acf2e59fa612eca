"""Django in this process, on a database of its own. Models can be imported only inside the block."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.management import call_command

from memoryhub.home import Home
from memoryhub.local.postgres import running_database
from tests.support.hub import temporary_hub


@contextmanager
def scratch_database() -> Iterator[None]:
    with temporary_hub() as hub:
        for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
            os.environ.pop(name, None)
        os.environ.update(MEMORYHUB_HOME=str(hub.home), DJANGO_SETTINGS_MODULE="memoryhub.settings")
        Home(hub.home).prepare()
        django.setup()
        with running_database():
            call_command("migrate", verbosity=0)
            yield
