"""docker-compose.yml's services as plain processes on loopback, with its own commands and health checks."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from memoryhub.environment import read_environment
from memoryhub.local.postgres import SystemUser, postgres_programs
from tests.support.hub import eventually, is_alive

ROOT = Path(__file__).resolve().parent.parent
PASSWORDS = ("POSTGRES_PASSWORD", "HUB_DATABASE_PASSWORD", "REDIS_PASSWORD")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


class Service:
    """One container's process. Only its addresses and paths differ from the file's."""

    def __init__(self, name, described, stack):
        self.name, self.port, self.process = name, free_port(), None
        self.folder, self.log = stack.folder, stack.folder / f"{name}.log"
        self.heartbeat = stack.folder / f"{name}.heartbeat"
        self._places = stack.places | {"8000": self.port, "/tmp/heartbeat": str(self.heartbeat)}
        self.command = [self._here(word) for word in described["command"]]
        given = {name: self._here(value) for name, value in described["environment"].items() if value is not None}
        self.environment = stack.environment | given
        self._check = [self._here(word) for word in described.get("healthcheck", {}).get("test", [])]
        self.user = {}

    def start(self):
        self.heartbeat.unlink(missing_ok=True)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self._options())

    def run(self, *command, **options):
        return subprocess.run(command, capture_output=True, text=True, timeout=60, **self._options(), **options)

    def is_healthy(self):
        assert self.process.poll() is None, f"{self.name} has exited:\n{self.log.read_text()[-3000:]}"
        kind, *check = self._check
        return self.run(*(["sh", "-c", *check] if kind == "CMD-SHELL" else check)).returncode == 0

    def wait_until_healthy(self, seconds=90):
        # Each check starts a process, which takes processor time from the one that it waits for.
        eventually(lambda: self.is_healthy() or time.sleep(0.5), seconds=seconds)

    def kill(self):
        """As when its container dies: every process of it at once."""
        if self.process and self.process.poll() is None:
            parent = psutil.Process(self.process.pid)
            parent.suspend()  # so that it forks no more
            family = [parent, *parent.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            self.process.wait()
            eventually(lambda: not any(map(is_alive, family)))

    def _options(self):
        return {"env": self.environment, "cwd": self.folder, "start_new_session": True, **self.user}

    def _here(self, text):
        pattern = "|".join(rf"(?<!\w){re.escape(place)}(?!\w)" for place in self._places)
        return re.sub(pattern, lambda found: self._places[found[0]], text)


class Stack:
    def __init__(self, folder, variables):
        self.folder = folder
        cache, postgres, redis = read_environment().cache, free_port(), free_port()
        self.places = {"postgres:5432": f"127.0.0.1:{postgres}", "redis:6379": f"127.0.0.1:{redis}"}
        self.places |= {"5432": postgres, "6379": redis, "0.0.0.0": "127.0.0.1"}
        path = os.pathsep.join([str(Path(sys.executable).parent), str(postgres_programs(cache)), os.environ["PATH"]])
        # What the Dockerfile sets.
        image = {"PATH": path, "MEMORYHUB_HOME": str(folder / "home"), "MEMORYHUB_CACHE": str(cache)}
        ours = ("MEMORYHUB_", "OTEL_", "PG")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment = inherited | image | {"PGPORT": postgres}
        described = _read_compose_file(variables)
        described["web"]["deploy"] = {"replicas": 2}
        self.services = {
            f"{name}-{number + 1}": Service(f"{name}-{number + 1}", service, self)
            for name, service in described.items()
            for number in range(service.get("deploy", {}).get("replicas", 1))
        }
        self.postgres, self.redis = self.services["postgres-1"], self.services["redis-1"]
        self._prepare = self.services.pop("prepare-1")
        self.database_url = self._prepare.environment["DATABASE_URL"]
        self.webs = [self.services["web-1"], self.services["web-2"]]
        self.roles = [service for service in self.services.values() if service.command[0] == "memoryhub"]

    def start(self):
        """In the order of `depends_on`. Returns the first API key."""
        self.redis.command += ["--bind", "127.0.0.1"]
        self.redis.start()
        self._start_new_postgres()
        self.redis.wait_until_healthy()
        self._prepare.start()
        assert self._prepare.process.wait() == 0, self._prepare.log.read_text()
        for service in self.roles:
            service.start()
        for service in self.roles:
            service.wait_until_healthy()
        return re.search(r"API key +(\S+)", self._prepare.log.read_text())[1]

    def kill(self):
        for service in (self._prepare, *self.roles, self.redis, self.postgres):
            service.kill()

    def _start_new_postgres(self):
        """What the image's entry point does."""
        postgres, data = self.postgres, self.folder / "postgres"
        account = SystemUser.for_cluster(data)
        account.make_private_folder(data)
        if not account.is_ours:
            postgres.user = {"user": account.uid, "group": account.gid, "extra_groups": []}
        postgres.environment |= {"PGDATA": str(data), "PGHOST": str(data), "PGUSER": "postgres"}
        postgres.command += ["--listen_addresses=127.0.0.1", f"--unix_socket_directories={data}"]
        options = postgres.environment["POSTGRES_INITDB_ARGS"].split()
        postgres.run("initdb", "--username=postgres", "--auth-host=scram-sha-256", *options, check=True)
        postgres.start()
        postgres.wait_until_healthy()
        postgres.run("psql", "--set=ON_ERROR_STOP=1", input=(ROOT / "deploy/database.sql").read_text(), check=True)


def _read_compose_file(variables):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    # None of the caller's settings or .env, which may name real servers.
    variables = {"PATH": os.environ["PATH"], **variables, **{name: secrets.token_hex(16) for name in PASSWORDS}}
    with tempfile.NamedTemporaryFile() as empty:
        command = [*compose, "--env-file", empty.name, "config"]
        return yaml.safe_load(subprocess.check_output(command, cwd=ROOT, env=variables))["services"]


@contextmanager
def temporary_stack(**variables):
    """After a failure, its folder is kept for the logs."""
    folder = Path(tempfile.mkdtemp(prefix="memoryhub-", dir="/tmp"))
    folder.chmod(0o711)
    print(f"Logs are in {folder}", flush=True)
    stack = Stack(folder, variables)
    try:
        yield stack
    finally:
        stack.kill()
    shutil.rmtree(folder)
