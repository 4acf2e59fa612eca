"""Keeps the processes of a hub alive, and gives up on one that keeps dying."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

from memoryhub.errors import StartupError
from memoryhub.local.postgres import PrivatePostgres
from memoryhub.local.progress import announce

STOP_SECONDS = 10
POLL_SECONDS = 0.1
MOST_DEATHS_A_MINUTE = 3


@dataclass
class Child:
    title: str
    arguments: tuple[str, ...]
    descriptors: tuple[int, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    restarts: bool = True
    process: subprocess.Popen[bytes] = field(init=False)

    def start(self, *, inherited: IO[str]) -> None:
        self.process = subprocess.Popen(
            # -P: a folder named like one of our packages, where `up` was typed, must not be imported instead.
            [sys.executable, "-P", "-m", "memoryhub.local.child", *self.arguments],
            env={**os.environ, **self.environment},
            stdin=subprocess.PIPE,
            pass_fds=(inherited.fileno(), *self.descriptors),
            # Ctrl-C then reaches only `up`, which stops everything in order.
            start_new_session=True,
        )

    def kill(self) -> None:
        """End the process and whatever it has forked."""
        # macOS says "not permitted" of a group that has only zombies left.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def cause_of_death(self) -> str:
        status = self.process.returncode
        return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"


class Supervisor:
    def __init__(self, *, postgres: PrivatePostgres | None, family_lock: IO[str]) -> None:
        self._postgres = postgres
        self._family_lock = family_lock
        self._children: list[Child] = []
        self._deaths: defaultdict[str, list[float]] = defaultdict(list)

    def start(self, child: Child) -> None:
        child.start(inherited=self._family_lock)
        self._children.append(child)

    def run_to_end(self, child: Child) -> None:
        child.restarts = False
        self.start(child)
        self.watch(until=lambda: child.process.poll() is not None)
        self._children.remove(child)
        child.kill()
        if child.process.returncode != 0:
            raise StartupError(f"{child.title} {child.cause_of_death()}. The lines above say why.")

    def watch(self, *, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            self._revive()
            time.sleep(POLL_SECONDS)

    def close(self) -> None:
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self._children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(0, deadline - time.monotonic()))
            child.kill()

    def _revive(self) -> None:
        if self._postgres and not self._postgres.is_running():
            self._note_death("Postgres", f"has stopped (see {self._postgres.home.postgres_log})")
            self._postgres.restart()
        for child in self._children:
            if child.restarts and child.process.poll() is not None:
                child.kill()
                self._note_death(child.title, child.cause_of_death())
                child.start(inherited=self._family_lock)

    def _note_death(self, title: str, cause: str) -> None:
        now = time.monotonic()
        deaths = self._deaths[title] = [*(at for at in self._deaths[title] if now - at < 60), now]
        if len(deaths) >= MOST_DEATHS_A_MINUTE:
            raise StartupError(
                f"{title} {cause}. It has died {len(deaths)} times in a minute, so the hub has stopped. "
                "Look above for the reason; SIGKILL usually means that memory ran out."
            )
        announce(f"{title} {cause}; starting it again.")
