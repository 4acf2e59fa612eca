from dataclasses import replace
from uuid import uuid4

import pytest

from dashboard.display import url_of
from dashboard.turns.reasons import OUTCOMES, reason
from dashboard.turns.signals import FACTORS, SIGNALS, Family, Scale, signal_named
from layers.core.models import Memory, Trace
from layers.core.policy import OddsWeights, Weights
from services.recall.ranking import CandidateOutcome
from services.recall.request import Filters
from services.recall.traces import TracedCandidate
from tests.dashboard.pages import read

PEANUTS, QUESTION = "I am allergic to peanuts.", "What am I allergic to?"


def test_a_turn_shows_what_was_loaded_what_was_dropped_and_the_reply(staff, tell, ask):
    peanuts, car = tell(PEANUTS, "The car is due for a service.")
    recalled = ask(QUESTION)
    tell({"role": "assistant", "text": "Peanuts, as I recall.", "trace_id": recalled.trace.pk})
    page = read(staff, url_of(recalled.trace))
    assert f"Loaded 1 of 3 candidates, {recalled.trace.tokens} of 2,000 tokens" in page
    assert " ".join(recalled.context.split()) in page
    assert "Reply Peanuts, as I recall." in page
    loaded, dropped = page.split("Loaded 1 ")[-1].split("Dropped 2 ")
    assert peanuts.text in loaded
    assert f"{recalled.memories[0].contributions['meaning']:+.3f}" in loaded
    assert (
        f"Odds of being of use The sum above is their logit: 0 is an even chance. {recalled.memories[0].odds}" in loaded
    )
    assert car.text in dropped
    assert "Below the threshold" in dropped
    assert "not exactly" not in page


@pytest.mark.parametrize(
    ("asked", "why"),
    [
        ({"query": "Thanks, bye!"}, "the query was small talk"),
        ({"query": QUESTION, "user": "bob"}, "there were no memories to search"),
        ({"query": QUESTION, "filters": Filters(kinds=["action"])}, "no memory passed the filters"),
        ({"query": "How do I compile a Linux kernel?"}, "no memory was relevant enough The odds that any memory helps"),
        ({"query": QUESTION, "budget_tokens": 20}, "a budget of 20 tokens was too small"),
        ({"query": PEANUTS, "conversation_id": "c"}, "the only memory was the query itself"),
    ],
)
def test_a_turn_that_loaded_nothing_says_why(staff, tell, ask, asked, why):
    tell(PEANUTS)
    assert f"Loaded nothing: {why}" in read(staff, url_of(ask(**asked).trace))


def test_a_turn_shows_how_its_query_was_read(staff, tell, ask):
    tell("My sister Nora teaches the cello.")
    trace = ask("And her husband?", conversation_id="c", filters=Filters(agent_id="tutor")).trace
    page = read(staff, url_of(trace))
    assert f"Searched as {trace.rewritten_query}" in page
    assert "A follow-up, completed from the conversation" in page
    assert "Filters Agent tutor" in page


def test_a_turn_shows_a_memory_as_it_was_then(staff, tell, ask):
    tell(PEANUTS)
    trace = ask(QUESTION).trace
    Memory.objects.update(text="I am allergic to figs.", version=2)
    page = read(staff, url_of(trace))
    assert PEANUTS in page
    assert "figs" not in page


def test_a_turn_owns_up_when_its_block_can_no_longer_be_shown_exactly(staff, tell, ask):
    tell(PEANUTS)
    trace = ask(QUESTION).trace
    Memory.objects.all().delete()
    page = read(staff, url_of(trace))
    assert "not exactly what the agent was given" in page
    assert "This memory has been deleted since." in page


def test_previous_and_next_stay_in_the_conversation(staff, ask):
    first, _, second, _ = (
        ask("Hello!", user=user, conversation_id=conversation).trace
        for user, conversation in [("ada", "c"), ("ada", "d"), ("ada", "c"), ("bob", "c")]
    )
    for trace, expected in [(first, (None, second)), (second, (first, None))]:
        context = staff.get(url_of(trace)).context
        assert (context["previous"], context["next"]) == expected


OTHER = uuid4()
BAR = {"least_odds": 0.1, "silent_below": 0.5, "request_odds": 0.9}
FIRST_RELEASE = {"best_relevance": 0.8, "needed_relevance": 0.4, "least_relevance": 0.2, "least_score": 3.5}
CANDIDATE = TracedCandidate(
    uuid4(), 1, "episodic", CandidateOutcome.BELOW_THRESHOLD, None, None, 40, 0.3, 0.35, {"meaning": 2.25}, {"base": -3}
)


@pytest.mark.parametrize(
    ("changes", "bar", "expected"),
    [
        ({}, BAR, "odds of being of use are 0.047, and a memory needs 0.1"),
        ({"factors": {"base": -1}, "tokens": 240}, BAR, "are 0.269, and a memory of 240 tokens needs 0.4"),
        ({}, BAR | {"request_odds": 0.2}, "any memory helps this request are 0.2, and 0.5 are needed"),
        ({"factors": {}}, FIRST_RELEASE, "score of 2.25 and relevance of 0.35 were not enough"),
        ({"outcome": CandidateOutcome.LOADED, "factors": {}}, FIRST_RELEASE, "with a relevance of 0.35"),
        ({"outcome": CandidateOutcome.OVER_BUDGET}, BAR, "takes 40 tokens, with only 15 left"),
        ({"outcome": CandidateOutcome.OVER_BUDGET, "tokens": 10}, BAR, "needs a neighbouring message too"),
        ({"outcome": CandidateOutcome.DUPLICATE, "because_of": OTHER}, BAR, "says the same as #2"),
        ({"outcome": CandidateOutcome.LOADED, "because_of": OTHER}, BAR, "came along with #2"),
    ],
)
def test_a_reason_gives_the_numbers_that_decided(changes, bar, expected):
    trace = Trace(threshold=bar, budget={"total": 100, "frame": 35, "used": {"episodic": 50}}, loaded=[OTHER])
    assert expected in reason(replace(CANDIDATE, **changes), trace, {OTHER: 2})


def test_every_weight_and_outcome_has_a_label():
    assert SIGNALS.keys() == {*Weights.model_fields, "replaces", "domain"}
    assert FACTORS.keys() == OddsWeights.model_fields.keys()
    assert OUTCOMES.keys() == set(CandidateOutcome)


def test_a_signal_of_an_older_release_is_still_shown():
    signal = signal_named("moon_phase")
    assert (signal.label, signal.family) == ("Moon phase", Family.OTHER)


def test_bars_share_one_scale_with_losses_left_of_zero():
    best, worst = {"meaning": 4, "keywords": 3, "entities": 1}, {"meaning": 1, "assistant": -2}
    scale = Scale.fitting([best, worst])
    drawn = [[(part.family, part.start, part.width) for part in scale.segments(each)] for each in (best, worst)]
    assert drawn == [[("meaning", 20, 40), ("words", 60, 40)], [("meaning", 20, 10), ("itself", 0, 20)]]
