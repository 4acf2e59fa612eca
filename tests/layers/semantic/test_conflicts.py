import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from layers.core import reviews
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import AuditEntry, Memory, ReviewItem, Usage
from layers.semantic import editing
from layers.semantic.conflicts import ConflictDecision, decide, undo
from layers.semantic.models import Attribute, Card

LEEDS, YORK, BATH, MOVED = "I live in Leeds.", "I live in York.", "I live in Bath.", "I moved to York."


@pytest.fixture
def conflict(tell):
    tell(LEEDS, YORK)
    return ReviewItem.objects.get(kind="conflict")


@pytest.fixture
def replacement(tell):
    tell(LEEDS, MOVED)
    return ReviewItem.objects.get(kind="replacement")


def states():
    return dict(Memory.objects.filter(layer="semantic").values_list("text", "state"))


def between(old, new):
    return ReviewItem.objects.get(kind="conflict", memory__text=old, other__text=new)


def everything():
    """All that a decision may change, versions aside."""
    memories = Memory.objects.values_list("pk", "text", "state", "outdated", "to_ask", "valid_until", "confidence")
    cards = Card.objects.values_list("pk", "attribute", "value", "ending", "replaced_by", "confirmed", "curated")
    items = ReviewItem.objects.exclude(state="moot").values_list("pk", "state", "decision", "reason", "decided_at")
    return {*memories, *cards, *items, *Attribute.objects.values_list("key", "many")}


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        (ConflictDecision.OLD, {LEEDS: "active", YORK: "superseded"}),
        (ConflictDecision.NEW, {LEEDS: "superseded", YORK: "active"}),
        (ConflictDecision.BOTH, {LEEDS: "active", YORK: "active"}),
        (ConflictDecision.NEITHER, {LEEDS: "archived", YORK: "archived"}),
        (ConflictDecision.EDIT, {LEEDS: "superseded", BATH: "active"}),
        (ConflictDecision.ASK, {LEEDS: "disputed", YORK: "disputed"}),
    ],
)
def test_a_decision_settles_both_cards_and_undoing_it_puts_everything_back(conflict, decision, expected):
    before = everything()
    decide(item=conflict, decision=decision, actor="kim", reason="I rang them", text=BATH)
    assert states() == expected
    undo(item=conflict, actor="kim")
    assert everything() == before


def test_the_audit_names_the_decision_and_holds_nobodys_words(conflict):
    decide(item=conflict, decision=ConflictDecision.EDIT, actor="kim", reason="I rang them", text=BATH)
    entry = AuditEntry.objects.get(action="review.decide")
    assert (entry.actor, entry.details["decision"]) == ("kim", "edit")
    assert not any(word in str(list(AuditEntry.objects.values())) for word in ("Bath", "rang"))


def test_the_users_later_words_close_an_item_that_the_agent_was_to_ask_about(conflict, tell):
    decide(item=conflict, decision=ConflictDecision.ASK, actor="kim")
    assert Memory.objects.filter(to_ask=True).count() == 2
    tell(YORK, conversation="later")
    assert (between(LEEDS, YORK).state, states()) == ("moot", {LEEDS: "superseded", YORK: "active"})
    assert not Memory.objects.filter(to_ask=True).exists()
    with pytest.raises(AlreadyDecided):
        decide(item=conflict, decision=ConflictDecision.OLD, actor="kim")


def test_a_many_valued_attribute_raises_no_second_conflict(conflict, tell):
    decide(item=conflict, decision=ConflictDecision.BOTH, actor="kim", many_valued=True)
    tell(BATH)
    assert (set(states().values()), ReviewItem.objects.count()) == ({"active"}, 1)


@pytest.mark.parametrize("declared", [False, True])
def test_undoing_that_leaves_the_attribute_as_it_was_declared(conflict, workspace, declared):
    if declared:
        Attribute.objects.create(workspace=workspace, key=conflict.memory.card.attribute, many=False)
    before = everything()
    undo(item=decide(item=conflict, decision=ConflictDecision.BOTH, actor="kim", many_valued=True), actor="kim")
    assert everything() == before


def test_opposite_stances_cannot_be_many_valued(tell):
    tell("I love olives.", "I hate olives.")
    with pytest.raises(InvalidInput, match="many-valued"):
        decide(item=ReviewItem.objects.get(), decision=ConflictDecision.BOTH, actor="kim", many_valued=True)


@pytest.mark.parametrize(("field", "words"), [("text", " "), ("text", "a" * 2001), ("reason", "a" * 501)])
def test_bad_words_change_nothing_and_the_item_can_still_be_decided(conflict, field, words):
    before = everything()
    with pytest.raises(InvalidInput) as refusal:
        decide(item=conflict, decision=ConflictDecision.EDIT, actor="kim", **{"text": BATH, field: words})
    assert (refusal.value.field, everything()) == (field, before)
    assert decide(item=conflict, decision=ConflictDecision.NEW, actor="kim").state == "decided"


def test_undoing_reopens_the_conflicts_that_the_decision_closed(conflict, tell):
    tell(BATH)
    decide(item=conflict, decision=ConflictDecision.NEW, actor="kim")
    assert between(LEEDS, BATH).state == "moot"
    undo(item=conflict, actor="kim")
    assert list(ReviewItem.objects.values_list("state", flat=True)) == ["open"] * 3


@pytest.mark.parametrize("seed", range(8))
def test_any_run_of_decisions_can_be_undone_in_reverse(tell, seed):
    tell("I live in Hull.", "I moved to Leeds.", YORK, BATH)
    chance, done = random.Random(seed), []
    for step in range(6):
        items = list(ReviewItem.objects.exclude(state__in=["decided", "moot"]).order_by("pk"))
        if not items:
            break
        item, decision, before = chance.choice(items), chance.choice(list(ConflictDecision)), everything()
        try:
            decide(item=item, decision=decision, actor="kim", text=f"I live in {['Oslo', 'Rome'][step % 2]}.")
        except (AlreadyDecided, InvalidInput):
            assert everything() == before
        else:
            done.append((item.pk, before))
        unsettled = ReviewItem.objects.filter(state__in=ReviewItem.UNSETTLED).values_list("memory", "other")
        disputed = Memory.objects.filter(state="disputed").values_list("pk", flat=True)
        assert {pk for pair in unsettled for pk in pair} == set(disputed)
    assert done
    for pk, before in reversed(done):
        undo(item=ReviewItem.objects.get(pk=pk), actor="kim")
        assert everything() == before


def test_a_decision_cannot_be_undone_once_a_card_has_changed(conflict):
    decide(item=conflict, decision=ConflictDecision.NEW, actor="kim")
    editing.correct(memory=conflict.other, text=BATH, actor="lee")
    with pytest.raises(AlreadyDecided, match="has changed"):
        undo(item=conflict, actor="kim")


def test_reversing_a_replacement_revives_the_old_card_and_its_episode(replacement):
    decide(item=replacement, decision=ConflictDecision.OLD, actor="kim")
    assert states() == {LEEDS: "active", MOVED: "superseded"}
    episodes = Memory.objects.filter(layer="episodic").values_list("text", "outdated", "served")
    assert set(episodes) == {(LEEDS, False, None), (MOVED, False, "")}


def test_a_revived_card_takes_over_its_successors_disputes(replacement, tell):
    tell(BATH, conversation="later")
    decide(item=replacement, decision=ConflictDecision.OLD, actor="kim")
    assert (between(MOVED, BATH).state, between(LEEDS, BATH).state) == ("moot", "open")


def test_a_revived_card_runs_out_when_it_would_have(tell):
    tell("I'm staying in Leeds this week.")
    card = Memory.objects.get(layer="semantic")
    tell("Actually, I'm staying in York this week instead.", conversation="later")
    decide(item=ReviewItem.objects.get(kind="replacement"), decision=ConflictDecision.OLD, actor="kim")
    assert Memory.objects.get(pk=card.pk, state="active").valid_until == card.valid_until is not None


def test_a_replacement_that_was_itself_replaced_cannot_be_reversed(replacement, tell):
    tell("I moved to Bath.")
    with pytest.raises(AlreadyDecided, match="changed again"):
        decide(item=replacement, decision=ConflictDecision.OLD, actor="kim")


def test_an_item_whose_card_was_deleted_is_refused_in_words(conflict):
    conflict.other.delete()
    conflict.other = None
    with pytest.raises(AlreadyDecided, match="deleted"):
        decide(item=conflict, decision=ConflictDecision.OLD, actor="kim")


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    "decisions", [(ConflictDecision.OLD, ConflictDecision.NEW), (ConflictDecision.ASK, ConflictDecision.NEITHER)]
)
def test_of_two_reviewers_deciding_at_once_only_one_does(conflict, decisions):
    both_have_read = threading.Barrier(2, timeout=60)

    def review(decision):
        try:
            item = ReviewItem.objects.get(pk=conflict.pk)
            both_have_read.wait()
            return decide(item=item, decision=decision, actor=decision).decided_by
        except AlreadyDecided:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        (winner,) = filter(None, pool.map(review, decisions))
    conflict.refresh_from_db()
    assert conflict.decision == AuditEntry.objects.get(action="review.decide").actor == winner


def test_a_reviewer_who_has_not_seen_that_the_agent_is_asking_is_refused(conflict):
    decide(item=ReviewItem.objects.get(), decision=ConflictDecision.ASK, actor="lee")
    with pytest.raises(AlreadyDecided, match="got there first"):
        decide(item=conflict, decision=ConflictDecision.OLD, actor="kim")


def test_items_about_memories_that_reach_more_prompts_come_first(conflict, tell, workspace):
    tell(LEEDS, YORK, user="bo")
    later = ReviewItem.objects.exclude(pk=conflict.pk).get()
    assert list(reviews.by_consequence(workspace)) == [conflict, later]
    Usage.objects.create(memory=later.other, loads=3, last_loaded_at=timezone.now())
    assert list(reviews.by_consequence(workspace)) == [later, conflict]


@pytest.mark.parametrize(("hours", "is_waiting"), [(1, False), (-1, True)])
def test_a_snoozed_item_waits_again_when_its_time_is_up(conflict, workspace, hours, is_waiting):
    reviews.snooze(item=conflict, until=timezone.now() + timedelta(hours=hours), actor="kim")
    items = reviews.by_consequence(workspace)
    assert (reviews.waiting(items).exists(), reviews.snoozed(items).exists()) == (is_waiting, not is_waiting)


def test_a_settled_item_cannot_be_snoozed(conflict):
    decide(item=ReviewItem.objects.get(), decision=ConflictDecision.NEW, actor="lee")
    with pytest.raises(AlreadyDecided):
        reviews.snooze(item=conflict, until=timezone.now(), actor="kim")


def test_an_answer_can_pick_a_card_that_was_itself_an_answer(tell):
    tell({"role": "assistant", "text": "Where do you live?"}, "Leeds", YORK)
    tell({"role": "assistant", "text": "Do you live in Leeds or York?"}, "Leeds")
    assert states() == {"Where do you live? — Leeds": "active", YORK: "superseded"}


def test_an_answer_by_another_speaker_is_still_about_the_first(tell):
    tell({"text": LEEDS, "name": "Maya"}, {"text": YORK, "name": "Maya"})
    tell({"role": "assistant", "text": "Does Maya live in Leeds or York?"}, {"text": "Leeds", "name": "Leo"})
    assert [(card.entity.name, card.value) for card in Card.objects.filter(ending="")] == [("Maya", "Leeds")]


def test_a_card_that_wins_against_a_newer_one_has_not_changed(conflict):
    decide(item=conflict, decision=ConflictDecision.OLD, actor="lee")
    assert Card.objects.get(pk=conflict.memory_id).stability == "stable"
