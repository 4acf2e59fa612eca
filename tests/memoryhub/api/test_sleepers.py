"""What the nightly sweep has put to sleep is found by every way of asking."""

import pytest

from layers.core.models import Forgotten, Memory, Revision, Usage
from layers.semantic import declared_attributes, editing
from services.recall.pipeline import rehearse, search
from services.recall.request import Ask
from services.recall.traces import inspect
from tests.memoryhub.api.replies import ok
from tests.support.ageing import sweep

BOILER = "The boiler made an odd noise during the storm."
HERON = "A heron was standing in the canal."
ADDRESS = "My address is 12 Elm Street."
QUESTION = "What noise did the boiler make?"


def asleep():
    return set(Forgotten.objects.values_list("memory__text", flat=True))


@pytest.fixture
def slept(tell):
    for conversation, text in enumerate([BOILER, HERON, ADDRESS]):
        tell(text, conversation=str(conversation))
    sweep(400)
    assert asleep() == {BOILER, HERON, ADDRESS}


def results(api, query, **fields):
    return ok(api.send("search", {"user_id": "ada", "query": query, **fields}))["results"]


def test_a_search_wakes_what_it_asks_for_and_not_what_pads_its_list(api, slept):
    found = results(api, QUESTION, limit=50)
    assert found[0]["text"] == BOILER and len(found) == 3
    assert {one["state"] for one in found} == {"active"}
    assert asleep() == {HERON, ADDRESS} and not Usage.objects.exists()
    assert found[0]["version"] == Memory.objects.get(text=BOILER).version


def test_a_card_and_its_episode_wake_together_and_are_one_result(api, slept):
    assert [one["text"] for one in results(api, "What is my address?")].count(ADDRESS) == 1
    assert asleep() == {BOILER, HERON}


@pytest.mark.parametrize("route", ["recall", "context"])
def test_a_prompt_wakes_it(api, slept, route):
    (memory,) = ok(api.send(route, {"user_id": "ada", "query": QUESTION}))["memories"]
    assert (memory["text"], memory["state"], asleep()) == (BOILER, "active", {HERON, ADDRESS})


def test_a_rehearsal_gets_what_an_agent_would_and_changes_nothing(workspace, ask, slept):
    asked, revisions = Ask(workspace=workspace, user_id="ada", query=QUESTION), Revision.objects.count()
    best, rehearsed = search(asked, limit=1, wakes=False)[0].record, rehearse(asked)
    assert (best.text, best.state) == (BOILER, "active")
    assert Revision.objects.count() == revisions and BOILER in asleep()
    assert inspect(rehearsed.trace).exact and BOILER in rehearsed.context
    assert rehearsed.context == ask(QUESTION).context


def test_looking_through_the_archive_wakes_nothing(api, slept):
    assert results(api, QUESTION, include_archived=True)[0]["state"] == "archived" and BOILER in asleep()


def test_what_a_person_archived_stays_out(api, slept):
    for memory in Memory.objects.filter(text__in=[BOILER, ADDRESS]):
        editing.archive(memory=memory, actor="rita")
    assert [one["text"] for one in results(api, QUESTION)] == [HERON]
    assert [one["text"] for one in ok(api.read("memories", user_id="ada"))["results"]] == [HERON]
    assert ADDRESS not in str(ok(api.read("profile", user_id="ada")))


def test_lists_and_the_profile_show_it_and_let_it_sleep(api, slept):
    for state in ({}, {"state": "active"}):
        listed = ok(api.read("memories", user_id="ada", **state))["results"]
        assert {(one["text"], one["state"]) for one in listed} == {(text, "active") for text in asleep()}
    profile = str(ok(api.read("profile", user_id="ada")))
    assert ADDRESS in profile and "archived" not in profile and len(asleep()) == 3


def test_an_attribute_wakes_when_it_is_read_and_can_be_removed_while_it_sleeps(api, workspace, slept):
    declared_attributes.declare(workspace=workspace, key="address", many=False, actor="test")
    (value,) = ok(api.read("attributes/address/values", user_id="ada"))["values"]
    assert (value["text"], Memory.objects.get(pk=value["id"]).state) == (ADDRESS, "active")
    sweep(400)
    assert ok(api.delete("/api/v1/attributes/address/values?user_id=ada"))["values"] == []
    assert Memory.objects.get(pk=value["id"]).state == "superseded"
