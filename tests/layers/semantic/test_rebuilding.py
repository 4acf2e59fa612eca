import random

import pytest
from django.core.management import CommandError, call_command

from layers.core.models import Memory, ReviewItem, Usage
from layers.semantic import cards, editing, rebuilding
from layers.semantic.models import Card
from tests.layers.semantic.rebuilds import BERGEN, JUNK, NOTHING, OSLO, PEANUTS, ROME, card_of, everything
from tests.support.days import current_cards, current_texts, said


def test_cards_that_come_out_the_same_keep_their_ids_use_and_history(tell, ask, older_extractor, rebuild):
    with older_extractor():
        tell(said(OSLO, 9), said(PEANUTS, 8), said(ROME, 7), said(PEANUTS, 6))
        tell(said("The design review is on Monday at 10am in room 4.", 2), said("Make it 9 instead.", 2))
        tell(said("The design review has moved to Friday.", 1))
    ask("What am I allergic to?")
    memories, loads = everything()["Memory"], everything()["Usage"]

    assert NOTHING in rebuild()

    assert Usage.objects.exists()
    assert (everything()["Memory"], everything()["Usage"]) == (memories, loads)
    assert set(Card.objects.values_list("memory__extractor", flat=True)) == {cards.EXTRACTOR}


def test_a_missed_statement_is_added_in_its_place_in_time(tell, older_extractor, rebuild):
    with older_extractor(misses=[OSLO, PEANUTS]):
        tell(said(OSLO, 9), said(PEANUTS, 8), said(ROME, 7))

    assert f"added     {PEANUTS!r}" in rebuild()

    assert current_texts() == [PEANUTS, ROME]
    assert card_of(OSLO).replaced_by == card_of(ROME)


def test_an_amendment_that_was_missed_is_made(tell, older_extractor, rebuild):
    with older_extractor(misses=["Make it 9 instead."]):
        tell(said("The design review is on Monday at 10am.", 1), said("Make it 9 instead.", 1))
    rebuild()

    assert current_texts() == ["The design review is on Monday at 9am."]


def test_a_misread_card_is_archived_and_what_it_replaced_holds_again(tell, older_extractor, rebuild):
    with older_extractor(invents={JUNK: ROME}):
        tell(said(OSLO, 9), said(JUNK, 8))
    oslo = card_of(OSLO)

    assert f"removed   {ROME!r}" in rebuild()

    assert current_cards() == [oslo]
    assert card_of(ROME).memory.state == "archived"
    assert not Memory.objects.filter(layer="episodic", outdated=True).exists()


def test_a_revived_card_gives_way_to_what_was_really_said_later(tell, older_extractor, rebuild):
    with older_extractor(invents={JUNK: "I moved to Lima."}):
        tell(said(OSLO, 9), said(JUNK, 8), said(ROME, 7))
    rebuild()

    assert current_texts() == [ROME]
    assert card_of(OSLO).replaced_by == card_of(ROME)


def test_a_conflict_with_a_misread_card_closes(tell, older_extractor, rebuild):
    with older_extractor(invents={JUNK: BERGEN}):
        tell(said(OSLO, 9), said(JUNK, 8))
    rebuild()

    assert (ReviewItem.objects.get().state, card_of(OSLO).memory.state) == ("moot", "active")


def test_a_card_that_reads_differently_keeps_its_id(tell, older_extractor, rebuild):
    with older_extractor(misreads={PEANUTS: {"value": "pea"}}):
        tell(said(PEANUTS, 9))
    old = card_of(PEANUTS)

    assert f"changed   {PEANUTS!r}; value 'pea' > 'peanuts'" in rebuild()

    assert current_cards() == [old]


def test_a_card_that_reads_differently_stays_replaced(tell, older_extractor, rebuild):
    with older_extractor(misreads={OSLO: {"text": "Home is Norway's capital."}}, judges={}):
        tell(said(OSLO, 9))
    with older_extractor(judges={("Home is Norway's capital.", ROME): "replaces"}):
        tell(said(ROME, 5))
    assert current_texts() == [ROME]

    rebuild()

    assert current_texts() == [ROME]
    assert card_of("Home is Norway's capital.").memory.state == "archived"
    assert card_of(OSLO).replaced_by == card_of(ROME)


def test_an_old_trace_still_shows_a_removed_card(tell, api, older_extractor, rebuild):
    with older_extractor(invents={JUNK: PEANUTS}):
        tell(said(JUNK, 9))
    trace = api.send("recall", {"user_id": "ada", "query": "What am I allergic to?"}).json()["trace_id"]
    before = api.read(f"traces/{trace}").json()
    rebuild()

    assert str(card_of(PEANUTS).pk) in [one["memory_id"] for one in before["candidates"]]
    assert api.read(f"traces/{trace}").json() == before


def test_only_the_named_user_is_rebuilt(tell, older_extractor, rebuild):
    with older_extractor(misses=[OSLO, BERGEN]):
        tell(OSLO)
        tell(BERGEN, user="bob")
    rebuild("--user", "bob")

    assert current_texts() == [BERGEN]


def test_what_happens_while_the_episodes_are_read_is_respected(workspace, tell, older_extractor):
    with older_extractor(misses=[OSLO]):
        (episode,) = tell(OSLO)

    def meanwhile(_):
        editing.archive(memory=episode, actor="reviewer")
        tell(PEANUTS)

    assert rebuilding.reextract(end_user=episode.end_user, apply=True, actor="test", advance=meanwhile) == []
    assert current_texts() == [PEANUTS]


def test_an_interruption_leaves_a_users_cards_as_they_were(workspace, tell, older_extractor, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with older_extractor(misses=[OSLO], invents={JUNK: PEANUTS}):
        tell(OSLO, JUNK)
    before = everything()
    monkeypatch.setattr(rebuilding, "changes_between", interrupt)

    with pytest.raises(KeyboardInterrupt):
        call_command("reextract", workspace.name, apply=True)

    assert everything() == before


def test_a_user_whose_words_break_the_extractor_is_named_and_the_others_are_rebuilt(
    workspace, tell, older_extractor, monkeypatch
):
    def read_again(end_user, *others):
        return 1 / 0 if end_user.external_id == "ada" else working(end_user, *others)

    with older_extractor(misses=[OSLO, BERGEN]):
        tell(OSLO)
        tell(BERGEN, user="bob")
    working = rebuilding.read_episodes_again
    monkeypatch.setattr(rebuilding, "read_episodes_again", read_again)

    with pytest.raises(CommandError, match="'ada'"):
        call_command("reextract", workspace.name, apply=True)

    assert current_texts() == [BERGEN]


@pytest.mark.parametrize("seed", range(5))
def test_a_rebuild_ends_with_the_cards_that_a_fresh_start_would_have(tell, older_extractor, rebuild, seed):
    chance = random.Random(seed)
    texts = [OSLO, PEANUTS, "I love jazz.", ROME, JUNK, "I work at Acme.", "I don't like jazz any more.", PEANUTS]
    texts += ["My sister Nora lives in Paris.", "I moved to Lisbon.", "我喜欢喝绿茶。"]
    turns = [said(text, 50 - day) for day, text in enumerate(texts)]
    misreads = {text: {"attribute": "", "value": text} for text in chance.sample(texts, 3)}
    with older_extractor(chance.sample(texts, 3), misreads, {JUNK: "I moved to Lima."}):
        tell(*turns)
    tell(*turns, user="fresh")
    rebuild()

    rebuilt, fresh = (sorted(current_texts(memory__end_user__external_id=user)) for user in ("ada", "fresh"))
    assert rebuilt == fresh
