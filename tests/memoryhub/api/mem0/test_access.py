from django.test import Client

from layers.core.models import AuditEntry, Job
from layers.core.workspaces import ensure_workspace
from layers.semantic.knowledge import write_knowledge
from tests.memoryhub.api.doors import MEM0_DOORS
from tests.memoryhub.api.mem0.caller import Caller
from tests.support.tables import undone

ADA, TEA = {"user_id": "ada"}, "I love green tea."


def requests_about(memory_id):
    """The body and the query of each door that needs either."""
    listed = {"memory_id": memory_id}
    return {
        ("post", "v3/memories/add/"): ({"messages": [{"role": "user", "content": "Hi"}], "filters": ADA}, {}),
        ("post", "v3/memories/"): ({"filters": ADA}, {}),
        ("post", "v3/memories/search/"): ({"query": "tea", "filters": {"AND": [ADA]}}, {}),
        ("delete", "v1/memories/"): (None, {"filters": ADA}),
        ("put", "v1/memories/<id>/"): ({"metadata": {}}, {}),
        ("put", "v1/batch/"): ({"memories": [listed | {"metadata": {}}]}, {}),
        ("delete", "v1/batch/"): ({"memories": [listed]}, {}),
        ("post", "v1/feedback/"): (listed, {}),
    }


def test_every_route_lets_in_those_listed_and_nobody_else(mem0, workspace):
    (tea,) = mem0.add(TEA, **ADA)
    own, neighbour = Caller(workspace, user_id="ada"), Caller(workspace, user_id="bob")
    outsider, job = Caller(ensure_workspace(name="other", actor="test"), "reviewer"), Job.objects.get()
    for (method, route), about in MEM0_DOORS.items():
        path = "/" + route.replace("<id>", str(job.pk if "event" in route else tea["id"]))
        path = path.replace("<type>/<path:name>", "user/ada")
        body, query = requests_about(tea["id"]).get((method, route), (None, {}))
        assert Client().generic(method.upper(), path)["WWW-Authenticate"] == "Token"
        statuses = []
        for caller in (mem0, own, neighbour, outsider):
            with undone():
                reply = caller.send(method.upper(), path, body, **query)
            statuses.append(reply.status_code)
            assert caller in (mem0, own) or TEA not in reply.text
        expected = {"nobody": [200] * 4, "user": [200, 200, 403, 200], "row": [200, 200, 404, 404]}
        assert statuses == expected.get(about, [200, 403, 403, 200]), (method, route)


def test_a_bound_key_cannot_widen_its_filters(mem0, workspace):
    mem0.add(TEA, **ADA, agent_id="bot", infer=False)
    bob = Caller(workspace, user_id="bob")
    for filters in [{"user_id": "*"}, {"agent_id": "bot"}, {"OR": [{"user_id": "bob"}, ADA]}]:
        assert bob.send("POST", "/v3/memories/", {"filters": filters}).status_code == 403
    assert bob.call("POST", "/v3/memories/", {"user_id": "bob", "filters": ADA})["results"] == []
    assert bob.refusal("DELETE", "/v1/memories/", user_id="bob", filters=ADA)
    assert bob.send("DELETE", "/v2/entities/agent/bot/").status_code == 403


def test_the_workspace_s_memories_are_read_by_agents_and_deleted_by_reviewers(mem0, workspace):
    card = write_knowledge(workspace=workspace, content="Refunds take five days.", agent_id="bot", actor="test")
    assert [one["id"] for one in mem0.search("refunds", {"agent_id": "bot"})] == [str(card.pk)]
    assert mem0.send("DELETE", f"/v1/memories/{card.pk}/").status_code == 403
    assert mem0.send("DELETE", "/v1/memories/", agent_id="bot").status_code == 403
    Caller(workspace, "reviewer").call("DELETE", "/v1/memories/", agent_id="bot")
    assert mem0.texts(agent_id="bot") == []


def test_agents_that_the_policy_keeps_apart_stay_apart(mem0, agents_apart):
    mem0.add(TEA, **ADA, agent_id="cook", infer=False)
    assert (mem0.texts(**ADA), mem0.search("tea", ADA)) == ([], [])
    assert len(mem0.search("tea", {**ADA, "agent_id": "cook"})) == 1


def test_reads_are_audited_and_requests_are_limited(mem0, settings):
    settings.MEMORYHUB_RATE_LIMIT = 2
    mem0.texts(**ADA)
    mem0.search("tea", ADA)
    reads = AuditEntry.objects.filter(details__has_key="route")
    assert {entry.details["route"] for entry in reads} == {"POST /v3/memories/", "POST /v3/memories/search/"}
    assert mem0.send("GET", "/v1/ping/").status_code == 429
