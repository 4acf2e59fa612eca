"""`memoryhub up`, step by step."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from types import FrameType
from typing import IO

from django.db import connections

from layers.media import files as media_files
from memoryhub.environment import Environment, read_environment
from memoryhub.errors import StartupError
from memoryhub.home import Home
from memoryhub.local import locks
from memoryhub.local.connection import running_database
from memoryhub.local.listener import Listener
from memoryhub.local.progress import announce
from memoryhub.local.supervisor import Child, Supervisor
from memoryhub.local.welcome import welcome
from memoryhub.roles.preparing import prepare

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PLAIN_HTTP = (
    "Other machines can reach this hub, over plain HTTP. Put a TLS proxy in front and set MEMORYHUB_PUBLIC_URL."
)
ONLY_THE_PROXY = "This hub believes X-Forwarded headers. Let only your proxy reach its port."


def up(*, host: str, port: int, demo: bool) -> None:
    environment = read_environment()
    home = Home(environment.home)
    _stop_on_signals()
    with ExitStack() as stack:
        stack.enter_context(only_hub(home))
        family_lock = stack.enter_context(_family_lock(home))
        listener = stack.enter_context(closing(Listener.open(host=host, port=port)))
        announce(f"Starting MemoryHub in {home.path}")
        postgres = stack.enter_context(running_database())
        prepare(environment)
        welcome(environment.public_url or listener.url)
        connections.close_all()

        supervisor = stack.enter_context(closing(Supervisor(postgres=postgres, family_lock=family_lock)))
        for child in _servers(listener, environment):
            supervisor.start(child)
        supervisor.watch(until=listener.is_ready)
        if demo:
            supervisor.run_to_end(Child("Loading the demo", ("demo",)))
        if not listener.is_loopback:
            announce(ONLY_THE_PROXY if environment.public_url else PLAIN_HTTP)
        announce(f"Ready at {listener.url} (Ctrl-C stops it)")
        stack.callback(announce, "Stopping")
        # A hub that is never sent an image or a clip is spared this process.
        supervisor.watch(until=(home.files / media_files.FOLDER).exists)
        supervisor.start(Child("The media worker", ("media",)))
        supervisor.watch()


def _servers(listener: Listener, environment: Environment) -> list[Child]:
    descriptor = listener.socket.fileno()
    hosts = {"MEMORYHUB_ALLOWED_HOSTS": ",".join(listener.allowed_hosts(environment.host_names))}
    return [
        Child("The web server", ("web", str(descriptor)), descriptors=(descriptor,), environment=hosts),
        Child("The worker", ("worker",)),
        *([Child("The LLM's worker", ("llm",))] if environment.llm_url else []),
        Child("The scheduler", ("scheduler",)),
    ]


@contextmanager
def only_hub(home: Home) -> Iterator[None]:
    path = home.lock("up")
    with path.open("a") as lock:
        if not locks.try_exclusive(lock):
            raise StartupError(
                f"A hub is already running in {home.path} (process {path.read_text()}). "
                "Stop it, or set MEMORYHUB_HOME to another folder."
            )
        path.write_text(str(os.getpid()))
        yield


@contextmanager
def _family_lock(home: Home) -> Iterator[IO[str]]:
    """A lock that the children inherit, so that it is free only when those of a killed `up` have gone too."""
    with home.lock("children").open("a") as lock:
        if not locks.try_exclusive(lock):
            announce("Waiting for the processes of the last run to end")
            locks.wait_for_exclusive(lock)
        yield lock


def _stop_on_signals() -> None:
    for number in STOP_SIGNALS:
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _stop)


def _stop(number: int, frame: FrameType | None) -> None:
    # A second Ctrl-C would cut the clean-up short, and each step of that has a deadline anyway.
    for other in STOP_SIGNALS:
        signal.signal(other, signal.SIG_IGN)
    sys.exit(0)
