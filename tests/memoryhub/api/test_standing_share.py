"""What always loads has a bounded share of the budget, and what it leaves out is told."""

import pytest

from dashboard.turns.page import turn_context
from layers.core.models import Trace
from layers.semantic.knowledge import Rule, write_knowledge
from services.recall.traces import candidates_of
from tests.memoryhub.api.replies import ok
from tests.support.policies import set_policy

ANSWER = "My brother repairs church organs in a workshop near Ghent, and tunes pianos at the weekend."
QUESTION = "What does my brother repair?"
RECIPES = "Always give recipes in grams."


@pytest.fixture
def orders(workspace, write):
    def orders(count):
        texts = (f"Always file ticket {1000 + 7 * number} under shelf {number}." for number in range(count))
        return [
            str(write_knowledge(workspace=workspace, content=one, kind="instruction", actor="test").pk) for one in texts
        ]

    return orders


@pytest.fixture
def recall(api):
    return lambda query, route="recall", **fields: ok(api.send(route, {"user_id": "ada", "query": query, **fields}))


def texts(reply):
    return [memory["text"] for memory in reply["memories"]]


def test_the_answer_loads_and_every_order_is_loaded_or_named(api, write, orders, recall):
    write(ANSWER)
    ids = orders(220)
    for route in ("context", "recall"):
        reply = recall(QUESTION, route)
        left_out = [one["id"] for one in reply["left_out"]["memories"]]
        loaded = [one["id"] for one in reply["memories"] if one["text"] != ANSWER]
        assert ANSWER in texts(reply) and 1900 < reply["tokens"] <= 2000
        assert sorted(loaded + left_out) == sorted(ids) and reply["left_out"]["count"] == len(left_out)
    page = turn_context(Trace.objects.get(pk=reply["trace_id"]))
    assert page["left_out_count"] == len(left_out) == len(page["left_out"]) + page["left_out_unread"]
    small = recall("Thanks!", budget_tokens=300)
    for one in (small["left_out"]["memories"][0], small["left_out"]["memories"][-1]):
        why = ok(api.send(f"traces/{small['trace_id']}/why-not", {"memory_id": one["id"]}))
        assert why["verdict"] == "over_budget" and "always load" in why["explanation"]
    assert recall(QUESTION, budget_tokens=20_000)["left_out"] == {"count": 0, "memories": []}


def test_priority_goes_first_then_pins_then_relevance(workspace, write, orders, recall):
    write(RECIPES, kind="instruction")
    pinned = write("My shoe size is 44.", pinned=True)["text"]
    rule = Rule(condition={"plan": ["pro"]}, action="Offer a call back.", priority=5)
    urgent = write_knowledge(workspace=workspace, content=rule, actor="test")
    orders(20)
    set_policy(workspace, {"budget": {"standing_share": 1}})
    asked = {"query": "How much flour goes in a loaf?", "facts": {"plan": "pro"}}
    line = [one["id"] for one in recall(**asked, budget_tokens=0)["left_out"]["memories"]]
    reply = recall(**asked, budget_tokens=220)
    by_id = {one["id"]: one["text"] for one in reply["memories"]}
    assert [by_id.get(pk) for pk in line[:3]] == [urgent.memory.text, pinned, RECIPES] and reply["left_out"]["count"]


@pytest.mark.parametrize("share", [0, 0.25, 0.5])
def test_it_keeps_to_its_share_while_answers_want_the_rest(workspace, tell, orders, recall, share):
    tell(*(f"On day {day} the organ in the workshop got a new pipe." for day in range(40)))
    orders(30)
    set_policy(workspace, {"budget": {"standing_share": share}, "threshold": {"least_odds": 0}})
    trace = Trace.objects.get(pk=recall("What did the organ in the workshop get?", budget_tokens=600)["trace_id"])
    spent = [one.tokens for one in candidates_of(trace) if one.is_standing and one.outcome == "loaded"]
    room = trace.budget["standing"]["share"]
    assert room - 60 < sum(spent) < room + 60 and room <= 600 * share


def test_a_pinned_answer_that_is_larger_than_the_share_still_loads(workspace, write, orders, recall):
    write(ANSWER, pinned=True)
    orders(10)
    set_policy(workspace, {"budget": {"standing_share": 0.2}})
    assert ANSWER in texts(recall(QUESTION, budget_tokens=230))
