from datetime import UTC, datetime, timedelta

import pytest

from layers.core.models import Memory, ReviewItem
from layers.semantic import editing
from layers.semantic.conflicts import ConflictDecision, decide
from services.recall.always_loaded import applies
from services.recall.traces import inspect

NOW = datetime.now(UTC)


@pytest.fixture
def say(tell):
    """Each in a conversation of its own, ten days after the last."""

    def say(*texts):
        for left, text in zip(range(len(texts), 0, -1), texts, strict=True):
            tell({"text": text, "at": NOW - timedelta(days=10 * left)}, conversation=text)

    return say


def texts(recalled, **wanted):
    records = [candidate.record for candidate in recalled.memories]
    return [one.text for one in records if all(getattr(one, name) == value for name, value in wanted.items())]


def outcomes(recalled):
    seen = inspect(recalled.trace)
    return {(one.layer, seen.records[one.memory_id].text): (one.outcome, one.ground) for one in seen.candidates}


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("I can't stand aubergine.", "Where should we go for lunch?"),
        ("We manage our packages with Poetry.", "Add the requests library"),
        ("我对芒果过敏。", "推荐一杯奶茶"),
    ],
)
def test_a_card_loads_for_a_request_that_needs_it_and_only_there(say, ask, said, query):
    say(said, "I play the oboe.", "My brother lives in Cork.")
    assert texts(ask(query))[0] == said
    assert ask("How far is Neptune from the sun?").context == ""


def test_an_allergy_is_not_crowded_out_by_tastes(say, ask):
    dishes = "ramen pizza paella tacos curry dumplings risotto falafel sushi lasagne pho goulash steak"
    say("I'm allergic to sesame.", *(f"I love {dish} for dinner." for dish in dishes.split()))
    assert "I'm allergic to sesame." in texts(ask("Recommend a dinner place"))


def test_a_tool_loads_for_a_task_in_its_domain(say, ask):
    say("We keep our data in MariaDB.")
    assert outcomes(ask("Should I shard the invoices table?"))["semantic", "We keep our data in MariaDB."] == (
        "loaded",
        "domain",
    )


def test_a_card_and_its_episode_do_not_both_load(say, ask):
    say("I play the oboe.")
    found = outcomes(ask("Which instrument do I play?"))
    assert (found["semantic", "I play the oboe."][0], found["episodic", "I play the oboe."][0]) == ("loaded", "covered")


def test_an_episode_that_answers_better_than_its_card_loads_in_its_place(say, ask):
    turn = "I love gardening. The plumber came by and the boiler valve cost 240 euros to replace."
    say(turn)
    assert texts(ask("How much was the boiler valve?")) == [turn]


def test_the_current_card_ranks_above_what_it_replaced(say, find, ask):
    say("Our backend runs on PostgreSQL.", "We have switched to MySQL.")
    assert find("What does our backend run on?")[0] == "We have switched to MySQL."
    recalled = ask("What does our backend run on?")
    assert texts(recalled, outdated=False) == ["We have switched to MySQL."]
    assert "PostgreSQL" not in recalled.context
    assert outcomes(recalled)["episodic", "Our backend runs on PostgreSQL."] == ("outdated", None)
    assert inspect(recalled.trace).exact


def test_a_question_about_the_past_loads_the_superseded_card_labelled(say, ask):
    say("I live in Graz.", "I moved to Linz.")
    assert not texts(ask("Where do I live?"), state="superseded")
    recalled = ask("Where did I live before?")
    assert texts(recalled, state="superseded") == ["I live in Graz."]
    assert "outdated; superseded)> I live in Graz." in recalled.context


@pytest.mark.parametrize(("days_ago", "home"), [(35, []), (25, ["I live in Graz."]), (15, ["I moved to Linz."])])
def test_as_of_gives_the_cards_that_held_then(say, ask, days_ago, home):
    say("I live in Graz.", "I moved to Linz.", "I moved to Wels.")
    recalled = ask("Where do I live?", as_of=NOW - timedelta(days=days_ago))
    assert texts(recalled, layer="semantic") == home
    assert "Wels" not in recalled.context


def test_disputed_cards_load_together_or_not_at_all(say, ask):
    say("My birthday is on 3 May.", "My birthday is on 9 October.")
    for budget in range(40, 200, 10):
        assert len(texts(ask("Is my birthday in May?", budget_tokens=budget), state="disputed")) in (0, 2)
    before = ask("Is my birthday in May?")
    decide(item=ReviewItem.objects.get(), decision=ConflictDecision.ASK, actor="test")
    assert before.context.count("disputed)") == 2
    assert ask("Is my birthday in May?").context.count("disputed; ask the user which is right") == 2
    assert inspect(before.trace).exact


@pytest.mark.parametrize("query", ["hello", "Explain the Krebs cycle"])
def test_instructions_and_pinned_memories_load_whatever_the_query(say, ask, query):
    say("Always keep your answers short.", "I have a parrot.", "I love rowing.")
    editing.pin(memory=Memory.objects.get(layer="semantic", text="I have a parrot."), pinned=True, actor="test")
    assert sorted(texts(ask(query))) == ["Always keep your answers short.", "I have a parrot."]
    assert ask(query, budget_tokens=10).context == ""
    assert ask(query, user="bob").context == ""


def test_an_instruction_gets_the_budget_before_better_matches(say, ask):
    say("Always keep your answers short.", *(f"The oak in garden {n} was pruned." for n in range(8)))
    assert "Always keep your answers short." in texts(ask("Which oak was pruned?", budget_tokens=120))


@pytest.mark.parametrize(
    ("turns", "query"),
    [
        (["Dana is my manager.", "Dana reports to Lee.", "Lee reports to Kim."], "Who is my manager's manager?"),
        (["我的经理是王芳。", "王芳的经理是李强。", "李强的经理是赵敏。"], "我经理的经理是谁？"),
    ],
)
def test_a_chain_of_relations_loads_each_hop(say, ask, turns, query):
    say(*turns)
    assert {text for (_, text), found in outcomes(ask(query)).items() if found == ("loaded", "hop")} == set(turns[:2])


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        ({"Plan": ["PRO"], "region": ["eu", "uk"]}, True),
        ({"plan": ["pro"]}, None),
        ({"plan": ["free"]}, False),
        ({}, None),
    ],
)
def test_a_rule_applies_when_every_part_of_its_condition_is_met(facts, verdict):
    assert applies({"plan": ["pro", "team"], "region": ["EU"]}, facts) is verdict
