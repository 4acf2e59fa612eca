from uuid import uuid4

import pytest

from tests.memoryhub.api.replies import ok, refused, texts

OSLO, ROME = "I live in Oslo.", "I live in Rome."


@pytest.fixture
def conflict(api, write):
    write(OSLO, agent_id="travel")
    write(ROME, agent_id="travel")
    (conflict,) = ok(api.read("conflicts", user_id="ada", agent_id="travel"))["results"]
    return conflict


@pytest.fixture
def resolve(reviewer, conflict):
    def resolve(*kept, **fields):
        keep = [memory["id"] for memory in conflict["memories"] if memory["text"] in kept]
        return reviewer.send(f"conflicts/{conflict['id']}/resolve", {"keep": keep, **fields})

    return resolve


def test_a_conflict_is_listed_with_both_sides_the_older_first(api, conflict):
    assert [(one["text"], one["state"]) for one in conflict["memories"]] == [(OSLO, "disputed"), (ROME, "disputed")]
    assert ok(api.read("conflicts"))["results"] == ok(api.read("profile", user_id="ada"))["conflicts"] == [conflict]
    assert ok(api.read("conflicts", user_id="bo"))["results"] == []


@pytest.mark.parametrize("kept", [[OSLO], [ROME], [ROME, OSLO], []])
def test_what_a_reviewer_keeps_is_what_stays_current(api, resolve, cards, kept):
    assert ok(resolve(*kept, reason="asked her"))["state"] == "decided"
    assert [(card["text"], card["state"]) for card in cards()] == [(text, "active") for text in kept]
    assert ok(api.read("conflicts"))["results"] == []


def test_a_second_decision_is_a_409(resolve, cards):
    ok(resolve(OSLO))
    assert (resolve(ROME).status_code, texts(cards())) == (409, [OSLO])


def test_a_many_valued_attribute_is_not_asked_about_again(api, resolve, write):
    assert refused(resolve(OSLO, many_valued=True)) == "many_valued"
    ok(resolve(OSLO, ROME, many_valued=True))
    assert write("I live in Lima.")["state"] == "active"
    assert len(ok(api.read("attributes/home/values", user_id="ada"))["values"]) == 3


@pytest.mark.parametrize("keep", [None, "old", [str(uuid4())]])
def test_keep_must_name_the_conflicts_own_memories(resolve, keep):
    assert refused(resolve(keep=keep)) == "keep"


def test_agents_kept_apart_see_only_their_own_conflicts_and_a_reviewer_all(agents_apart, api, reviewer, conflict):
    assert ok(api.read("conflicts"))["results"] == ok(api.read("conflicts", agent_id="chef"))["results"] == []
    assert ok(reviewer.read("conflicts"))["results"] == [conflict]
