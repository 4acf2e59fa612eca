from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from layers.core.models import Memory, ReviewItem
from layers.semantic.conflicts import ConflictDecision, decide
from layers.semantic.models import Card

NOW = datetime.now(UTC)


@pytest.fixture
def say(tell):
    def say(text, days_ago, **options):
        return tell({"text": text, "at": NOW - timedelta(days=days_ago)}, conversation=f"{days_ago}", **options)

    return say


def current(**filters):
    return sorted(Card.objects.filter(ending="", **filters).values_list("memory__text", flat=True))


@pytest.mark.parametrize(
    ("first", "second", "days", "ending"),
    [
        ("I live in Graz.", "I moved to Linz.", 1, "change"),
        ("I live in Graz.", "Sorry, typo, I live in Linz.", 1, "correction"),
        ("I live in Graz.", "I live in Linz.", 400, "drift"),
        ("The rehearsal is on Monday at 7pm.", "Make it 9 instead.", 1, "partial"),
    ],
)
def test_the_chain_records_what_kind_of_change_it_was(say, first, second, days, ending):
    (episode,) = say(first, days)
    say(second, 0)
    old, new = Card.objects.order_by("last_said_at")
    episode.refresh_from_db()
    assert (old.ending, old.replaced_by, old.memory.state, episode.outdated) == (ending, new, "superseded", True)
    assert old.memory.valid_until == new.memory.at
    assert ReviewItem.objects.values_list("kind", "state").get() == ("replacement", "notice")


def test_a_partial_change_keeps_the_other_details_and_both_sources(say):
    say("The rehearsal is on Monday at 7pm.", 1)
    say("Make it 9 instead.", 0)
    assert current() == ["The rehearsal is on Monday at 9pm."]
    assert Card.objects.get(ending="").memory.sources.count() == 2


def test_what_never_changes_does_not_drift(say):
    say("My birthday is on 3 May.", 900)
    say("My birthday is on 9 October.", 0)
    assert ReviewItem.objects.values_list("kind", "state").get() == ("conflict", "open")


def test_the_order_of_arrival_does_not_matter(say):
    history = [("I live in Graz.", 30), ("I moved to Linz.", 20), ("I have moved to Wels.", 10)]
    for number, order in enumerate(permutations(history)):
        for text, days_ago in order:
            say(text, days_ago, user=str(number))
        own = {"memory__end_user__external_id": str(number)}
        assert current(**own) == ["I have moved to Wels."]
        assert Card.objects.get(value="Graz", **own).memory.valid_until == NOW - timedelta(days=20)


def test_a_conflict_that_newer_evidence_has_overtaken_closes_itself(say):
    for days_ago, text in ((3, "I live in Leeds."), (2, "I live in York."), (1, "I've moved to Hull.")):
        say(text, days_ago)
    assert (current(), ReviewItem.objects.get(kind="conflict").state) == (["I've moved to Hull."], "moot")


def test_one_word_settles_a_conflict_that_the_agent_asked_about(say, tell):
    say("I live in Leeds.", 3)
    say("I live in York.", 2)
    decide(item=ReviewItem.objects.get(), decision=ConflictDecision.ASK, actor="test")
    tell({"role": "assistant", "text": "Do you live in Leeds or in York?"}, "Leeds")
    assert current() == ["I live in Leeds."]
    assert not Memory.objects.filter(to_ask=True).exists()


@pytest.mark.parametrize(
    ("turns", "stability"),
    [
        (["I love figs.", "I love figs."], "stable"),
        (["I love figs.", "I don't like figs any more."], "changed"),
        (["I love figs.", "I don't like figs any more.", "I love figs again now."], "flipping"),
        (["At work I prefer formal emails.", "With friends I prefer casual emails."], "contextual"),
    ],
)
def test_a_card_shows_how_stable_it_has_been(say, turns, stability):
    for number, text in enumerate(turns):
        say(text, 10 - number)
    assert set(Card.objects.filter(ending="").values_list("stability", flat=True)) == {stability}


def test_a_passing_state_ends_on_its_last_day_and_replaces_nothing(tell):
    tuesday = datetime.fromisoformat("2021-03-02T10:00:00+08:00")
    tell({"text": "I live in Oslo.", "at": tuesday}, {"text": "I'm staying in Paris until Friday.", "at": tuesday})
    passing = Card.objects.get(memory__kind="state")
    assert (passing.ending, passing.memory.valid_until) == ("expired", datetime.fromisoformat("2021-03-06T00:00+08:00"))
    assert current() == ["I live in Oslo."]


def test_a_bare_new_number_moves_no_age(say):
    say("My daughter is 7.", 2)
    say("Make it 9 instead.", 0)
    assert current() == ["My daughter is 7."]
