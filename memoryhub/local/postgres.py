"""The private Postgres of one home. The first process to need it starts it, and the last to leave stops it."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import psutil

from memoryhub.database import PRIVATE_PORT, PRIVATE_ROLE
from memoryhub.errors import StartupError
from memoryhub.home import Home
from memoryhub.local import locks
from memoryhub.local.account import Account
from memoryhub.local.programs import postgres_programs

START_SECONDS = 300  # replaying the log after a crash can be slow
STOP_SECONDS = 30
POLL_SECONDS = 0.02

SERVER_SETTINGS = {
    "port": PRIVATE_PORT,
    "listen_addresses": "",
    # Twice the default: enough for a user with 100,000 memories. It is taken only as it fills.
    "shared_buffers": "256MB",
    # Unlike the POSIX kind, these segments live in the cluster, where a kill cannot leak them.
    "dynamic_shared_memory_type": "mmap",
    # Errors, their details and the statements behind them quote users' text. The level "log" ranks above "error".
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
INITDB_OPTIONS = (
    f"--username={PRIVATE_ROLE}",
    "--auth-local=trust",
    "--auth-host=reject",
    "--encoding=UTF8",
    # Postgres's own Unicode rules, the same on every system and after every upgrade of it.
    "--locale=C",
    "--locale-provider=builtin",
    "--builtin-locale=C.UTF-8",
)


class PrivatePostgres:
    def __init__(self, *, home: Home, cache: Path) -> None:
        self.home = home
        self.cache = cache
        self._child: subprocess.Popen[bytes] | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        pid = os.getpid()
        with self.home.lock("postgres-users").open("a") as users:
            try:
                with locks.exclusive(self.home.lock("postgres")):
                    locks.share(users)
                    self._ensure_running()
                yield
            finally:
                # A forked process unwinds through here as well, with its parent's hold on the lock.
                if os.getpid() == pid:
                    with locks.exclusive(self.home.lock("postgres")):
                        if locks.try_exclusive(users):
                            self._stop()
                        users.close()

    def is_running(self) -> bool:
        return self._server() is not None

    def restart(self) -> None:
        with locks.exclusive(self.home.lock("postgres")):
            self._ensure_running()

    @cached_property
    def _account(self) -> Account:
        return Account.for_cluster(self.home.cluster)

    @property
    def _pid_file(self) -> Path:
        return self.home.cluster / "postmaster.pid"

    def _pid_file_lines(self) -> list[str]:
        try:
            return [line.strip() for line in self._pid_file.read_text(errors="replace").splitlines()]
        except FileNotFoundError:
            return []

    def _server(self) -> psutil.Process | None:
        """The live server. After a crash the pid file may be cut short, or name a zombie or a stranger."""
        if self._child:
            self._child.poll()
        with suppress(IndexError, ValueError, psutil.NoSuchProcess, psutil.AccessDenied):
            process = psutil.Process(int(self._pid_file_lines()[0]))
            if process.status() != psutil.STATUS_ZOMBIE and str(self.home.cluster) in " ".join(process.cmdline()):
                return process
        return None

    def _is_ready(self) -> bool:
        return self.is_running() and self._pid_file_lines()[-1:] == ["ready"]

    def _ensure_running(self) -> None:
        # A server left by a killed process may still be on its way up, or down.
        self._wait_until_settled()
        if self.is_running():
            return
        programs = postgres_programs(self.cache)
        self._account.require_access(programs, setting="MEMORYHUB_CACHE")
        self._account.require_access(self.home.path, setting="MEMORYHUB_HOME")
        if not self.home.cluster.exists():
            self._create_cluster(programs)
        self._launch(programs)
        self._wait_until_settled()
        if not self.is_running():
            last_lines = self.home.postgres_log.read_text(errors="replace").splitlines()[-5:]
            raise StartupError("\n".join([f"Postgres did not start. {self.home.postgres_log} ends with:", *last_lines]))

    def _wait_until_settled(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while (self.is_running() or self._child_is_alive()) and not self._is_ready():
            if time.monotonic() > deadline:
                raise StartupError(f"Postgres is not ready after {START_SECONDS} s. See {self.home.postgres_log}.")
            time.sleep(POLL_SECONDS)

    def _child_is_alive(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def _create_cluster(self, programs: Path) -> None:
        # Made aside and renamed, so that an interrupted first start leaves no half of a cluster.
        for abandoned in self.home.path.glob("postgres-draft-*"):
            shutil.rmtree(abandoned)
        draft = self.home.path / f"postgres-draft-{os.getpid()}"
        self._account.make_private_folder(draft)
        with self._account.spawn([programs / "initdb", *INITDB_OPTIONS, draft], output=subprocess.PIPE) as initdb:
            _, complaint = initdb.communicate()
        if initdb.returncode != 0:
            raise StartupError(f"Could not create the database:\n{complaint.decode(errors='replace').strip()}")
        draft.rename(self.home.cluster)

    def _launch(self, programs: Path) -> None:
        self._account.make_private_folder(self.home.sockets)
        # Postgres believes these files whenever their pid is taken, even by a zombie. Against a second server on
        # the same data it has another guard, in shared memory.
        for stale in (self._pid_file, *self.home.sockets.glob(".s.PGSQL.*")):
            stale.unlink(missing_ok=True)
        sockets = str(self.home.sockets).replace('"', '""')
        settings = {**SERVER_SETTINGS, "unix_socket_directories": f'"{sockets}"'}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self.home.postgres_log.touch(mode=0o600)
        with self.home.postgres_log.open("ab") as log:
            self._child = self._account.spawn([programs / "postgres", "-D", self.home.cluster, *options], output=log)

    def _stop(self) -> None:
        # Postgres's fast shutdown, then its immediate one, which is made good by recovery at the next start.
        for request in (signal.SIGINT, signal.SIGQUIT):
            if server := self._server() or (self._child if self._child_is_alive() else None):
                with suppress(psutil.NoSuchProcess):
                    server.send_signal(request)
                self._wait_until_stopped()
        # Its folder may be outside the home. One that is missing, or somebody else's, is not ours to tidy.
        with suppress(OSError):
            self.home.sockets.rmdir()

    def _wait_until_stopped(self) -> None:
        deadline = time.monotonic() + STOP_SECONDS
        while (self.is_running() or self._child_is_alive()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
