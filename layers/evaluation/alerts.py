"""Raising an alert on a real drop, saying it in words, and closing it."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from layers.core import audit
from layers.core.models import Workspace
from layers.evaluation.comparing import compare
from layers.evaluation.drops import WATCHED, Drop, find_drop
from layers.evaluation.metrics import Metric
from layers.evaluation.models import Alert, Evaluation

# A slide too slow to show from week to week shows against a run this much older.
LOOK_BACK = timedelta(weeks=8)


@dataclass(frozen=True)
class Notice:
    """An alert in the language that is active. It quotes nobody."""

    alert: Alert
    headline: str
    cause: str

    @property
    def evaluation(self) -> Evaluation:
        return self.alert.evaluation

    @property
    def words(self) -> str:
        return f"{self.headline} {self.cause}".strip()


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
    standing = Alert.objects.filter(workspace=evaluation.workspace, recovered_at=None)
    for alert in standing.filter(created_at__lte=evaluation.at, created_at__gte=evaluation.at - LOOK_BACK):
        if _has_recovered(alert, evaluation):
            Alert.objects.filter(pk=alert.pk).update(recovered_at=evaluation.at)
    # One loss alerts once, so nothing before the last alert is a baseline.
    alerted = earlier.exclude(alert=None).first()
    oldest = earlier.filter(
        at__gte=max(evaluation.at - LOOK_BACK, alerted.at) if alerted else evaluation.at - LOOK_BACK
    )
    for baseline in dict.fromkeys([earlier.first(), oldest.last()]):
        if baseline and (drop := find_drop(compare(baseline, evaluation))):
            _raise(evaluation, baseline, drop)
            return


def notice_of(alert: Alert) -> Notice:
    drop = Drop.model_validate(alert.drop)
    return Notice(alert, _headline(drop), " ".join(_causes(drop)))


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


def _has_recovered(alert: Alert, evaluation: Evaluation) -> bool:
    """What it was raised for is back, or at least no longer a drop. Deleting the questions mends nothing."""
    hurt, comparison = set(Drop.model_validate(alert.drop).questions), compare(alert.baseline, evaluation)
    pairs = [pair for pair in comparison.pairs if pair.question.pk in hurt]
    back = [pair for pair in pairs if all(pair.change(metric) >= 0 for metric in (*WATCHED, Metric.KEPT_OUT))]
    return len(back) == len(hurt) or (2 * len(back) > len(hurt) and find_drop(comparison) is None)


def _headline(drop: Drop) -> str:
    numbers = {"count": len(drop.questions), "all": drop.compared}
    worse = _("%(count)d of %(all)d golden questions got worse.")
    if drop.after >= drop.before:
        return worse % numbers
    figures = {"metric": drop.metric.label, "before": f"{drop.before:.2f}", "after": f"{drop.after:.2f}"}
    return f"{worse % numbers} {_('“%(metric)s” fell from %(before)s to %(after)s.') % figures}"


def _causes(drop: Drop) -> list[str]:
    said = [
        ngettext("%(count)d answer was lost: %(verdict)s.", "%(count)d answers were lost: %(verdict)s.", count)
        % {"count": count, "verdict": verdict.label.lower()}
        for verdict, count in sorted(drop.causes.items(), key=lambda cause: -cause[1])
    ]
    if drop.leaks:
        leaks = ngettext(
            "%(count)d question loaded a memory that it must not.",
            "%(count)d questions loaded a memory that they must not.",
            drop.leaks,
        )
        said.append(leaks % {"count": drop.leaks})
    if (old := drop.policies[0]) != (new := drop.policies[1]):
        said.append(_("The policy changed from v%(old)d to v%(new)d in between.") % {"old": old, "new": new})
    return said
