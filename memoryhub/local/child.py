"""One child process of `up`: `python -m memoryhub.local.child ROLE [SOCKET]`."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable

import django

from memoryhub.local.postgres import announce, holding_database
from memoryhub.roles import web, workers

# How long a child gets to stop before it is killed.
STOP_SECONDS = 10


def worker(queue: str) -> None:
    # Recalls come first when both want the processor.
    os.nice(19)
    workers.WORKERS[queue]()


def demo() -> None:
    django.setup()
    from memoryhub.demo import load  # needs the apps to be loaded

    load(announce)


ROLES: dict[str, Callable[..., None]] = {
    "web": web.serve,
    "worker": lambda: worker("main"),
    "llm": lambda: worker("llm"),
    "media": lambda: worker("media"),
    "scheduler": workers.scheduler,
    "demo": demo,
}


def _stop_when_orphaned() -> None:
    """Stop this process when `up` dies, however it dies.

    `up` holds the other end of stdin and never writes, so the read returns only then.
    """
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    role, *arguments = sys.argv[1:]
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    # Should `up` be killed, the last of its children stops Postgres.
    with holding_database():
        ROLES[role](*arguments)
    workers.abandon_calls(role)


if __name__ == "__main__":
    main()
