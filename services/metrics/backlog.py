"""What is waiting at this moment, and whether the worker and the scheduler are running."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q
from django.utils import timezone

from layers.core import reviews
from layers.core.models import Job, ReviewItem, Workspace
from services.metrics.models import Pulse

# The scheduler sends a task every ten seconds, so neither is ever idle for this long.
SILENT_AFTER = timedelta(seconds=60)


@dataclass(frozen=True)
class Backlog:
    """The jobs that wait for a worker, and the review items that wait for a person."""

    queued: int
    running: int
    failed: int
    llm_failed: int
    """Those of the failed that are the LLM's."""
    lag: timedelta
    """How long the oldest unfinished job has been due. The LLM's hold up nothing, and are left out."""
    to_review: int
    review_age: timedelta


def backlog_of(workspace: Workspace) -> Backlog:
    jobs = Job.objects.filter(workspace=workspace)
    unfinished = jobs.filter(state__in=Job.OPEN_STATES).aggregate(
        queued=Count("pk", filter=Q(state=Job.State.QUEUED)),
        running=Count("pk", filter=Q(state=Job.State.RUNNING)),
        since=Min("due_at", filter=Q(lane=Job.Lane.MAIN)),
    )
    failed = jobs.filter(state=Job.State.FAILED).aggregate(
        all=Count("pk"), llm=Count("pk", filter=Q(lane=Job.Lane.LLM))
    )
    waiting = reviews.waiting(ReviewItem.objects.filter(workspace=workspace))
    review = waiting.aggregate(items=Count("pk"), since=Min("created_at"))
    return Backlog(
        queued=unfinished["queued"],
        running=unfinished["running"],
        failed=failed["all"],
        llm_failed=failed["llm"],
        lag=_age(unfinished["since"]),
        to_review=review["items"],
        review_age=_age(review["since"]),
    )


def _age(since: datetime | None) -> timedelta:
    return max(timezone.now() - since, timedelta()) if since else timedelta()


def beat(process: Pulse.Process) -> None:
    """Note that this background process is running."""
    pulse = Pulse(process=process, at=timezone.now())
    Pulse.objects.bulk_create([pulse], update_conflicts=True, unique_fields=["process"], update_fields=["at"])


def last_seen() -> dict[str, datetime]:
    """Return when each background process last gave a sign of life."""
    return dict(Pulse.objects.values_list("process", "at"))


def is_silent(seen: datetime | None) -> bool:
    """Whether a process that was last seen then seems to have stopped."""
    return seen is None or timezone.now() - seen > SILENT_AFTER
