import hmac
import json
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.utils import timezone

from layers.core.jobs import MOST_FAILURES, Lease, work
from layers.core.models import Job
from layers.semantic import editing
from memoryhub.environment import StartupError, read_environment
from services.evaluation import alerts, runs
from services.evaluation.models import Alert
from tests.support.evaluations import evaluate, expect

SECRET = "a secret of some length"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        if self.server.status is None:
            self.server.released.wait(10)
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver(settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.status, server.released = [], 204, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings.MEMORYHUB_WEBHOOK_URL = f"http://127.0.0.1:{server.server_port}/hook?token=hush"
        settings.MEMORYHUB_WEBHOOK_SECRET = SECRET
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def raise_alert(workspace, tell):
    """Its delivery is left queued."""

    def raise_alert(at=None):
        (key,) = tell("The spare key is under the blue flowerpot.")
        expect("Where is the spare key?", key)
        evaluate(workspace, at=at)
        editing.archive(memory=key, actor="test")
        lease = Lease.claim(runs.queue_evaluation(workspace=workspace, actor="test", at=at).job)
        while lease.job.state == "running":
            runs.step(lease)
        return Alert.objects.get()

    return raise_alert


def deliver(alert):
    Job.objects.filter(alert=alert).update(due_at=timezone.now())
    work(alert.workspace_id, None)
    return Job.objects.get(alert=alert)


def test_an_alert_is_posted_signed_and_without_a_users_words(receiver, raise_alert):
    assert deliver(alert := raise_alert()).state == "done"
    ((path, headers, body),) = receiver.calls
    signed = hmac.new(SECRET.encode(), f"{headers['MemoryHub-Timestamp']}.".encode() + body, "sha256")
    assert (path, headers["MemoryHub-Signature"]) == ("/hook?token=hush", f"sha256={signed.hexdigest()}")
    assert abs(int(headers["MemoryHub-Timestamp"]) - time.time()) < 60
    assert (json.loads(body)["id"], json.loads(body)["drop"]["causes"]) == (str(alert.pk), {"forgotten": 1})
    assert [word for word in (b"flowerpot", b"spare", b'"ada"') if word in body] == []


@pytest.mark.parametrize(("status", "said"), [(500, "answered 500"), (307, "not followed"), (None, "did not answer")])
def test_a_failure_is_told_and_tried_again(receiver, raise_alert, monkeypatch, status, said):
    receiver.status = status
    with monkeypatch.context() as hurried:
        hurried.setattr(alerts, "TIMEOUT_SECONDS", 5 if status else 0.2)
        job = deliver(alert := raise_alert())
    assert job.state == "queued" and said in job.error and "hush" not in job.error
    receiver.status = 200
    assert deliver(alert).state == "done"
    assert [path for path, _, _ in receiver.calls] == ["/hook?token=hush"] * 2


def test_a_delivery_that_gave_up_is_taken_up_again_for_a_day(receiver, raise_alert):
    receiver.status, alert = 503, raise_alert()
    for age, state in ((timedelta(hours=1), "queued"), (timedelta(days=2), "failed")):
        assert [deliver(alert).state for _ in range(MOST_FAILURES)][-1] == "failed"
        Alert.objects.update(created_at=timezone.now() - age)
        alerts.send_unsent()
        assert Job.objects.get(alert=alert).state == state


def test_an_alert_dated_in_the_past_is_not_sent(receiver, raise_alert):
    assert raise_alert(at=timezone.now() - timedelta(weeks=2)).delivery is None


def test_an_alert_raised_without_the_address_is_sent_by_a_hub_that_has_it(receiver, raise_alert, settings):
    address, settings.MEMORYHUB_WEBHOOK_URL = settings.MEMORYHUB_WEBHOOK_URL, ""
    assert (alert := raise_alert()).delivery is None
    settings.MEMORYHUB_WEBHOOK_URL = address
    for _ in range(2):
        alerts.send_unsent()
        assert (deliver(alert).state, len(receiver.calls)) == ("done", 1)


@pytest.mark.parametrize("url", ["hooks.example", "ftp://h.example", "https://a:hush@h.example", "http://h.example:x"])
def test_a_bad_address_or_a_missing_secret_stops_the_start(url):
    with pytest.raises(StartupError, match="MEMORYHUB_WEBHOOK_URL") as refused:
        read_environment({"MEMORYHUB_WEBHOOK_URL": url, "MEMORYHUB_WEBHOOK_SECRET": SECRET})
    assert "hush" not in str(refused.value)
    with pytest.raises(StartupError, match="MEMORYHUB_WEBHOOK_SECRET"):
        read_environment({"MEMORYHUB_WEBHOOK_URL": url})
