"""The LLM's job: one call for each step, with errands as its cursor.

An outage fails the step and costs no errand a try. A bad reply costs its errands one, and they go again in smaller
batches, so that a text which derails the model fails alone. Five failures in a row end the job, whatever their cause.
"""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from layers.core import llm
from layers.core.jobs import Lease
from layers.core.llm import LlmPurpose
from layers.core.models import Job
from layers.core.workspaces import lock_owner
from layers.language.llm_replies import BadReply, Outage
from layers.semantic.rulings import apply_to_new
from services.llm.cards import CardsTask, ClashesTask
from services.llm.llm_tasks import LlmTask
from services.llm.models import MOST_TRIES, Errand
from services.llm.skills import SkillTask
from services.llm.summaries import ProfileTask, StageTask, SummaryTask

SHRINK_BY = 4
# How soon a job that has met the daily cap looks again, since the cap may be raised.
CAP_PAUSE = timedelta(minutes=5)
# A call may be refused this many times, each at once or after a wait, before its dialect is found.
MOST_REQUESTS = 4

# In the order in which they are done, since the later ones read what the first has written.
TASKS: dict[str, type[LlmTask[Any]]] = {
    LlmPurpose.CARDS: CardsTask,
    LlmPurpose.CLASHES: ClashesTask,
    LlmPurpose.STAGE: StageTask,
    LlmPurpose.SUMMARY: SummaryTask,
    LlmPurpose.PROFILE: ProfileTask,
    LlmPurpose.SKILL: SkillTask,
}


def step(lease: Lease) -> None:
    """Ask the LLM about the job's next batch of errands and store its answer, or finish."""
    job = lease.job
    if not (batch := _next_batch(job)):
        _finish(lease)
        return
    purpose = LlmPurpose(batch[0].purpose)
    task = TASKS[purpose](job, batch)
    material = task.material()
    errands = job.errands.filter(pk__in=[errand.pk for errand in task.errands])
    if material is None:
        errands.delete()
        return
    lease.hold_for(MOST_REQUESTS * settings.MEMORYHUB_LLM_TIMEOUT)
    try:
        answer = llm.ask(job.workspace, purpose, material, task.shape, check=task.check)
    except llm.CapReached as error:
        lease.postpone(CAP_PAUSE, str(error))
    except Outage as error:
        lease.fail(str(error), least_seconds=error.retry_after)
    except BadReply as error:
        errands.update(tries=F("tries") + 1, error=str(error))
        lease.fail(str(error))
    else:
        _store(lease, task, answer, errands)


def reset(job: Job) -> None:
    """Give every errand its tries back, for a retry of the job."""
    job.errands.update(tries=0, error="")


def _store(lease: Lease, task: LlmTask[Any], answer: Any, errands: QuerySet[Errand]) -> None:
    """Store an answer under the owner's lock, unless one of its errands has gone meanwhile."""
    with lease.commit():
        lock_owner(lease.job.workspace_id, lease.job.end_user_id)
        # An errand goes with what it is about, and the answer may quote that: it is then asked for again.
        if errands.count() == len(task.errands):
            errands.delete()
            began = timezone.now()
            lease.count(calls=1, **task.store(answer))
            apply_to_new(lease.job.end_user_id, Q(created_at__gte=began), actor=lease.job.actor)


def _next_batch(job: Job) -> list[Errand]:
    """Return the next errands of one purpose.

    The least tried go first, so that sound errands break a run of failures before a poisonous one can end the job.
    """
    left = job.errands.filter(tries__lt=MOST_TRIES)
    if not (present := set(left.values_list("tries", "purpose").distinct())):
        return []
    tries, purpose = min(present, key=lambda pair: (pair[0], list(TASKS).index(pair[1])))
    size = max(TASKS[purpose].batch // SHRINK_BY**tries, 1)
    return list(left.filter(purpose=purpose, tries=tries).order_by("pk")[:size])


def _finish(lease: Lease) -> None:
    """Finish the job, unless errands have been added meanwhile."""
    job = lease.job
    with lease.commit():
        lock_owner(job.workspace_id, job.end_user_id)  # errands are added under it
        if job.errands.filter(tries__lt=MOST_TRIES).exists():
            return
        errors = list(job.errands.values_list("error", flat=True))
        lease.finish(f"The LLM failed {len(errors)} of this job's tasks. {errors[0]}" if errors else "")
