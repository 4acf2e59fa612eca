"""mem0 has no notion of forgetting, so what the sweep has put to sleep is a memory like any other."""

import pytest

from layers.core.models import Forgotten, Memory, Trace
from layers.semantic.editing import archive
from services.recall.traces import inspect
from tests.support.ageing import sweep
from tests.support.tables import tables_holding

ADA = {"user_id": "ada"}
PLAN, ROWING = "We decided to repaint the shed.", "We went rowing on the lake yesterday."


@pytest.fixture
def paths(mem0):
    added = [one for text in (PLAN, ROWING) for one in mem0.add(text, **ADA, agent_id="bot")]
    sweep(after_days=400)
    assert asleep() == {PLAN, ROWING}
    assert Forgotten.objects.filter(memory__card__isnull=False).exists()
    return {one["memory"]: f"/v1/memories/{one['id']}/" for one in added}


def asleep():
    return set(Forgotten.objects.exclude(memory__supports__isnull=False).values_list("memory__text", flat=True))


def test_a_search_finds_and_wakes_what_it_gives(mem0, paths):
    (found,) = mem0.search("rowing on the lake", ADA, top_k=1)
    assert (found["memory"], found["state"], asleep()) == (ROWING, "active", {PLAN})
    assert (turn := inspect(Trace.objects.get())).exact
    assert "archived" not in turn.context
    assert [change["event"] for change in mem0.call("GET", f"{paths[ROWING]}history/")] == ["ADD"]


def test_a_list_counts_them_all_and_wakes_its_page(mem0, paths):
    page = mem0.call("POST", "/v3/memories/", {"filters": ADA}, page_size=1)
    assert (page["count"], [(one["memory"], one["state"]) for one in page["results"]]) == (2, [(PLAN, "active")])
    assert asleep() == {ROWING}
    assert mem0.texts(**ADA) == [PLAN, ROWING]


def test_get_and_update_wake_one(mem0, paths):
    assert mem0.call("GET", paths[ROWING])["state"] == "active"
    assert mem0.call("PUT", paths[PLAN], {"text": "We decided to build a shed."})["state"] == "active"
    assert asleep() == set()
    assert mem0.texts(**ADA) == ["We decided to build a shed.", ROWING]


def test_deletions_reach_them(mem0, paths):
    assert tables_holding("lake")
    mem0.call("DELETE", paths[ROWING])
    assert tables_holding("lake") == []
    mem0.call("DELETE", "/v1/memories/", user_id="*", agent_id="bot")
    assert not Memory.objects.exists()


def test_what_a_person_archived_stays_hidden(mem0, paths):
    for memory in Memory.objects.filter(pk__in=[path.split("/")[-2] for path in paths.values()]):
        archive(memory=memory, actor="rita")
    assert mem0.texts(**ADA) == mem0.search("the shed and the lake", ADA, threshold=0) == []
