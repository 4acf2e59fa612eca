"""The threads of the LLM's worker, which a hub that is stopping does not wait for."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from celery.concurrency import thread
from celery.worker.state import active_requests

from layers.core.errors import LeaseLost
from layers.core.jobs import Lease, open_jobs
from layers.core.models import Job


class ImpatientPool(thread.TaskPool):
    """Celery's thread pool, except that stopping does not wait for running tasks."""

    executor: ThreadPoolExecutor

    def on_stop(self) -> None:
        self.executor.shutdown(wait=False, cancel_futures=True)


def hand_back_jobs() -> None:
    """Release the jobs whose calls are under way. Their leases would last for minutes, and then count as failures."""
    for request in list(active_requests):
        for job in open_jobs(*request.args).filter(state=Job.State.RUNNING):
            with suppress(LeaseLost):  # it has just ended
                Lease(job).pause()
