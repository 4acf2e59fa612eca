"""A rebuild respects what people and apps have decided."""

import pytest

from layers.core.models import ReviewItem
from layers.core.workspaces import ensure_end_user
from layers.semantic import conflicts, editing
from layers.semantic.direct_cards import write_card
from tests.layers.semantic.rebuilds import BERGEN, JUNK, NOTHING, OSLO, PEANUTS, ROME, card_of, everything
from tests.support.days import current_cards, current_texts, said


@pytest.mark.parametrize(
    "decide",
    [
        editing.archive,
        lambda **edit: editing.pin(pinned=True, **edit),
        lambda **edit: editing.correct(text="I'm allergic to cashews.", **edit),
    ],
)
def test_what_a_person_did_to_a_card_stays_however_it_is_read_now(tell, older_extractor, rebuild, decide):
    with older_extractor(misreads={PEANUTS: {"text": "Allergic to peanuts"}}, invents={JUNK: OSLO}):
        tell(said(PEANUTS, 9), said(JUNK, 8))
    for card in current_cards():
        decide(memory=card.memory, actor="reviewer")
    memories = everything()["Memory"]

    assert NOTHING in rebuild()
    assert everything()["Memory"] == memories


def test_an_archived_card_does_not_come_back_from_a_mention_that_was_missed(tell, older_extractor, rebuild):
    missed = "I am allergic to peanuts! What a day."
    with older_extractor(misses=[missed]):
        tell(said(missed, 9), said(PEANUTS, 8))
    editing.archive(memory=card_of(PEANUTS).memory, actor="reviewer")

    assert "1 held back" in rebuild()
    assert not current_cards()


@pytest.mark.parametrize("decision", ["old", "new", "both", "neither", "ask"])
def test_a_decided_conflict_is_neither_undone_nor_asked_again(tell, older_extractor, rebuild, decision):
    third = "I live in Tromsø."
    with older_extractor(misses=[third, PEANUTS], misreads={OSLO: {"value": "in Oslo city"}}):
        tell(said(OSLO, 9), said(BERGEN, 8), said(third, 7), said(PEANUTS, 6))
    conflicts.decide(item=ReviewItem.objects.get(), decision=conflicts.ConflictDecision(decision), actor="reviewer")
    items, homes = everything()["ReviewItem"], current_texts()
    rebuild()

    assert everything()["ReviewItem"] == items
    assert current_texts() == [*(homes or [third]), PEANUTS]


def test_a_conflict_that_the_user_settled_stays_settled(tell, rebuild):
    tell(said(OSLO, 9), said(BERGEN, 8))
    tell(said("Do you live in Oslo or Bergen?", 7, role="assistant"), said("Oslo", 7))

    assert NOTHING in rebuild()
    assert current_texts() == [OSLO]


def test_an_apps_card_is_neither_removed_nor_replaced(workspace, tell, older_extractor, rebuild):
    end_user = ensure_end_user(workspace=workspace, user_id="ada")
    reported = write_card(end_user=end_user, text=OSLO, at=said("", 9)["at"], actor="app")
    with older_extractor(misses=[ROME]):
        tell(said(ROME, 5))

    assert f"held back {ROME!r}" in rebuild()
    assert current_cards() == [reported]


def test_an_archived_episode_gives_no_card_and_a_corrected_one_gives_its_new_words(tell, older_extractor, rebuild):
    with older_extractor(misses=[PEANUTS]):
        archived, corrected = tell(said(PEANUTS, 9), said(OSLO, 8))
    editing.archive(memory=archived, actor="reviewer")
    editing.correct(memory=corrected, text=BERGEN, actor="reviewer")
    rebuild()

    assert current_texts() == [BERGEN]
