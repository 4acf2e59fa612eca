"""Celery's processes: a worker for each queue, and the scheduler."""

import os
import warnings
from collections.abc import Callable

import django
from celery.exceptions import SecurityWarning

from memoryhub.celery import app
from memoryhub.environment import read_environment


def main_worker() -> None:
    # The solo pool does not fork, which is unsafe on macOS, and acknowledges a task as soon as it ends.
    _work("--pool=solo")


def llm_worker() -> None:
    """It mostly waits, and so has threads. Being apart, it can hold up no other job."""
    django.setup()
    # These need the apps to be loaded.
    from layers.core.jobs.queue import LLM_QUEUE
    from memoryhub.roles.llm_pool import ImpatientPool, hand_back_jobs

    app.conf.worker_pool = ImpatientPool
    _work(f"--concurrency={read_environment().llm_concurrency}", f"--queues={LLM_QUEUE}")
    hand_back_jobs()


def media_worker() -> None:
    """Reading a clip can take minutes, and the models for it a gigabyte."""
    django.setup()
    from layers.core.jobs.queue import MEDIA_QUEUE  # needs the apps to be loaded

    _work("--pool=solo", f"--queues={MEDIA_QUEUE}")


WORKERS: dict[str, Callable[[], None]] = {"main": main_worker, "llm": llm_worker, "media": media_worker}


def abandon_calls(queue: str) -> None:
    """A stopped worker's last step. Python would wait for the LLM worker's threads, and they for the LLM."""
    if queue == "llm":
        os._exit(0)


def scheduler() -> None:
    app.start(["--quiet", "beat"])


def _work(*options: str) -> None:
    # Celery warns root against pickled tasks, and ours are JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    app.start(["--quiet", "worker", *options, "--without-gossip", "--without-mingle", "--without-heartbeat"])
