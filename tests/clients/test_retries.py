"""What the client sends again, and what it says when it gives up."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from uuid import uuid4

import httpx
import pytest

from memoryhub_client import Client, HubError, JobFailed, Refused, Unavailable, plans

ID = str(uuid4())
SAID = [{"role": "user", "content": "I keep bees."}]


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    monkeypatch.setattr(plans, "sleep", (taken := []).append)
    return taken


def scripted(*outcomes):
    sent = []

    def answer(request):
        sent.append(request)
        outcome = outcomes[len(sent) - 1] if len(sent) <= len(outcomes) else httpx.Response(200, json={})
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return Client("http://hub.test", "mh_key", transport=httpx.MockTransport(answer)), sent


def refusal(status, code, **headers):
    return httpx.Response(status, json={"errors": [{"code": code, "detail": "No.", "attr": None}]}, headers=headers)


def test_messages_and_runs_are_sent_again_with_the_same_ids():
    hub, sent = scripted(httpx.ReadTimeout(""), httpx.Response(200, json={}), httpx.Response(502))
    hub.add_messages(SAID, user_id="ada", conversation_id="c")
    hub.report_run("Refund it.", user_id="ada", outcome="success", steps=[])
    bodies = [json.loads(request.content) for request in sent]
    assert bodies[0] == bodies[1] and bodies[0]["messages"][0]["id"]
    assert bodies[2] == bodies[3] and bodies[2]["id"]
    assert "id" not in SAID[0]


@pytest.mark.parametrize("loss", [httpx.ReadTimeout(""), httpx.RemoteProtocolError(""), httpx.Response(503)])
def test_a_write_that_may_have_arrived_is_not_repeated(loss):
    hub, sent = scripted(loss)
    with pytest.raises(Unavailable, match=r"hub\.test"):
        hub.add_memory("I keep bees.", user_id="ada")
    assert len(sent) == 1


@pytest.mark.parametrize("failure", [httpx.ConnectError(""), refusal(429, "throttled"), refusal(503, "unavailable")])
def test_a_write_that_did_nothing_is_tried_three_times(failure, pauses):
    hub, sent = scripted(*[failure] * 4)
    with pytest.raises(Unavailable):
        hub.add_memory("I keep bees.", user_id="ada")
    assert (len(sent), len(pauses)) == (3, 2)


def test_retry_after_is_waited_for_unless_it_is_long(pauses):
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    hub, sent = scripted(*(refusal(429, "throttled", **{"Retry-After": wait}) for wait in ("7", later)))
    with pytest.raises(Unavailable) as raised:
        hub.memory(ID)
    assert (pauses, len(sent), raised.value.code) == ([7], 2, "throttled")


def test_another_servers_answers_are_named_as_such():
    hub, _ = scripted(httpx.Response(200, text="<html>"), httpx.Response(301, headers={"Location": "https://hub.test"}))
    with pytest.raises(HubError, match="not JSON"):
        hub.memory(ID)
    with pytest.raises(Refused, match=r"301 Moved Permanently to https://hub\.test"):
        hub.memory(ID)


def test_pages_are_asked_of_the_hub_whatever_host_the_link_names():
    pages = [{"results": [1], "next": "http://elsewhere.test/?cursor=a%3Ab"}, {"results": [2], "next": None}]
    hub, sent = scripted(*(httpx.Response(200, json=page) for page in pages))
    assert hub.memories(user_id="ada") == [1, 2]
    assert (sent[1].url.host, sent[1].url.params["cursor"], sent[1].url.params["user_id"]) == ("hub.test", "a:b", "ada")


def test_waiting_ends_with_the_jobs_failure_or_at_its_time_limit():
    jobs = [{"state": state, "error": "No disk."} for state in ("queued", "failed", "running")]
    hub, _ = scripted(*(httpx.Response(200, json=job) for job in jobs))
    with pytest.raises(JobFailed, match="No disk"):
        hub.wait(ID)
    with pytest.raises(Unavailable, match="still running"):
        hub.wait(ID, timeout=0)


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (lambda: Client("hub.test:8000", "mh_key"), "must look like"),
        (lambda: Client("http://hub.test"), "MEMORYHUB_KEY"),
        (lambda: Client("http://hub.test", "mh_a\nb"), "Copy it again"),
        (lambda: scripted()[0].delete_memory("../erasures"), "UUIDs"),
        (lambda: scripted()[0].add_messages("Hello", user_id="ada", conversation_id="c"), "is a list"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(mistake, told):
    with pytest.raises((ValueError, TypeError), match=told):
        mistake()


@pytest.mark.slow
def test_importing_the_client_loads_no_extra_and_none_of_the_server():
    code = "import sys, memoryhub_client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"django", "torch", "openai", "pydantic", "mcp", "langgraph"} & set(loaded)
