"""What a job's task name means. Higher layers register their tasks here when Django starts."""

from collections.abc import Callable
from dataclasses import dataclass

from layers.core.errors import HubError
from layers.core.jobs.lease import Lease
from layers.core.models import Job


@dataclass(frozen=True)
class Handler:
    step: Callable[[Lease], None]
    """Do a second or two of the work, and commit it through the lease. It is called until the job is finished."""

    reset: Callable[[Job], None] = lambda job: None
    """Make whatever was given up on eligible again."""

    blame: Callable[[Job, str], None] = lambda job, error: None
    """Count a failed try against the input that is next in line. It must not read that input, which may be poison."""


_handlers: dict[str, Handler] = {}


def register(task: str, handler: Handler) -> None:
    _handlers[task] = handler


def is_known(job: Job) -> bool:
    return job.task in _handlers


def handler_of(job: Job) -> Handler:
    if not is_known(job):
        raise HubError(f"This worker does not know the task {job.task!r}. Is it older than the web server?")
    return _handlers[job.task]
