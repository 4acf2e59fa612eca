import pytest

from layers.core.models import Memory, ReviewItem, Revision
from layers.core.policy import Policy, publish_policy
from layers.core.workspaces import ensure_end_user
from layers.semantic import bookkeeping, conflicts, editing, merging
from layers.semantic.direct_cards import write_card
from layers.semantic.models import Card
from services.writing import distilling
from tests.support.days import current_cards, said

FIRST = "I love hiking in the mountains."


@pytest.fixture
def twins(workspace, tell):
    """Cards that writing never compared: two agents heard them while they were kept apart."""

    def twins(*texts, then_share=True):
        publish_policy(workspace=workspace, policy=Policy(agents_share_memories=False), actor="test")
        for place, text in enumerate(texts):
            tell(said(text, len(texts) - place), agent_id=f"agent {place}")
        publish_policy(workspace=workspace, policy=Policy(agents_share_memories=then_share), actor="test")
        assert len(current_cards()) == len(texts)
        return current_cards()

    return twins


def test_duplicates_become_the_older_card_with_the_evidence_of_both(twins, distil):
    older, newer = twins("I have asthma.", "I'm asthmatic.")

    assert "Duplicates merged: 1" in distil()

    (kept,), spare = current_cards(), Card.objects.get(pk=newer.pk)
    assert (kept, kept.confirmed, kept.last_said_at) == (older, True, newer.last_said_at)
    assert (kept.evidence.count(), kept.memory.sources.count()) == (2, 2)
    assert kept.memory.confidence > older.memory.confidence
    assert (spare.ending, spare.replaced_by, spare.memory.state) == ("merged", kept, "superseded")
    assert not Memory.objects.filter(layer="episodic", outdated=True).exists()


def test_a_card_that_is_edited_while_its_pair_is_judged_stays(twins, distil, monkeypatch):
    _, newer = twins(FIRST, FIRST)
    duplicates = merging.duplicates

    def edited_meanwhile(*given, **named):
        pairs = duplicates(*given, **named)
        editing.correct(memory=newer.memory, text="I love sailing.", actor="reviewer")
        return pairs

    monkeypatch.setattr(merging, "duplicates", edited_meanwhile)
    distil()

    assert not Card.objects.filter(ending="merged").exists()
    assert "I love sailing." in [card.memory.text for card in current_cards()]


def test_relations_are_carried_over(twins, distil):
    older, _ = twins("I work at Acme.", "I work at Acme!")
    older.relations.all().delete()
    distil()

    assert [relation.target.name for relation in older.relations.all()] == ["Acme"]


@pytest.mark.parametrize(
    "texts",
    [
        ("I take 1.5 mg of melatonin every night.", "I take 15 mg of melatonin every night."),
        ("My dentist is Joan.", "My dentist is John."),
        ("I like olives.", "I don't like olives."),
        ("I prefer tea at work.", "I prefer tea at home."),
        ("My sister loves jazz.", "My brother loves jazz."),
        ("My exam is tomorrow.", "My exam is tomorrow!"),
    ],
)
def test_cards_that_differ_in_a_number_name_stance_context_subject_or_day_stay_apart(twins, distil, texts):
    twins(*texts)
    distil()

    assert not Card.objects.filter(ending="merged").exists()


def test_the_cards_of_agents_that_are_kept_apart_stay_apart(twins, distil):
    twins(FIRST, FIRST, then_share=False)
    distil()

    assert len(current_cards()) == 2


def test_the_pinned_card_is_the_one_that_stays(twins, distil):
    _, newer = twins(FIRST, FIRST)
    editing.pin(memory=newer.memory, pinned=True, actor="reviewer")
    distil()

    assert [(card, card.memory.pinned) for card in current_cards()] == [(newer, True)]


def test_an_apps_card_keeps_its_id(workspace, twins, distil):
    twins(FIRST, then_share=False)
    reported = write_card(end_user=ensure_end_user(workspace=workspace, user_id="ada"), text=FIRST, actor="app")
    publish_policy(workspace=workspace, policy=Policy(), actor="test")
    distil()

    assert current_cards() == [reported]


def test_two_cards_that_a_reviewer_kept_stay_two(twins, distil):
    item = bookkeeping.file_item(bookkeeping.CONFLICT, *twins(FIRST, FIRST))
    conflicts.decide(item=item, decision=conflicts.ConflictDecision.BOTH, actor="reviewer")
    distil()

    assert len(current_cards()) == 2


def test_a_merged_card_that_a_person_restores_is_not_merged_again(twins, distil):
    _, newer = twins(FIRST, FIRST)
    distil()
    editing.restore(memory=newer.memory, actor="reviewer")
    distil()

    assert len(current_cards()) == 2


def test_many_duplicates_are_merged_in_slices_and_only_once(twins, distil, monkeypatch):
    monkeypatch.setattr(distilling, "BATCH_MERGES", 2)
    twins(*[FIRST] * 6)
    distil()
    revisions = Revision.objects.count()
    distil()

    assert [card.evidence.count() for card in current_cards()] == [6]
    assert Revision.objects.count() == revisions
    assert not ReviewItem.objects.exists()
