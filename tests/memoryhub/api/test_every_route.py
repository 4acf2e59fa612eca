from io import StringIO
from uuid import uuid4

import pytest
from django.core.management import call_command

from layers.core.models import Job, ReviewItem
from layers.core.workspaces import ensure_workspace
from layers.evaluation.runs import queue_evaluation
from layers.procedural.skills import write_skill
from layers.semantic.declared import declare
from layers.semantic.knowhow import Rule
from layers.semantic.knowledge import write_knowledge
from layers.semantic.models import Entity
from memoryhub.api import urls
from tests.memoryhub.api.replies import refused
from tests.support.evaluations import expect
from tests.support.fixtures import Api
from tests.support.runs import BY_HAND

ROUTES = [
    (method, str(route.pattern).removeprefix("v1/"))
    for route in urls.urlpatterns
    if str(route.pattern).startswith("v1/")
    for method in ("get", "post", "put", "patch", "delete")
    if hasattr(route.callback.cls, method)
]
REVIEWERS_ONLY = {
    ("post", "conflicts/<uuid:id>/resolve"),
    ("put", "attributes/<str:key>"),
    ("delete", "attributes/<str:key>"),
    ("post", "why-not"),
    ("post", "knowledge"),
    ("patch", "knowledge/<uuid:id>"),
    *((method, "policy/draft") for method in ("get", "patch", "delete")),
    ("post", "policy/publish"),
    ("post", "policy/rollback"),
    *(route for route in ROUTES if route[1].startswith(("golden-questions", "evaluations"))),
    ("post", "skills"),
    ("post", "skills/import"),
    ("patch", "skills/<uuid:id>"),
    *(("post", f"skills/<uuid:id>/{move}") for move in ("approve", "reject", "promote", "rollback", "reopen")),
}


@pytest.fixture
def call(workspace, tell, ask):
    """Call a route, with no body, on something that the workspace owns."""
    episode, _ = tell("My birthday is on 3 May.", "My birthday is on 9 October.")
    declare(workspace=workspace, key="plan", many=False, actor="test")
    owned = {
        "memories": episode,
        "traces": ask("birthday").trace,
        "jobs": Job.objects.first(),
        "conflicts": ReviewItem.objects.get(kind="conflict"),
        "entities": Entity.objects.get(),
        "knowledge": write_knowledge(workspace=workspace, content=Rule(action="Be brief."), actor="test"),
        "golden-questions": expect("When is my birthday?", episode),
        "evaluations": queue_evaluation(workspace=workspace, actor="test"),
        "skills": write_skill(workspace=workspace, content=BY_HAND, actor="test"),
    }

    def call(client, method, path):
        pk = str(owned[path.split("/")[0]].pk) if "<uuid:id>" in path else ""
        needed = {"path": f"?to={pk}", "values": "?user_id=ada" * (method != "post")}.get(path.split("/")[-1], "")
        needed += "?stamp=old" * ((method, path) == ("delete", "policy/draft"))
        path = path.replace("<uuid:id>", pk).replace("<str:key>", "plan") + needed
        return client.generic(method.upper(), f"/api/v1/{path}", "{}", "application/json").status_code

    return call


@pytest.mark.parametrize(("method", "path"), ROUTES)
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_no_route_answers_without_a_key(db, client, method, path, headers):
    path = path.replace("<uuid:id>", str(uuid4())).replace("<str:key>", "plan")
    reply = getattr(client, method)(f"/api/v1/{path}", headers=headers)
    assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer")


def test_an_id_or_key_of_another_workspace_is_not_found(api, call):
    stranger = Api(ensure_workspace(name="other", actor="test"), role="reviewer")
    by_id = [(method, path) for method, path in ROUTES if "<" in path and method != "put"]
    assert [route for route in by_id if call(stranger, *route) != 404] == []
    assert [route for route in by_id if call(api, *route) not in (200, 400, 403)] == []


def test_an_agent_is_refused_the_routes_of_reviewers_and_no_others(api, reviewer, call):
    assert {route for route in ROUTES if call(api, *route) == 403} == REVIEWERS_ONLY
    assert [route for route in ROUTES if call(reviewer, *route) == 403] == []


def test_every_route_names_an_unknown_parameter(reviewer):
    for method, path in ROUTES:
        path = path.replace("<uuid:id>", str(uuid4())).replace("<str:key>", "plan")
        assert refused(reviewer.generic(method.upper(), f"/api/v1/{path}?colour=red")) == "colour", path


@pytest.mark.parametrize("path", ["recall/", "memories/7", "nothing"])
def test_an_unknown_route_is_a_404_in_json(api, path):
    reply = api.send(path)
    assert (reply.status_code, reply.json()["errors"][0]["code"]) == (404, "not_found")


def test_the_schema_is_valid_and_its_page_loads_nothing_from_elsewhere(db, client):
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=StringIO())
    assert len(client.get("/api/schema").json()["paths"]) == len({path for _, path in ROUTES})
    assert "//" not in client.get("/api/docs").text
