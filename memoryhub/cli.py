"""The `memoryhub` command: Django's management commands, with the database running for those that need it."""

import os
import signal
import sys
from contextlib import nullcontext
from importlib.metadata import version
from types import FrameType

from django.core.management import execute_from_command_line

from layers.core.errors import HubError
from layers.language.model_cache import ModelUnavailable
from memoryhub.environment import StartupError, read_environment
from memoryhub.home import Home
from memoryhub.local.postgres import running_database

# `up`, the roles, `backup` and `restore` see to the database themselves, after the checks that can fail sooner.
WITHOUT_DATABASE = {
    "backup",
    "check",
    "compilemessages",
    "diffsettings",
    "findstatic",
    "help",
    "makemessages",
    "restore",
    "scheduler",
    "spectacular",
    "up",
    "web",
    "worker",
}


def main() -> None:
    # Not a default: a variable left over from another Django project must not point our commands at its database.
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryhub.settings"
    signal.signal(signal.SIGTERM, _unwind)
    try:
        _run(sys.argv[1:])
    except (StartupError, HubError, ModelUnavailable) as error:
        sys.exit(f"memoryhub: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _run(arguments: list[str]) -> None:
    if arguments in (["version"], ["--version"]):
        print(version("memoryhub-server"))
        return
    Home(read_environment().home).prepare()
    with running_database() if _needs_database(arguments) else nullcontext():
        execute_from_command_line(["memoryhub", *arguments])


def _needs_database(arguments: list[str]) -> bool:
    return bool(arguments) and arguments[0] not in WITHOUT_DATABASE and not {"-h", "--help"} & set(arguments)


def _unwind(number: int, frame: FrameType | None) -> None:
    """Exit on SIGTERM by an exception. Python's own answer skips `finally` blocks, and would leave Postgres running."""
    sys.exit(128 + number)
