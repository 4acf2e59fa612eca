"""Raising an alert on a real drop, and closing it."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from layers.core import audit
from layers.core.models import Workspace
from layers.evaluation import webhook
from layers.evaluation.comparing import compare
from layers.evaluation.drops import WATCHED, Drop, find_drop
from layers.evaluation.metrics import Metric
from layers.evaluation.models import Alert, Evaluation
from layers.evaluation.notices import Notice as Notice
from layers.evaluation.notices import notice_of

# A slide too slow to show from week to week shows against a run this much older.
LOOK_BACK = timedelta(weeks=8)


def open_alerts(workspace: Workspace) -> list[Notice]:
    """The latest first. In the console, a POST to `admin:evaluation_acknowledge` with an alert's id closes it."""
    return [notice_of(alert) for alert in _open(workspace).select_related("evaluation").order_by("-created_at")]


@transaction.atomic
def acknowledge(*, alert: Alert, actor: str) -> None:
    if Alert.objects.filter(pk=alert.pk, acknowledged_at=None).update(
        acknowledged_by=actor, acknowledged_at=timezone.now()
    ):
        audit.record(workspace_id=alert.workspace_id, actor=actor, action="alert.acknowledge", target=alert)
    alert.refresh_from_db()


def watch(evaluation: Evaluation, earlier: QuerySet[Evaluation]) -> None:
    """Judge a live run that has just finished. `earlier` are the live runs before it, the latest first."""
    for alert in _open(evaluation.workspace).filter(created_at__lte=evaluation.at):
        if _has_recovered(alert, evaluation):
            Alert.objects.filter(pk=alert.pk).update(recovered_at=evaluation.at)
    # One loss alerts once, so nothing before the last alert is a baseline.
    recent = earlier.filter(at__gte=evaluation.at - LOOK_BACK)
    if alerted := recent.exclude(alert=None).first():
        recent = recent.filter(at__gte=alerted.at)
    for baseline in dict.fromkeys([earlier.first(), recent.last()]):
        if baseline and (drop := find_drop(compare(baseline, evaluation))):
            _raise(evaluation, baseline, drop)
            return


def _open(workspace: Workspace) -> QuerySet[Alert]:
    return Alert.objects.filter(workspace=workspace, acknowledged_at=None, recovered_at=None)


def _raise(evaluation: Evaluation, baseline: Evaluation, drop: Drop) -> None:
    alert = Alert.objects.create(
        workspace=evaluation.workspace,
        evaluation=evaluation,
        baseline=baseline,
        drop=drop.model_dump(mode="json"),
        created_at=evaluation.at,
    )
    audit.record(workspace_id=alert.workspace_id, actor=evaluation.actor, action="alert.raise", target=alert)
    webhook.queue_delivery(alert)


def _has_recovered(alert: Alert, evaluation: Evaluation) -> bool:
    """What it was raised for is back, or at least no longer a drop. Deleting the questions mends nothing."""
    hurt, comparison = set(Drop.model_validate(alert.drop).questions), compare(alert.baseline, evaluation)
    pairs = [pair for pair in comparison.pairs if pair.question.pk in hurt]
    back = [pair for pair in pairs if all(pair.change(metric) >= 0 for metric in (*WATCHED, Metric.KEPT_OUT))]
    return len(back) == len(hurt) or (2 * len(back) > len(hurt) and find_drop(comparison) is None)
