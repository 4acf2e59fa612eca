"""Running Celery's processes: a worker for each queue, and the scheduler."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import django
from celery import bootsteps, signals
from celery.exceptions import SecurityWarning

from memoryhub.celery import app
from memoryhub.environment import StartupError, read_environment

# --- Workers and the scheduler


def main_worker() -> None:
    """Run the worker of the main queue, one task at a time."""
    # The solo pool does not fork, which is unsafe on macOS, and acknowledges a task as soon as it ends.
    _work("--pool=solo")


def llm_worker() -> None:
    """Run the worker that calls the LLM. It mostly waits, and so has threads. Being apart, it holds up no other job."""
    django.setup()
    # These need the apps to be loaded.
    from layers.core.jobs import LLM_QUEUE
    from memoryhub.roles.llm_pool import ImpatientPool, hand_back_jobs

    app.conf.worker_pool = ImpatientPool
    _work(f"--concurrency={read_environment().llm_concurrency}", f"--queues={LLM_QUEUE}")
    hand_back_jobs()


def media_worker() -> None:
    """Run the worker that reads images and clips.

    It is apart, since a clip can take minutes and its model a gigabyte.
    """
    django.setup()
    from layers.core.jobs import MEDIA_QUEUE  # needs the apps to be loaded

    _work("--pool=solo", f"--queues={MEDIA_QUEUE}")


WORKERS: dict[str, Callable[[], None]] = {"main": main_worker, "llm": llm_worker, "media": media_worker}


def abandon_calls(queue: str) -> None:
    """End a stopped LLM worker's process at once. Python would wait for its threads, and they for the LLM."""
    if queue == "llm":
        os._exit(0)


def scheduler() -> None:
    app.start(["--quiet", "beat"])


def _work(*options: str) -> None:
    # Celery warns root against pickled tasks, and ours are JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    app.start(["--quiet", "worker", *options, "--without-gossip", "--without-mingle", "--without-heartbeat"])


# --- Heartbeats: a file whose age tells a health check whether a process without a port is working

EVERY_SECONDS = 5


def heartbeat_while_consuming(file: Path) -> None:
    """Have a worker touch the heartbeat file between tasks, for as long as it is connected to the broker."""
    _clear(file)

    class Heartbeat(bootsteps.StartStopStep):
        requires = ("celery.worker.consumer.tasks:Tasks",)
        entry: Any = None

        def start(self, parent: Any) -> None:
            file.touch()
            self.entry = parent.timer.call_repeatedly(EVERY_SECONDS, file.touch)

        def stop(self, parent: Any) -> None:
            if self.entry:
                self.entry.cancel()

    app.steps["consumer"].add(Heartbeat)


def heartbeat_while_publishing(file: Path) -> None:
    """Have the scheduler touch the heartbeat file whenever the broker has taken a task."""
    _clear(file)
    signals.after_task_publish.connect(lambda **_: file.touch(), weak=False)


def _clear(file: Path) -> None:
    """Check that the heartbeat file can be written, and remove the last run's, which says nothing of this one."""
    try:
        file.touch()
        if not file.is_file() or file.stat().st_size:
            raise StartupError(f"{file} holds something else. Give --heartbeat the name of a new file.")
        file.unlink()
    except OSError as error:
        raise StartupError(f"Cannot write the heartbeat file {file}: {error.strerror}.") from error
