"""Raising an alert on a real drop, closing it, and telling the operator's webhook."""

import hashlib
import hmac
import json
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from layers.core import audit
from layers.core.jobs import Lease, enqueue, retry
from layers.core.models import Workspace
from services.evaluation.comparing import WATCHED, Drop, compare, find_drop
from services.evaluation.models import Alert, Evaluation
from services.evaluation.scores import Metric
from services.recall.diagnosis.causes import Cause

# A slide too slow to show from week to week shows against a run this much older.
LOOK_BACK = timedelta(weeks=8)
TASK = "send_alert"
TIMEOUT_SECONDS = 5
# After this long an alert is no longer news.
WORTH_SENDING = timedelta(days=1)


def open_alerts(workspace: Workspace) -> list["Notice"]:
    """List the open alerts, the latest first. In the console, a POST to `admin:evaluation_acknowledge` closes one."""
    return [notice_of(alert) for alert in _open(workspace).select_related("evaluation").order_by("-created_at")]


@transaction.atomic
def acknowledge(*, alert: Alert, actor: str) -> None:
    """Close an alert because a person has seen it."""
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
    queue_delivery(alert)


def _has_recovered(alert: Alert, evaluation: Evaluation) -> bool:
    """Whether what an alert was raised for is back, or no longer a drop. Deleting the questions mends nothing."""
    hurt, comparison = set(Drop.model_validate(alert.drop).questions), compare(alert.baseline, evaluation)
    pairs = [pair for pair in comparison.pairs if pair.question.pk in hurt]
    back = [pair for pair in pairs if all(pair.change(metric) >= 0 for metric in (*WATCHED, Metric.KEPT_OUT))]
    return len(back) == len(hurt) or (2 * len(back) > len(hurt) and find_drop(comparison) is None)


# --- An alert in words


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


def notice_of(alert: Alert) -> Notice:
    drop = Drop.model_validate(alert.drop)
    return Notice(alert, _headline(drop), " ".join(_causes(drop)))


def _headline(drop: Drop) -> str:
    numbers = {"count": len(drop.questions), "all": drop.compared}
    worse = _("%(count)d of %(all)d golden questions got worse.")
    if drop.after >= drop.before:
        return worse % numbers
    figures = {"metric": drop.metric.label, "before": f"{drop.before:.2f}", "after": f"{drop.after:.2f}"}
    fell = _("“%(metric)s” fell from %(before)s to %(after)s.")
    return f"{worse % numbers} {fell % figures}"


def _causes(drop: Drop) -> list[str]:
    said = [
        ngettext("%(count)d answer was lost: %(verdict)s.", "%(count)d answers were lost: %(verdict)s.", count)
        % {"count": count, "verdict": _stage(verdict)}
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


def _stage(verdict: Cause) -> str:
    return _("forgotten (archived or deleted)") if verdict is Cause.FORGOTTEN else verdict.label.lower()


# --- The webhook


def queue_delivery(alert: Alert) -> None:
    """Queue the call of the webhook, if there is one. As a job it is retried, and a failure shows among the jobs."""
    if settings.MEMORYHUB_WEBHOOK_URL and alert.created_at >= timezone.now() - WORTH_SENDING:
        alert.delivery = enqueue(workspace_id=alert.workspace_id, end_user=None, task=TASK)
        alert.save(update_fields=["delivery"])


@transaction.atomic
def send_unsent() -> None:
    """Try again to deliver the recent alerts that are still open.

    An outage may outlast a job's own tries, and a command that raised an alert may not have known the address.
    """
    news = Alert.objects.filter(created_at__gte=timezone.now() - WORTH_SENDING, acknowledged_at=None, recovered_at=None)
    for alert in news.select_for_update(no_key=True):
        if alert.delivery:
            retry(job=alert.delivery, actor="schedule")
        else:
            queue_delivery(alert)


def step(lease: Lease) -> None:
    """Call the webhook once, for the job's alert."""
    alert = Alert.objects.select_related("workspace").get(delivery=lease.job)
    if not settings.MEMORYHUB_WEBHOOK_URL:
        lease.finish("This worker has no MEMORYHUB_WEBHOOK_URL.")
    elif fault := _send(_body(alert)):
        lease.fail(fault)
    else:
        lease.finish()


def _body(alert: Alert) -> bytes:
    with translation.override(settings.LANGUAGE_CODE):
        words = notice_of(alert).words
    event = {
        "type": "evaluation.dropped",
        "id": str(alert.pk),
        "workspace": alert.workspace.name,
        "at": alert.created_at.isoformat(),
        "text": f"MemoryHub, {alert.workspace.name}: {words}",
        "evaluation_id": str(alert.evaluation_id),
        "baseline_id": str(alert.baseline_id),
        "drop": alert.drop,
    }
    return json.dumps(event).encode()


def _send(body: bytes) -> str:
    """Post the signed body, and say what went wrong, if anything. It never names the address, which may be a secret."""
    url, timestamp = urlsplit(settings.MEMORYHUB_WEBHOOK_URL), str(int(time.time()))
    signature = hmac.new(settings.MEMORYHUB_WEBHOOK_SECRET.encode(), f"{timestamp}.".encode() + body, hashlib.sha256)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "MemoryHub",
        "MemoryHub-Timestamp": timestamp,
        "MemoryHub-Signature": f"sha256={signature.hexdigest()}",
    }
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    try:
        with closing(connect(url.netloc, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("POST", url._replace(scheme="", netloc="", fragment="").geturl() or "/", body, headers)
            status = connection.getresponse().status
    except TimeoutError:
        return f"The webhook did not answer within {TIMEOUT_SECONDS} seconds."
    except (OSError, HTTPException) as error:
        return f"The webhook could not be reached: {type(error).__name__}."
    if 300 <= status < 400:
        return f"The webhook answered {status}, and redirects are not followed."
    return "" if 200 <= status < 300 else f"The webhook answered {status}."
