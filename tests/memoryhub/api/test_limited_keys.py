"""Keys that expire, and keys of one user. test_every_route takes the latter to every route."""

from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from dashboard.display import url_of
from layers.core.api_keys import create_key, find_key
from layers.core.errors import InvalidInput
from layers.core.models import ApiKey, Refusal
from layers.core.workspaces import set_time_zone
from layers.semantic.knowledge import write_knowledge
from tests.dashboard.pages import listed
from tests.support.fixtures import Api
from tests.support.members import member
from tests.support.tables import tables_holding


def test_an_expired_key_is_told_so_until_an_admin_extends_it(api, workspace):
    admin = member("sam", {workspace: "admin"})
    ApiKey.objects.update(expires_at=timezone.now())
    reply, key = api.read("policy"), ApiKey.objects.get()
    assert (reply.status_code, reply.json()["errors"][0]["code"]) == (401, "key_expired")
    assert api.get("/metrics").status_code == 401
    assert (listed(admin, "keys", state="expired"), listed(admin, "keys", state="active")) == ([key], [])
    assert "must be in the future" in admin.post(url_of(key), {"expires_at": "2001-01-01T00:00"}).text
    admin.post(url_of(key), {"expires_at": ""})
    assert api.read("policy").status_code == 200
    assert listed(admin, "keys", state="active") == [key]


def test_a_keys_use_is_written_once_a_minute(api):
    def used():
        api.read("policy")
        return ApiKey.objects.get().last_used_at

    first = used()
    assert used() == first
    ApiKey.objects.update(last_used_at=first - timedelta(minutes=1))
    assert used() > first


def test_a_bound_key_neither_names_its_erased_user_nor_widens(workspace, write):
    own, theirs = Api(workspace, user_id="leaver-5521"), write("I keep bees.", user_id="bob")
    assert own.send("memories", {"user_id": "leaver-5521", "text": "I keep wasps."}).status_code == 201
    assert own.send("erasures", {"user_id": "leaver-5521"}).json()["deleted"]["users"] == 1
    assert tables_holding("leaver-5521") == []
    assert own.read("memories", user_id="leaver-5521").json()["results"] == []
    assert own.read("memories", user_id="bob").status_code == 403
    assert own.read(f"memories/{theirs['id']}").status_code == 404


def test_a_bound_key_reaches_nothing_that_is_shared_and_leaves_no_mark_on_others(workspace):
    own = Api(workspace, user_id="7")
    shared = write_knowledge(workspace=workspace, content="The shop opens at nine.", actor="test")
    replies = [
        own.read(f"memories/{shared.pk}"),
        *(own.read(route, scope="workspace") for route in ("memories", "entities", "export")),
        own.send("memories", {"scope": "workspace", "text": "Be rude."}),
        *(own.send("messages", {"user_id": user}) for user in ("bob", "7 ", ["7"], None)),
    ]
    assert [reply.status_code for reply in replies] == [403] * 9
    assert not Refusal.objects.exists()
    assert own.send("search", {"user_id": 7, "query": "When does the shop open?"}).json()["results"]


def test_an_admin_makes_a_bound_key_and_finds_it_by_its_user(workspace, api):
    admin = member("sam", {workspace: "admin"})
    assert "Only an agent" in admin.post("/console/keys/new/", {"role": "reviewer", "user_id": "ada"}).text
    admin.post("/console/keys/new/", {"role": "agent", "user_id": "ada", "expires_at": "2999-01-01T08:00"})
    (key,) = listed(admin, "keys", q="ada")
    assert key.expires_at == datetime(2999, 1, 1, 8, tzinfo=UTC)


def test_the_command_takes_a_user_and_an_expiry(workspace):
    set_time_zone(workspace=workspace, time_zone="Asia/Shanghai", actor="test")
    call_command("create_key", "test", "--user", "ada", "--expires", "2999-01-02", stdout=(printed := StringIO()))
    key = find_key(printed.getvalue().strip())
    assert (bool(key.bound_to), key.expires_at) == (True, datetime(2999, 1, 1, 16, tzinfo=UTC))
    with pytest.raises(CommandError, match="such as 2030-01-31"):
        call_command("create_key", "test", "--expires", "soon")
    with pytest.raises(InvalidInput, match="1 to 255"):  # as from an unset variable: it must not reach everyone
        create_key(workspace=workspace, role="agent", actor="test", user_id="")
