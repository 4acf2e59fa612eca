from io import StringIO
from uuid import uuid4

import pytest
from django.core.management import call_command

from layers.core.models import Job
from layers.core.workspaces import ensure_workspace
from memoryhub.api import urls
from tests.support.fixtures import Api

ROUTES = [
    (method, str(route.pattern).removeprefix("v1/"))
    for route in urls.urlpatterns
    if str(route.pattern).startswith("v1/")
    for method in ("get", "post", "put", "patch", "delete")
    if hasattr(route.callback.cls, method)
]


@pytest.mark.parametrize(("method", "path"), ROUTES)
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_no_route_answers_without_a_key(db, client, method, path, headers):
    reply = getattr(client, method)(f"/api/v1/{path.replace('<uuid:id>', str(uuid4()))}", headers=headers)
    assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(("method", "path"), [route for route in ROUTES if "<uuid:id>" in route[1]])
def test_an_id_of_another_workspace_is_not_found(api, tell, ask, method, path):
    owned = {"memories": tell("The oak was planted.")[0], "traces": ask("oak").trace, "jobs": Job.objects.get()}
    path = path.replace("<uuid:id>", str(owned[path.split("/")[0]].pk))
    stranger = Api(ensure_workspace(name="other", actor="test"), role="reviewer")
    assert stranger.send(path, method=method).status_code == 404
    assert api.send(path, method=method).status_code != 404


@pytest.mark.parametrize("path", ["recall/", "memories/7", "nothing"])
def test_an_unknown_route_is_a_404_in_json(api, path):
    reply = api.send(path)
    assert (reply.status_code, reply.json()["errors"][0]["code"]) == (404, "not_found")


def test_the_schema_is_valid_and_its_page_loads_nothing_from_elsewhere(db, client):
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=StringIO())
    assert len(client.get("/api/schema").json()["paths"]) == len({path for _, path in ROUTES})
    assert "//" not in client.get("/api/docs").text
