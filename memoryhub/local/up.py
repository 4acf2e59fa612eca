"""`memoryhub up`: starting a whole hub on one machine, and keeping its processes alive."""

import errno
import ipaddress
import json
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from types import FrameType
from typing import IO, Self

from django.contrib.auth.models import User
from django.db import connection, connections, transaction
from django.db.models import Q

from layers.core.api_keys import create_key
from layers.core.models import ApiKey
from layers.core.workspaces import ensure_workspace
from memoryhub.environment import Environment, StartupError, read_environment
from memoryhub.home import Home
from memoryhub.local import postgres
from memoryhub.local.child import STOP_SECONDS
from memoryhub.local.postgres import PrivatePostgres, announce, running_database
from memoryhub.roles.preparing import prepare
from services.media import files

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PLAIN_HTTP = (
    "Other machines can reach this hub, over plain HTTP. Put a TLS proxy in front and set MEMORYHUB_PUBLIC_URL."
)
ONLY_THE_PROXY = "This hub believes X-Forwarded headers. Let only your proxy reach its port."


def up(*, host: str, port: int, demo: bool) -> None:
    """Start the database, prepare it, and run the hub's processes until a signal stops them."""
    environment = read_environment()
    home = Home(environment.home)
    _stop_on_signals()
    with ExitStack() as stack:
        stack.enter_context(hub_lock(home))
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
        supervisor.watch(until=(home.files / files.FOLDER).exists)
        supervisor.start(Child("The media worker", ("media",)))
        supervisor.watch()


# --- The hub's port


@dataclass(frozen=True)
class Listener:
    """The hub's listening socket.

    `up` holds it from the start and lends it to the web server, so nobody can take it.
    """

    host: str
    socket: socket.socket

    @classmethod
    def open(cls, *, host: str, port: int) -> Self:
        host = host.strip("[]")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            return cls(host, socket.create_server((host, port), family=family))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise StartupError(f"Port {port} is in use. Stop what holds it, or pass --port.") from error
            raise StartupError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error

    def close(self) -> None:
        self.socket.close()

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    @property
    def url(self) -> str:
        return f"http://{self._reachable_host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self._address.is_loopback

    def allowed_hosts(self, configured: list[str]) -> list[str]:
        """Return the host names to answer to: those configured, and the address that is listened on."""
        if self._address.is_unspecified:
            # By which names the network knows this machine cannot be told from here.
            return configured or ["*"]
        return [*configured, self._reachable_host]

    def is_ready(self) -> bool:
        """Whether the web server answers `/readyz` with a 200."""
        with closing(HTTPConnection(self._reachable_host.strip("[]"), self.port, timeout=1)) as connection:
            try:
                connection.request("GET", "/readyz", headers={"Host": "localhost"})
                return connection.getresponse().status == HTTPStatus.OK
            except (OSError, HTTPException):
                return False

    @property
    def _address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        return ipaddress.ip_address(self.socket.getsockname()[0])

    @property
    def _reachable_host(self) -> str:
        if self._address.is_unspecified:
            return "127.0.0.1" if self._address.version == 4 else "[::1]"
        return f"[{self.host}]" if ":" in self.host else self.host


# --- Keeping the processes alive

POLL_SECONDS = 0.1
MOST_DEATHS_A_MINUTE = 3


@dataclass
class Child:
    """One process that `up` runs. `arguments` are those of `memoryhub.local.child`."""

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
    """Keeps a hub's processes and its Postgres alive, and gives up on one that keeps dying."""

    def __init__(self, *, postgres: PrivatePostgres | None, family_lock: IO[str]) -> None:
        self._postgres = postgres
        self._family_lock = family_lock
        self._children: list[Child] = []
        self._deaths: defaultdict[str, list[float]] = defaultdict(list)

    def start(self, child: Child) -> None:
        child.start(inherited=self._family_lock)
        self._children.append(child)

    def run_to_end(self, child: Child) -> None:
        """Run a process once, watching the others meanwhile, and raise if it fails."""
        child.restarts = False
        self.start(child)
        self.watch(until=lambda: child.process.poll() is not None)
        self._children.remove(child)
        child.kill()
        if child.process.returncode != 0:
            raise StartupError(f"{child.title} {child.cause_of_death()}. The lines above say why.")

    def watch(self, *, until: Callable[[], bool] = lambda: False) -> None:
        """Restart whatever dies, until the condition holds."""
        while not until():
            self._revive()
            time.sleep(POLL_SECONDS)

    def close(self) -> None:
        """Ask every process to stop, and kill those that have not within `STOP_SECONDS`."""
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


# --- The welcome message

ADMIN = "admin"
WORKSPACE = "default"
EXAMPLES = {
    "messages": {
        "user_id": "ada",
        "conversation_id": "first",
        "messages": [{"role": "user", "content": "I am allergic to peanuts, and I live in Lisbon."}],
    },
    "recall": {"user_id": "ada", "query": "What am I allergic to?"},
}


def welcome(url: str) -> None:
    """Print where the hub is. The first time, also create the admin's account and an API key, and print those."""
    # Printed before the commit: a start that dies in between leaves no secrets that nobody has seen.
    with transaction.atomic():
        access = _first_access(url) if _claim_first_start() else _reminders()
        addresses = ["", f"  Console    {url}/console/", f"  API docs   {url}/api/docs"]
        print(*addresses, *access, "", sep="\n", flush=True)


def _claim_first_start() -> bool:
    """Whether the hub has no admin yet. It takes a lock that lasts until the transaction ends."""
    with connection.cursor() as cursor:
        # Several hubs may be started together on one outside database.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('memoryhub.first_start'))")
    return not User.objects.filter(Q(is_superuser=True) | Q(username=ADMIN)).exists()


def _first_access(url: str) -> list[str]:
    password = secrets.token_urlsafe(15)
    User.objects.create_superuser(ADMIN, password=password)
    workspace = ensure_workspace(name=WORKSPACE, actor="command")
    key = create_key(workspace=workspace, role=ApiKey.Role.AGENT, actor="command", name="first start")
    return [
        f"  Username   {ADMIN}",
        f"  Password   {password}",
        f"  API key    {key}",
        "",
        "  The password and the key are shown only this once.",
        *_reminders(),
        "",
        "  Tell the hub something, then ask for it:",
        *(f"\n{_curl(f'{url}/api/v1/{route}', key, body)}" for route, body in EXAMPLES.items()),
    ]


def _reminders() -> list[str]:
    # As it was called, since scripts/run does not put the command on the PATH.
    command = shlex.quote(sys.argv[0])
    return [
        "",
        f"  A new password:  {command} changepassword {ADMIN}",
        f"  Another key:     {command} create_key {WORKSPACE} --role agent",
    ]


def _curl(url: str, key: str, body: object) -> str:
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    return shlex.join(["curl", url, *headers, "-d", json.dumps(body)])


# --- The processes, locks and signals of `up`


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
def hub_lock(home: Home) -> Iterator[None]:
    """Hold the lock that lets only one `up` or restore work on a home, or refuse if it is taken."""
    path = home.lock("up")
    with path.open("a") as lock:
        if not postgres.try_exclusive(lock):
            raise StartupError(
                f"A hub is already running in {home.path} (process {path.read_text()}). "
                "Stop it, or set MEMORYHUB_HOME to another folder."
            )
        path.write_text(str(os.getpid()))
        yield


@contextmanager
def _family_lock(home: Home) -> Iterator[IO[str]]:
    """Hold a lock that the children inherit, so that it is free only when those of a killed `up` have gone too."""
    with home.lock("children").open("a") as lock:
        if not postgres.try_exclusive(lock):
            announce("Waiting for the processes of the last run to end")
            postgres.wait_for_exclusive(lock)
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
