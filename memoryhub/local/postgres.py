"""The private Postgres of one home. The first process to need it starts it, and the last to leave stops it."""

import fcntl
import os
import pwd
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Self

import psutil
from django.db import OperationalError, connection, connections

from memoryhub.database import PRIVATE_PORT, PRIVATE_ROLE
from memoryhub.environment import StartupError, read_environment
from memoryhub.home import Home, make_folder


def announce(step: str) -> None:
    """Print a line of progress to stderr, which leaves stdout to a command's result."""
    print(step, file=sys.stderr, flush=True)


# --- The system user that Postgres runs as

UNPRIVILEGED_USERS = ("memoryhub", "postgres", "nobody")


@dataclass(frozen=True)
class SystemUser:
    """The user that Postgres runs as: ourselves, unless we are root, which it refuses."""

    uid: int
    gid: int

    @classmethod
    def for_cluster(cls, cluster: Path) -> Self:
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        if cluster.exists() and (owner := cluster.stat()).st_uid != 0:
            return cls(owner.st_uid, owner.st_gid)
        users = {user.pw_name: user for user in pwd.getpwall()}
        for name in UNPRIVILEGED_USERS:
            if name in users:
                return cls(users[name].pw_uid, users[name].pw_gid)
        raise StartupError("Postgres cannot run as root. Add a user named memoryhub, or start as another user.")

    @property
    def is_ours(self) -> bool:
        return self.uid == os.geteuid()

    def spawn(self, command: Sequence[str | Path], *, output: IO[bytes] | int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            user=None if self.is_ours else self.uid,
            group=None if self.is_ours else self.gid,
            extra_groups=None if self.is_ours else [],
            cwd="/",
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # Out of reach of the terminal's Ctrl-C: Postgres has to outlast its clients.
            start_new_session=True,
        )

    def require_access(self, folder: Path, *, setting: str) -> None:
        """Refuse a folder that this user cannot enter. `setting` is the variable that would move it."""
        if self.is_ours:
            return
        for step in (*reversed(folder.parents), folder):
            if self.spawn(["test", "-x", step], output=subprocess.DEVNULL).wait() != 0:
                raise StartupError(
                    f"Postgres cannot run as root, and the user that it runs as (uid {self.uid}) may not enter {step}. "
                    f"Set {setting} to a folder that other users can reach, or start as another user."
                )

    def make_private_folder(self, path: Path) -> None:
        make_folder(path, 0o700)
        found = path.lstat()
        # Whoever can reach the socket is let in, and in /tmp anybody could have made its folder first.
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in {self.uid, os.geteuid()} or found.st_mode & 0o077:
            raise StartupError(f"{path} must be a folder that only uid {self.uid} can open. Remove it and try again.")
        if found.st_uid != self.uid:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)


# --- File locks, which the kernel drops with their process, so that a kill leaves none behind


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        wait_for_exclusive(file)
        yield


def wait_for_exclusive(file: IO[str]) -> None:
    fcntl.flock(file, fcntl.LOCK_EX)


def try_exclusive(file: IO[str]) -> bool:
    """Take the exclusive lock if it is free, and say whether it was."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def share(file: IO[str]) -> None:
    fcntl.flock(file, fcntl.LOCK_SH)


# --- Downloading Postgres and pgvector, once for all homes

# A cluster can be opened only by the major version that made it.
MAJOR_VERSION = 17
PACKAGES = (f"postgresql {MAJOR_VERSION}.*", "pgvector >=0.8")


def postgres_programs(cache: Path) -> Path:
    """Return the folder that holds `postgres` and `initdb`, downloading them if need be."""
    prefix = cache / f"postgres-{MAJOR_VERSION}"
    marker = prefix / ".complete"
    try:
        if not marker.exists():
            make_folder(cache, 0o755)
            with exclusive(cache / f"{prefix.name}.lock"):
                if not marker.exists():
                    _download(prefix, marker)
    except OSError as error:
        raise StartupError(
            f"Cannot keep programs in {cache}: {error.strerror}. Set MEMORYHUB_CACHE to a folder of your own."
        ) from error
    return prefix / "bin"


def _download(prefix: Path, marker: Path) -> None:
    announce(f"Downloading Postgres {MAJOR_VERSION} and pgvector into {prefix} (only once)")
    # The programs have their own path written into them, so they cannot be installed elsewhere and moved here.
    if prefix.exists():
        shutil.rmtree(prefix)
    command = [sys.executable, "-P", "-m", "memoryhub.local.fetch", str(prefix), str(marker), *PACKAGES]
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, umask=0o022, check=False)
    if not marker.exists():
        raise StartupError(
            "Could not download Postgres from conda-forge. The first start needs the network: check the connection "
            "and try again, or set DATABASE_URL to a Postgres that has pgvector."
        )


# --- Starting and stopping the server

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
    """One home's Postgres server, shared by all the processes of that home."""

    def __init__(self, *, home: Home, cache: Path) -> None:
        self.home = home
        self.cache = cache
        self._child: subprocess.Popen[bytes] | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the server running during the block, and stop it afterwards if no other process uses it."""
        pid = os.getpid()
        with self.home.lock("postgres-users").open("a") as users:
            try:
                with exclusive(self.home.lock("postgres")):
                    share(users)
                    self._ensure_running()
                yield
            finally:
                # A forked process unwinds through here as well, with its parent's hold on the lock.
                if os.getpid() == pid:
                    with exclusive(self.home.lock("postgres")):
                        if try_exclusive(users):
                            self._stop()
                        users.close()

    def is_running(self) -> bool:
        return self._server() is not None

    def restart(self) -> None:
        with exclusive(self.home.lock("postgres")):
            self._ensure_running()

    @cached_property
    def _system_user(self) -> SystemUser:
        return SystemUser.for_cluster(self.home.cluster)

    @property
    def _pid_file(self) -> Path:
        return self.home.cluster / "postmaster.pid"

    def _pid_file_lines(self) -> list[str]:
        try:
            return [line.strip() for line in self._pid_file.read_text(errors="replace").splitlines()]
        except FileNotFoundError:
            return []

    def _server(self) -> psutil.Process | None:
        """Find the live server. After a crash the pid file may be cut short, or name a zombie or a stranger."""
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
        self._system_user.require_access(programs, setting="MEMORYHUB_CACHE")
        self._system_user.require_access(self.home.path, setting="MEMORYHUB_HOME")
        if not self.home.cluster.exists():
            self._create_cluster(programs)
        self._launch(programs)
        self._wait_until_settled()
        if not self.is_running():
            last_lines = self.home.postgres_log.read_text(errors="replace").splitlines()[-5:]
            raise StartupError("\n".join([f"Postgres did not start. {self.home.postgres_log} ends with:", *last_lines]))

    def _wait_until_settled(self) -> None:
        """Wait until the server is either ready or gone."""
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
        self._system_user.make_private_folder(draft)
        with self._system_user.spawn([programs / "initdb", *INITDB_OPTIONS, draft], output=subprocess.PIPE) as initdb:
            _, complaint = initdb.communicate()
        if initdb.returncode != 0:
            raise StartupError(f"Could not create the database:\n{complaint.decode(errors='replace').strip()}")
        draft.rename(self.home.cluster)

    def _launch(self, programs: Path) -> None:
        self._system_user.make_private_folder(self.home.sockets)
        # Postgres believes these files whenever their pid is taken, even by a zombie. Against a second server on
        # the same data it has another guard, in shared memory.
        for stale in (self._pid_file, *self.home.sockets.glob(".s.PGSQL.*")):
            stale.unlink(missing_ok=True)
        sockets = str(self.home.sockets).replace('"', '""')
        settings = {**SERVER_SETTINGS, "unix_socket_directories": f'"{sockets}"'}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self.home.postgres_log.touch(mode=0o600)
        with self.home.postgres_log.open("ab") as log:
            self._child = self._system_user.spawn(
                [programs / "postgres", "-D", self.home.cluster, *options], output=log
            )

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


# --- Using the hub's database, whether private or outside


@contextmanager
def running_database() -> Iterator[PrivatePostgres | None]:
    """Yield the private Postgres, running, or None once the one in DATABASE_URL has answered."""
    environment = read_environment()
    if environment.database_url:
        _connect_outside()
        yield None
        return
    postgres = PrivatePostgres(home=Home(environment.home), cache=environment.cache)
    with postgres.in_use():
        try:
            yield postgres
        finally:
            connections.close_all()


def holding_database() -> AbstractContextManager[object]:
    """Keep the private Postgres running, but do not insist that an outside one answers right now."""
    return nullcontext() if read_environment().database_url else running_database()


def _connect_outside() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise StartupError(f"Cannot reach the database in DATABASE_URL: {error}") from error
    connection.close()
