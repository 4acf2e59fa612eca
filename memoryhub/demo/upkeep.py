"""What the scheduler and a reviewer would have done. The scheduler's own entry points would reach every workspace."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from layers.consolidation import expiring, judging, spot_checks
from layers.core.jobs.queue import enqueue
from layers.core.jobs.runner import finish_jobs
from layers.core.models import Memory, ReviewItem, Subject
from layers.core.policy import policy_of
from layers.evaluation import equivalents, runs
from layers.evaluation.models import Evaluation
from layers.lifecycle import outlook, sweeping
from layers.semantic import editing
from memoryhub.demo.clock import Script
from memoryhub.demo.questions import saying
from memoryhub.demo.stage import ACTOR, Sample, Stage

MONDAY = 0
CHECKS_LEFT_OPEN = 3


def scripts(stage: Stage, sample: Sample) -> Iterator[Script]:
    zone = stage.workspace.zone
    days = [stage.ago(back).astimezone(zone).date() for back in range(sample["days_ago"] - 1, -1, -1)]
    mondays = [datetime.combine(day, time(runs.WEEKLY_HOUR), zone) for day in days if day.weekday() == MONDAY]
    yield _expire(stage, sample["days_ago"])
    yield _evaluate_weekly(stage, mondays)
    yield _spot_check(stage, mondays)
    yield _sweep(stage, sample["swept_days_ago"])
    yield _archive_by_mistake(stage, sample["mistake"])


def _expire(stage: Stage, days_ago: int) -> Script:
    for days in range(days_ago, 0, -1):
        yield stage.ago(days)
        due = Memory.objects.filter(workspace=stage.workspace, outdated=False, valid_until__lte=stage.ago(days - 1))
        for memory in due.order_by("valid_until"):
            yield memory.valid_until or stage.ago(days)
            enqueue(workspace_id=stage.workspace.pk, subject=memory.subject, task=expiring.TASK)
            finish_jobs(stage.workspace.pk, memory.subject_id)


def _sweep(stage: Stage, days_ago: int) -> Script:
    yield (now := stage.ago(days_ago))
    due = outlook.going(stage.workspace, policy_of(stage.workspace).forgetting, by=now)
    for subject in Subject.objects.filter(pk__in=due.values("subject")):
        enqueue(workspace_id=stage.workspace.pk, subject=subject, task=sweeping.TASK)
        finish_jobs(stage.workspace.pk, subject.pk)


def _evaluate_weekly(stage: Stage, mondays: list[datetime]) -> Script:
    for monday in mondays:
        yield monday
        _evaluate(stage, Evaluation.Trigger.WEEKLY)


def _evaluate(stage: Stage, trigger: str) -> None:
    runs.queue_evaluation(workspace=stage.workspace, actor=ACTOR, trigger=trigger)
    finish_jobs(stage.workspace.pk, None)


def _spot_check(stage: Stage, mondays: list[datetime]) -> Script:
    """What a user said is confirmed, and what only the assistant said is doubted. The latest check is not finished."""
    for monday in mondays:
        yield monday
        spot_checks.draw(workspace=stage.workspace, actor=ACTOR)
        yield monday + timedelta(hours=4)
        judging.close_overtaken(stage.workspace.pk)
        is_latest = monday + timedelta(weeks=1) > stage.end
        waiting = spot_checks.checks_of(stage.workspace).filter(state=ReviewItem.State.OPEN).order_by("pk")
        for item in waiting[CHECKS_LEFT_OPEN if is_latest else 0 :]:
            is_hearsay = item.memory.speaker == "assistant"
            judging.decide(
                item=item, decision=judging.Decision.DOUBT if is_hearsay else judging.Decision.CONFIRM, actor=ACTOR
            )


def _archive_by_mistake(stage: Stage, mistake: Sample) -> Script:
    yield stage.ago(mistake["days_ago"])
    message = saying(stage, mistake["user"], mistake["said"]).get()
    for memory in Memory.objects.filter(pk__in=equivalents.of_message(message.pk)).order_by("pk"):
        editing.archive(memory=memory, actor=ACTOR, reason=mistake["reason"])
    judging.close_overtaken(stage.workspace.pk)
    yield stage.ago(0, minutes=45)
    _evaluate(stage, Evaluation.Trigger.ON_DEMAND)
