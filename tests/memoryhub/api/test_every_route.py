from io import StringIO
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from django.core.management import call_command
from django.test import Client

from dashboard.display import LIBRARY_ROUTE
from layers.core.members import find_invitation, invite
from layers.core.models import ApiKey, AuditEntry, Job, Membership, PolicyVersion, ReviewItem
from layers.core.workspaces import ensure_end_user, ensure_workspace
from layers.procedural.skills import write_skill
from layers.semantic.declared_attributes import declare
from layers.semantic.editing import archive
from layers.semantic.knowledge import Rule, write_knowledge
from layers.semantic.models import Entity
from services.evaluation.models import GoldenSet
from services.recall.feedback import give_feedback
from tests.memoryhub.api.doors import API_DOORS, CONSOLE_DOORS, MEM0_DOORS, METHODS, OWN_ACCOUNT, PUBLIC, addresses
from tests.memoryhub.api.replies import refused
from tests.support.evaluations import evaluate, expect
from tests.support.fixtures import Api
from tests.support.imports import upload
from tests.support.media import attach, picture
from tests.support.members import member
from tests.support.runs import BY_HAND
from tests.support.tables import undone

USER = "zelda-4471"
# No page of another workspace holds any of these.
OURS = [USER, "irthday is on", "go rowing", "Be brief", "Reset a password", "secretive"]
ROLES = ["viewer", "reviewer", "admin", "superuser"]
# How these answer an empty form.
MALFORMED = {"turns/<pk>/feedback/": 404, "golden/<pk>/remove/": 404, "review/": 400, "review/<pk>/": 400}


@pytest.fixture
def workspace(db):
    return ensure_workspace(name="secretive", actor="test")


@pytest.fixture
def owned(workspace, api, tell, ask, run):
    """A row of the workspace for each address, by what comes before its id."""
    episode, _ = tell("My birthday is on 3 May.", "My birthday is on 9 October.", user=USER)
    job, entity, trace = Job.objects.first(), Entity.objects.get(), ask("When is my birthday?", user=USER).trace
    message, conflict = episode.sources.get().message, ReviewItem.objects.get(kind="conflict")
    (lost,) = tell("We went rowing on the lake yesterday.", user=USER)
    question = expect("Where did we go rowing?", lost)
    evaluate(workspace)
    archive(memory=lost, actor="test")
    evaluation = evaluate(workspace)
    owner = member("secretive-owner", {workspace: "admin"}).account
    return {
        "memories": episode,
        "jobs": job,
        "media": attach(workspace, picture(), user=USER),
        "entities": entity,
        "users": episode.end_user,
        "conversations": message.conversation,
        **dict.fromkeys(["messages", "diagnosis/card"], message),
        **dict.fromkeys(["traces", "turns", "playground"], trace),
        **dict.fromkeys(["conflicts", "review"], conflict),
        **dict.fromkeys(["golden-questions", "golden"], question),
        "golden/sets": GoldenSet.objects.create(workspace=workspace, name="secretive"),
        "evaluations": evaluation,
        "evaluations/alerts": evaluation.alert,
        "feedback": give_feedback(trace=trace, memory_id=trace.loaded[0], verdict="helpful", actor="test"),
        "knowledge": write_knowledge(workspace=workspace, content=Rule(action="Be brief."), actor="test"),
        "knowledge/attributes": declare(workspace=workspace, key="plan", many=False, actor="test"),
        "skills": write_skill(workspace=workspace, content=BY_HAND, actor="test"),
        "imports": upload(workspace, user_id=USER),
        "runs": run(user=USER),
        "policy": PolicyVersion.objects.get(),
        "audit": AuditEntry.objects.filter(workspace=workspace).first(),
        "keys": ApiKey.objects.get(),
        "workspaces": workspace,
        "accounts": owner,
        "members": Membership.objects.get(),
        "members/invitations": find_invitation(invite(workspace=workspace, role="viewer", invited_by=owner, actor="x")),
    }


def knock(client, method, url, *body):
    with undone():
        reply = client.generic(method.upper(), url, *body)
        content = b"".join(reply.streaming_content) if reply.streaming else reply.content
    return reply, content.decode(errors="replace")


def filled(route, owned):
    kind = route.partition("/<")[0]
    pk = str(owned[kind].pk) if "<id>" in route or "<pk>" in route else ""
    return route.replace("<id>", pk).replace("<pk>", pk).replace("<key>", "plan").replace("<kind>", "rule")


def names_its_user(method, route):
    return API_DOORS[method, route] == "user" and "<id>" not in route


def call(client, method, route, owned, user=USER):
    """With the little that the route needs to get as far as deciding who may call it."""
    query, body = {}, "{}"
    if user and names_its_user(method, route):
        query, body = ({}, f'{{"user_id": "{user}"}}') if method == "post" else ({"user_id": user}, body)
    query |= {
        ("get", "conversation"): {"conversation_id": "c"},
        ("get", "entities/<id>/path"): {"to": owned["entities"].pk},
        ("delete", "policy/draft"): {"stamp": "old"},
    }.get((method, route), {})
    return knock(client, method, f"/api/v1/{filled(route, owned)}?{urlencode(query)}", body, "application/json")


def api_faults(workspace, other, owned):
    agent, reviewer, outsider = Api(workspace), Api(workspace, "reviewer"), Api(other, "reviewer")
    own, neighbour = Api(workspace, user_id=USER), Api(workspace, user_id="bob")
    nobody, impostor = Client(), Client(headers={"Authorization": "Bearer wrong"})
    let_in = {200, 201, 202, 204, 400, 409}
    for (method, route), least in API_DOORS.items():
        by_id = "<id>" in route
        expected = [
            ("no key", nobody, USER, {401}),
            ("a wrong key", impostor, USER, {401}),
            ("a reviewer", reviewer, USER, let_in | ({404} if route.startswith("policy/draft") else set())),
            ("an agent", agent, USER, {403} if least == "reviewer" else let_in),
            ("the user's key", own, USER, let_in if least == "user" else {403}),
            ("another user's key", neighbour, USER, {404} if least == "user" and by_id else {403}),
            ("another workspace", outsider, USER, {404} if "<" in route and method != "put" else let_in | {404}),
        ]
        if names_its_user(method, route):
            expected.append(("the user's key, naming nobody", own, None, {403}))
        for who, client, user, statuses in expected:
            reply, text = call(client, method, route, owned, user)
            leaks = client in (outsider, neighbour) and any(words in text for words in OURS)
            if reply.status_code not in statuses or leaks:
                yield f"{method} {route}, as {who}: {reply.status_code}{', with our data' * leaks}"
    for who, client, status in [("no key", nobody, 401), ("a user's key", own, 401), ("elsewhere", outsider, 200)]:
        reply, text = knock(client, "get", "/metrics")
        if reply.status_code != status or workspace.name in text:
            yield f"metrics, as {who}: {reply.status_code}"


def console_faults(workspace, other, owned):
    # Each is an admin elsewhere and was last there, which must count for nothing here.
    people = {role: member(role, {workspace: role, other: "admin"}) for role in ROLES[:3]}
    people["superuser"] = member("root", {}, is_superuser=True)
    people |= {"outsider": member("outsider", {other: "admin"}), "nobody's": member("nobody", {})}
    for client in people.values():
        client.get("/console/jobs/", {"workspace": other.pk})
    stranger = Client()
    for route, roles in CONSOLE_DOORS.items():
        bare = f"/console/{filled(route, owned)}"
        named = f"{bare}?workspace={workspace.pk}"
        for method, least in zip(["get", "post"], roles, strict=True):
            status = knock(people[least], method, named)[0].status_code
            if status not in {200, 302, 405} and (method, status) != ("post", MALFORMED.get(route)):
                yield f"{method} {route}, as {least}: {status}"
            if status == 405:
                continue
            if not knock(stranger, method, named)[0].get("Location", "").startswith("/console/login/"):
                yield f"{method} {route}, as a stranger"
            for who, url, statuses in refusals(method, least, bare, named, by_id="<pk>" in route):
                reply, text = knock(people[who], method, url)
                leaks = who not in ROLES and any(words in text for words in OURS)
                if reply.status_code not in statuses or leaks:
                    yield f"{method} {url}, as {who}: {reply.status_code}{', with our data' * leaks}"


def refusals(method, least, bare, named, by_id):
    """Who tries which URL, and what they may get. Without our workspace's name, a list is the outsider's own."""
    yield "nobody's", bare, {403}
    yield "outsider", named, {404}
    if by_id or method == "get":
        yield "outsider", bare, {403} if least == "superuser" else {404} if by_id else {200, 302}
    for role in ROLES[: ROLES.index(least)][-1:]:
        yield role, named, {403}
        if by_id:
            yield role, bare, {403, 404}


def test_every_address_is_listed_with_who_may_use_it():
    found = dict(addresses())
    mem0 = {route: found.pop(route) for route, view in addresses() if ".mem0." in view.__module__}
    assert {(way, route) for route in mem0 for way in METHODS if hasattr(mem0[route].cls, way)} == set(MEM0_DOORS)
    api = {
        (method, route.removeprefix("api/v1/"))
        for route, view in found.items()
        for method in METHODS
        if route.startswith("api/v1/") and hasattr(view.cls, method)
    }
    assert api == set(API_DOORS)
    others = {route for route in found if not route.startswith("api/v1/")} - PUBLIC - OWN_ACCOUNT
    assert others == {"metrics", f"console/{LIBRARY_ROUTE}", *(f"console/{route}" for route in CONSOLE_DOORS)}


@pytest.mark.slow(seconds=30)
def test_every_address_lets_in_those_listed_and_nobody_else(workspace, owned):
    other = ensure_workspace(name="other", actor="test")
    ensure_end_user(workspace=workspace, user_id="bob")
    faults = [*api_faults(workspace, other, owned), *console_faults(workspace, other, owned)]
    assert not faults, "\n".join(faults)


def test_every_route_asks_for_a_bearer_and_names_an_unknown_parameter(client, reviewer):
    for method, route in API_DOORS:
        url = f"/api/v1/{route.replace('<id>', str(uuid4())).replace('<key>', 'plan')}?colour=red"
        assert client.generic(method.upper(), url)["WWW-Authenticate"] == "Bearer", route
        assert refused(reviewer.generic(method.upper(), url)) == "colour", route


def test_an_unknown_route_is_a_404_in_json(api):
    for path in ["recall/", "memories/7", "nothing"]:
        reply = api.send(path)
        assert (reply.status_code, reply.json()["errors"][0]["code"]) == (404, "not_found")


def test_the_schema_is_valid_and_its_page_loads_nothing_from_elsewhere(db, client):
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=StringIO())
    assert len(client.get("/api/schema").json()["paths"]) == len({route for _, route in API_DOORS | MEM0_DOORS})
    assert "//" not in client.get("/api/docs").text
