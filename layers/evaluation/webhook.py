"""Telling the operator's webhook of an alert. It is a job, so a failure is retried, and shows among the jobs."""

import hashlib
import hmac
import json
import time
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.utils import timezone, translation

from layers.core.jobs.lease import Lease
from layers.core.jobs.queue import enqueue, retry
from layers.evaluation.models import Alert
from layers.evaluation.notices import notice_of

TASK = "send_alert"
TIMEOUT_SECONDS = 5
# After this long an alert is no longer news.
WORTH_SENDING = timedelta(days=1)


def queue_delivery(alert: Alert) -> None:
    if settings.MEMORYHUB_WEBHOOK_URL and alert.created_at >= timezone.now() - WORTH_SENDING:
        alert.delivery = enqueue(workspace_id=alert.workspace_id, subject=None, task=TASK)
        alert.save(update_fields=["delivery"])


@transaction.atomic
def send_unsent() -> None:
    """An outage may outlast a job's own tries, and a command that raised an alert may not have known the address."""
    news = Alert.objects.filter(created_at__gte=timezone.now() - WORTH_SENDING, acknowledged_at=None, recovered_at=None)
    for alert in news.select_for_update(no_key=True):
        if alert.delivery:
            retry(job=alert.delivery, actor="schedule")
        else:
            queue_delivery(alert)


def step(lease: Lease) -> None:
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
    """What went wrong, if anything. It never names the address, which may itself be a secret."""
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
