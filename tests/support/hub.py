"""A real `memoryhub up` on a home of its own, and a client for its API."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psutil

COMMAND = Path(sys.executable).with_name("memoryhub")
START_SECONDS = 600  # a first start downloads and converts the models


def eventually(probe, *, seconds=90):
    """Return the first true result of `probe`. The limit is there to end a hang, not to measure."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    content: bytes

    def json(self):
        return json.loads(self.content)


@dataclass
class Client:
    url: str
    key: str | None = None

    def request(self, method, path, body=None, headers=None):
        """A path without a leading slash is taken to be under /api/v1."""
        sent = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self.key}"} if self.key else {})
        target = path if path.startswith("/") else f"/api/v1/{path}"
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=90)) as connection:
            connection.request(method, target, None if body is None else json.dumps(body), sent | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, path, /, **query):
        return _successful(self.request("GET", f"{path}?{urlencode(query)}" if query else path))

    def post(self, path, /, **body):
        return _successful(self.request("POST", path, body))

    def wait_for(self, job_id):
        eventually(lambda: self.get(f"jobs/{job_id}")["state"] in {"done", "failed"})
        job = self.get(f"jobs/{job_id}")
        assert job["state"] == "done", job

    def tell(self, user_id, *texts, conversation_id="chat"):
        """Post what a user said, and return once it has become memories."""
        messages = [{"role": "user", "content": text} for text in texts]
        accepted = self.post("messages", user_id=user_id, conversation_id=conversation_id, messages=messages)
        self.wait_for(accepted["job_id"])


def _successful(reply):
    assert 200 <= reply.status < 300, f"{reply.status}: {reply.content[:500]}"
    return reply.json()


class Hub:
    """Has `url` once started, and the `password` of "admin" and the agent `key` that its first start printed."""

    def __init__(self, folder, *, home="home", **variables):
        self.folder = folder
        self.home = folder / home
        self.environment = {**os.environ, "MEMORYHUB_HOME": str(self.home), **variables}
        self.process = None
        self._log_file = folder / "up.log"

    @property
    def log(self):
        """Everything that `up` and its children have printed, over all starts."""
        return self._log_file.read_text()

    @property
    def password(self):
        return re.search(r"Password +(\S+)", self.log)[1]

    @property
    def key(self):
        return re.search(r"API key +(\S+)", self.log)[1]

    def start(self, *arguments):
        """Start on a free port, unless the arguments name one, and wait until the hub says that it is ready."""
        with self._log_file.open("a") as log:
            earlier = len(self.log)
            self.process = subprocess.Popen(
                [COMMAND, "up", "--port", "0", *arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def announced():
            assert self.process.poll() is None, f"up has exited:\n{self.log}"
            return re.search(r"Ready at (\S+) ", self.log[earlier:])

        self.url = eventually(announced, seconds=START_SECONDS)[1]
        return self

    def stop(self, how=signal.SIGTERM):
        """Signal `up` alone, and return its exit status."""
        self.process.send_signal(how)
        return self.process.wait(90)

    def kill(self):
        """End `up` and all that it started at once, with no chance to tidy up."""
        family = self.family()
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.process.wait()
        eventually(lambda: not any(map(is_alive, family)))

    def family(self):
        up = psutil.Process(self.process.pid)
        return [up, *up.children(recursive=True)]

    def child(self, word):
        """The live child of `up` with this word in its command, or None: web, worker, scheduler or postgres."""
        for process in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if word in (Path(part).name for part in process.cmdline()) and is_alive(process):
                    return process
        return None

    def run(self, *arguments, **variables):
        """Run a `memoryhub` command on this home, and return how it ended."""
        return subprocess.run(
            [COMMAND, *arguments],
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=START_SECONDS,
            check=False,
        )

    def command(self, *arguments):
        """Run a command that must succeed, and return what it printed."""
        ended = self.run(*arguments)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout.strip()

    def client(self, workspace="default", role="agent"):
        return Client(self.url, self.command("create_key", workspace, "--role", role))


@contextmanager
def temporary_hub(kind=Hub, parent="/tmp", **options):
    """Yield a hub that has not been started, and leave nothing of it behind."""
    # Not pytest's tmp_path, which root's Postgres could not reach.
    folder = Path(tempfile.mkdtemp(prefix="memoryhub-", dir=parent)).resolve()
    folder.chmod(0o711)
    hub = kind(folder, **options)
    try:
        yield hub
    finally:
        if hub.process and hub.process.poll() is None:
            hub.stop()
        shutil.rmtree(folder)
