from datetime import UTC, datetime

import pytest
from django.utils import timezone

from dashboard.display import url_of
from layers.core.api_keys import create_key
from layers.core.audit import SESSIONS
from layers.core.models import ApiKey
from layers.core.workspaces import ensure_end_user, set_time_zone
from layers.procedural.skills import write_skill
from services.recall.feedback import give_feedback
from tests.dashboard.pages import SCOPED, listed, read
from tests.support.evaluations import evaluate, expect
from tests.support.imports import upload
from tests.support.runs import BY_HAND


@pytest.fixture
def both_in_use(workspace, other, tell, ask, run):
    for each in (workspace, other):
        tell("I am allergic to peanuts.", workspace=each)
        trace = ask("What am I allergic to?", workspace=each).trace
        give_feedback(trace=trace, memory_id=trace.loaded[0], verdict="helpful", actor="test")
        run(workspace=each, user="ada")
        write_skill(workspace=each, content=BY_HAND, actor="test")
        expect("What must I avoid?", each.memory_set.filter(layer="semantic").first())
        evaluate(each)
        upload(each)
        create_key(workspace=each, role="agent", actor="test")


def test_every_list_shows_the_chosen_workspace_alone(staff, workspace, other, both_in_use):
    for slug, model in SCOPED.items():
        # A login is in the audit of each of the account's workspaces.
        logins = set(model.objects.filter(SESSIONS)) if slug == "audit" else set()
        ours, theirs = (set(listed(staff, slug, workspace=each.pk)) - logins for each in (workspace, other))
        assert ours and theirs and not ours & theirs, slug
        assert ours | theirs | logins == set(model.objects.all()), slug


def test_a_link_to_another_workspaces_row_switches_to_it(staff, workspace, other, both_in_use):
    for slug in SCOPED:
        theirs = listed(staff, slug, workspace=other.pk)
        listed(staff, slug, workspace=workspace.pk)
        assert staff.get(url_of(theirs[0])).context["workspace"] == other
        assert listed(staff, slug) == theirs


def test_search_and_suggestions_stay_in_the_workspace(staff, workspace, other, tell):
    tell("I keep bees.")
    (theirs,) = tell("My locker code is on the fridge.", user="bob", workspace=other)
    assert listed(staff, "memories", workspace=workspace.pk, q="locker") == []
    assert listed(staff, "memories", q=theirs.pk) == []
    assert listed(staff, "memories", user="bob") == []
    assert staff.get("/console/users/suggest/").json() == {"ids": ["ada"]}


def test_the_first_login_opens_a_workspace_that_has_something_in_it(staff, workspace, other):
    ensure_end_user(workspace=other, user_id="ada")
    assert staff.get("/console/turns/").context["workspace"] == other


def test_a_form_writes_to_the_workspace_that_it_showed(staff, workspace, other):
    action = f"/console/keys/new/?workspace={workspace.pk}"
    assert f'action="{action}"' in staff.get("/console/keys/new/").text
    staff.get("/console/turns/", {"workspace": other.pk})  # in another tab
    staff.post(action, {"role": "agent"})
    assert ApiKey.objects.get().workspace == workspace


@pytest.mark.parametrize("named", ["0", "demo", "9" * 30])
def test_an_unknown_workspace_is_not_quietly_replaced(staff, workspace, named):
    assert staff.get("/console/turns/", {"workspace": named}).status_code == 404


def test_times_and_days_are_the_workspaces(staff, workspace, other, tell):
    set_time_zone(workspace=other, time_zone="Asia/Shanghai", actor="test")
    (memory,) = tell({"text": "I keep bees.", "at": datetime(2025, 3, 1, 20, tzinfo=UTC)}, workspace=other)
    staff.get("/console/turns/", {"workspace": workspace.pk})
    assert "Said at 2025-03-02 04:00" in read(staff, url_of(memory))
    assert listed(staff, "memories", since="2025-03-02", until="2025-03-02", layer="episodic") == [memory]
    assert listed(staff, "memories", until="2025-03-01") == []
    assert timezone.get_current_timezone_name() == "UTC"
