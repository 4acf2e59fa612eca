"""A rebuild asks the judge again about what the older rules ended or disputed."""

from layers.core.models import Memory, ReviewItem
from layers.episodic.models import Episode
from layers.semantic import cards, conflicts, editing
from tests.layers.semantic.rebuilds import BERGEN, OSLO, PEANUTS, ROME, card_of
from tests.support.days import current_cards, current_texts, said

TOOL = "We switched to Playwright for our browser tests."
AS_A_HOME = {TOOL: {"attribute": "home", "value": "Playwright"}}


def test_a_fact_that_was_wrongly_ended_comes_back_beside_the_card_that_ended_it(tell, older_extractor, rebuild):
    with older_extractor(misreads=AS_A_HOME, judges={(OSLO, TOOL): "replaces"}):
        tell(said(OSLO, 9), said("Noted, you live in Oslo.", 9, role="assistant"), said(TOOL, 8))
    home, tool = card_of(OSLO), card_of(TOOL)
    editing.pin(memory=home.memory, pinned=True, actor="reviewer")
    assert current_cards() == [tool]

    rebuild()

    assert current_cards() == [home, tool]
    assert card_of(TOOL).attribute != "home"
    assert ReviewItem.objects.get().state == "moot"
    assert not Memory.objects.filter(outdated=True).exists()


def test_a_fact_that_comes_back_gives_way_to_a_real_change(tell, older_extractor, rebuild):
    with older_extractor(misreads=AS_A_HOME, judges={(OSLO, TOOL): "replaces", (TOOL, ROME): "replaces"}):
        tell(said(OSLO, 9), said(TOOL, 8), said(ROME, 7))
    rebuild()

    assert current_texts() == [TOOL, ROME]
    assert card_of(OSLO).replaced_by == card_of(ROME)


def test_a_fact_that_the_user_had_to_say_again_is_not_doubled(tell, older_extractor, rebuild):
    with older_extractor(misreads=AS_A_HOME, judges={(OSLO, TOOL): "replaces"}):
        tell(said(OSLO, 9), said(TOOL, 8), said(OSLO, 7))
    rebuild()

    assert current_texts() == [OSLO, TOOL]


def test_a_replacement_that_a_reviewer_accepted_stands(tell, older_extractor, rebuild):
    with older_extractor(misreads=AS_A_HOME, judges={(OSLO, TOOL): "replaces"}):
        tell(said(OSLO, 9), said(TOOL, 8))
    conflicts.decide(item=ReviewItem.objects.get(), decision=conflicts.ConflictDecision.NEW, actor="reviewer")
    rebuild()

    assert current_texts() == [TOOL]


def test_a_false_conflict_closes_and_a_true_one_gets_its_odds(tell, older_extractor, rebuild):
    jazz = "I love jazz."
    with older_extractor(judges={(OSLO, jazz): "conflicts", (OSLO, BERGEN): "conflicts"}):
        tell(said(OSLO, 9), said(jazz, 8), said(BERGEN, 7))
    ReviewItem.objects.update(odds=None)
    rebuild()

    false, true = ReviewItem.objects.order_by("pk")
    assert (false.state, true.state, card_of(jazz).memory.state) == ("moot", "open", "active")
    assert true.odds["stands_beside"] < 0.3


def test_a_change_that_was_overlooked_is_followed(tell, older_extractor, rebuild):
    with older_extractor(judges={}):
        tell(said(OSLO, 9), said(ROME, 8))
    rebuild()

    assert current_texts() == [ROME]


def test_a_card_in_slightly_other_words_keeps_its_id_and_its_evidence(tell, older_extractor, rebuild):
    with older_extractor(misreads={PEANUTS: {"text": "Allergic to peanuts", "attribute": "is"}}):
        tell(said(PEANUTS, 9), said(PEANUTS, 8))
    (old,) = current_cards()
    Episode.objects.update(reading=None)
    rebuild()

    (card,) = current_cards()
    assert (card.pk, card.memory.text, card.attribute) == (old.pk, PEANUTS, "allergy")
    assert (card.evidence.count(), card.memory.extractor) == (2, cards.EXTRACTOR)
    assert all(episode.reading["sentences"] for episode in Episode.objects.all())


def test_a_card_keeps_a_detail_that_todays_reading_would_leave_out(tell, older_extractor, rebuild):
    fuller = "I'm allergic to peanuts, even traces."
    with older_extractor(misreads={PEANUTS: {"text": fuller, "attribute": "is"}}):
        tell(said(PEANUTS, 9))
    rebuild()

    assert [(card.memory.text, card.attribute) for card in current_cards()] == [(fuller, "allergy")]
