"""One child process of `up`: `python -m memoryhub.local.child ROLE [SOCKET]`."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

import django
from celery.exceptions import SecurityWarning
from django.core.servers.basehttp import get_internal_wsgi_application
from gunicorn.app.base import BaseApplication

from memoryhub.celery import app
from memoryhub.environment import read_environment
from memoryhub.local.connection import holding_database
from memoryhub.local.progress import announce
from memoryhub.local.supervisor import STOP_SECONDS

WEB_THREADS = 8


class WebServer(BaseApplication):
    def __init__(self, **options: Any) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return get_internal_wsgi_application()


def web(descriptor: str) -> None:
    WebServer(
        bind=f"fd://{descriptor}",
        workers=read_environment().web_processes,
        worker_class="gthread",
        threads=WEB_THREADS,
        timeout=120,  # includes loading the embedder, from a cold disk
        graceful_timeout=STOP_SECONDS - 2,
        loglevel="warning",
        control_socket_disable=True,
    ).run()


def worker() -> None:
    # The solo pool does not fork, which is unsafe on macOS, and acknowledges a task as soon as it ends.
    _work("--pool=solo")


def llm_worker() -> None:
    """It mostly waits, and so has threads. Being apart, it can hold up no other job."""
    django.setup()
    # These need the apps to be loaded.
    from layers.core.jobs.queue import LLM_QUEUE
    from memoryhub.local.llm_pool import ImpatientPool, hand_back_jobs

    app.conf.worker_pool = ImpatientPool
    _work(f"--concurrency={read_environment().llm_concurrency}", f"--queues={LLM_QUEUE}")
    hand_back_jobs()


def media_worker() -> None:
    """Reading a clip can take minutes, and the models for it a gigabyte."""
    django.setup()
    from layers.core.jobs.queue import MEDIA_QUEUE  # needs the apps to be loaded

    _work("--pool=solo", f"--queues={MEDIA_QUEUE}")


def _work(*options: str) -> None:
    # Recalls come first when both want the processor.
    os.nice(19)
    # Celery warns root against pickled tasks, and ours are JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    app.start(["--quiet", "worker", *options, "--without-gossip", "--without-mingle", "--without-heartbeat"])


def scheduler() -> None:
    app.start(["--quiet", "beat"])


def demo() -> None:
    django.setup()
    from memoryhub.demo import load  # needs the apps to be loaded

    load(announce)


ROLES: dict[str, Callable[..., None]] = {
    "web": web,
    "worker": worker,
    "llm": llm_worker,
    "media": media_worker,
    "scheduler": scheduler,
    "demo": demo,
}


def _stop_when_orphaned() -> None:
    """`up` holds the other end of stdin and never writes, so this read returns when it dies, however it dies."""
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
    if role == "llm":
        os._exit(0)  # Python would wait for the threads, and they for the LLM


if __name__ == "__main__":
    main()
