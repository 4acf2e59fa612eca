"""What fuzzing the API found."""

import pytest
from django.core.wsgi import get_wsgi_application
from django.test import RequestFactory

from layers.core.models import Memory
from layers.semantic import knowledge
from memoryhub.security.requests import with_readable_charset
from tests.memoryhub.api.mem0.caller import Caller
from tests.memoryhub.api.replies import refused

HALF_AN_EMOJI = "\ud83d"


def test_a_refusal_can_quote_half_an_emoji(api, workspace):
    assert refused(api.send("search", {"user_id": "ada", "query": "tea", "layers": [HALF_AN_EMOJI]})) == "layers.0"
    body = {"memory_id": "1", "feedback": HALF_AN_EMOJI}
    assert "\ufffd" in Caller(workspace).refusal("POST", "/v1/feedback/", body)


def test_a_route_without_parameters_says_so(api):
    assert api.read("knowledge", colour="red").json()["errors"][0]["detail"].endswith("This request takes none.")


def test_changing_a_memory_that_is_deleted_meanwhile_is_a_404(api, tell, monkeypatch):
    (memory,) = tell("We went rowing on the lake.")
    monkeypatch.setattr(knowledge, "lock_owner", lambda *owner: Memory.objects.filter(pk=memory.pk).delete())
    assert api.send(f"memories/{memory.pk}", {"metadata": {"a": 1}}, "patch").status_code == 404


@pytest.mark.parametrize(
    ("charset", "status"), [("hex", "415"), ("undefined", "415"), ("punycode", "415"), ("UTF-8", "404"), ("odd", "404")]
)
def test_a_charset_that_is_not_for_text_is_refused(charset, status, db, monkeypatch):
    monkeypatch.setattr("django.core.signals.request_started.send", lambda **_: None)  # it would close the connection
    environ = RequestFactory().get("/api/nowhere?a=b").environ | {"CONTENT_TYPE": f"text/plain; charset={charset}"}
    answers = []
    with_readable_charset(get_wsgi_application())(environ, lambda status, headers: answers.append(status[:3]))
    assert answers == [status]
