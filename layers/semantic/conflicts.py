"""A reviewer's decision on a conflict or an automatic replacement, and taking it back."""

from enum import StrEnum
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit, reviews
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.memories import revise_memory
from layers.core.models import ReviewItem, State
from layers.core.models.memories import CURRENT_STATES
from layers.core.reviews import LONGEST_REASON
from layers.core.sensitive_data import guarded_reason
from layers.core.workspaces import lock_owner
from layers.semantic import bookkeeping, cards, editing
from layers.semantic.comparison import SHAPELESS
from layers.semantic.knowledge import FORMS
from layers.semantic.models import Attribute, Card
from layers.semantic.rulings import ruling

# What a decision can change of a memory, besides its text.
_DECIDABLE_FIELDS = ("state", "outdated", "valid_until", "confidence")


class ConflictDecision(StrEnum):
    """Which of the two cards a reviewer keeps."""

    OLD = "old"
    """On a replacement, this reverses it, for every card that the newer one replaced."""
    NEW = "new"
    BOTH = "both"
    NEITHER = "neither"
    EDIT = "edit"
    """The newer card gets the reviewer's text, and replaces the older."""
    ASK = "ask"
    """Both stay disputed, and every recall tells the agent to ask, until the user's words or a reviewer settle it."""


def can_be_many_valued(old: Card, new: Card) -> bool:
    """Whether keeping both cards may declare their attribute many-valued.

    Two values of one attribute may; opposite stances, and two dates for one event, may not. Nor may two encrypted
    cards, since declaring their attribute would give it away.
    """
    is_a_slot = old.attribute == new.attribute and old.attribute not in (*SHAPELESS, "details", "likes")
    return (
        is_a_slot
        and old.stance == new.stance
        and len(old.attribute) <= 100
        and not (old.is_encrypted and new.is_encrypted)
    )


def can_be_reworded(new: Card) -> bool:
    """Whether a reviewer may edit the card's text. A rule's text is worded from its fields."""
    return new.memory.kind not in FORMS


def is_overtaken(item: ReviewItem, old: Card, new: Card) -> bool:
    """Whether a replacement is no longer the last thing that happened to its cards, and so cannot be decided."""
    return item.kind == bookkeeping.REPLACEMENT and (old.replaced_by_id != new.pk or bool(new.ending))


def decide(
    *,
    item: ReviewItem,
    decision: ConflictDecision,
    actor: str,
    reason: str = "",
    text: str = "",
    many_valued: bool = False,
) -> ReviewItem:
    """Carry out a reviewer's decision, and keep what is needed to undo it.

    Raise `AlreadyDecided` if another reviewer, or newer evidence, got there since `item` was read.
    """
    with ruling(item.end_user_id, actor=actor):
        _decide(item, decision, actor, reason, text, many_valued)
    return item


def undo(*, item: ReviewItem, actor: str) -> ReviewItem:
    """Put back the cards, the item and the others that it closed, unless one of the cards has changed since."""
    with ruling(item.end_user_id, actor=actor):
        _undo(item, actor)
    item.refresh_from_db()
    return item


def _decide(
    item: ReviewItem, decision: ConflictDecision, actor: str, reason: str, text: str, many_valued: bool
) -> None:
    old, new = _locked(item)
    _check(item, decision, reason, old, new, many_valued)
    text = editing.checked_text(text) if decision is ConflictDecision.EDIT else ""
    is_reversal = item.kind == bookkeeping.REPLACEMENT and decision is ConflictDecision.OLD
    others = list(_also_replaced_by(new).exclude(pk=old.pk)) if is_reversal else []
    touched = [old, new, *others]
    ids = [card.pk for card in touched]
    before: dict[str, Any] = {
        "item": _snapshot_of_item(item),
        "cards": {str(card.pk): _snapshot_of_card(card) for card in touched},
    }
    neighbours = list(bookkeeping.unsettled_conflicts(ids).exclude(pk=item.pk))
    notices = list(ReviewItem.objects.filter(memory__card__in=others, other=new.pk, state=ReviewItem.State.NOTICE))
    state = ReviewItem.State.ASKING if decision is ConflictDecision.ASK else ReviewItem.State.DECIDED
    reason = guarded_reason(reason, item.workspace)
    reviews.update(item, state=state, decision=decision, reason=reason, decided_by=actor, decided_at=timezone.now())
    if decision is not ConflictDecision.ASK:
        _keep(decision, old, new, actor, item.reason)
    for card in others:
        _revive(card, alone=True, actor=actor, reason=item.reason or "kept in review")
    if decision is ConflictDecision.EDIT:
        editing.correct(memory=new.memory, text=text, actor=actor, reason=item.reason)
    if many_valued:
        before["many"] = _declared(item, old).values_list("many", flat=True).first()
        Attribute.objects.update_or_create(workspace=item.workspace, key=old.attribute, defaults={"many": True})
    fresh = bookkeeping.refresh(touched, actor=actor)
    left = set(bookkeeping.unsettled_conflicts(ids))
    before["mooted"] = {str(one.pk): _snapshot_of_item(one) for one in [*neighbours, *notices] if one not in left}
    for notice in notices:
        reviews.update(notice, state=ReviewItem.State.MOOT, decided_by=actor, decided_at=timezone.now())
    before["filed"] = [str(one.pk) for one in left - {item, *neighbours}]
    after = {str(card.pk): card.memory.version for card in fresh if card in touched}
    reviews.update(item, undo=before | {"after": after}, snoozed_until=None)
    audit.record(
        workspace_id=item.workspace_id,
        actor=actor,
        action="review.decide",
        target=item,
        decision=decision,
        many_valued=many_valued,
    )


def _undo(item: ReviewItem, actor: str) -> None:
    old, new = _locked(item)
    before = item.undo
    if not before or item.state not in (ReviewItem.State.DECIDED, ReviewItem.State.ASKING):
        raise AlreadyDecided(gettext("There is no decision to undo."))
    others = cards.cards_of(item.workspace_id, item.end_user_id).filter(pk__in=before["cards"])
    touched = [old, new, *others.exclude(pk__in=[old.pk, new.pk])]
    if not all(_is_unchanged_since(card, before["after"][str(card.pk)]) for card in touched):
        raise AlreadyDecided(gettext("One of the cards has changed since that decision, so it cannot be undone."))
    if before.get("many", True) is None:
        _declared(item, old).filter(description="").delete()
    elif "many" in before:
        _declared(item, old).update(many=before["many"])
    for card in touched:
        _put_back(card, before["cards"][str(card.pk)], actor)
    filed = bookkeeping.unsettled_conflicts([card.pk for card in touched]).filter(pk__in=before["filed"])
    rivals = _cards_in(filed)
    filed.update(state=ReviewItem.State.MOOT, decided_by=actor, decided_at=timezone.now())
    rivals += _put_back_wording(new, before["cards"][str(new.pk)], actor)
    reviews.update(item, **before["item"])
    _reopen(item, before["mooted"])
    bookkeeping.refresh([*touched, *rivals], actor=actor)
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.undo", target=item)


def _also_replaced_by(card: Card) -> QuerySet[Card]:
    """Return the cards that the hub ended by itself for this one, as a move ends a town and its district."""
    replaced = Card.objects.filter(replaced_by=card, memory__state=State.SUPERSEDED).select_related("memory", "entity")
    return replaced.exclude(ending__in=[Card.Ending.MERGED, Card.Ending.REVIEWED])


def _locked(item: ReviewItem) -> tuple[Card, Card]:
    lock_owner(item.workspace_id, item.end_user_id)
    reviews.read_again(item)
    owned = cards.cards_of(item.workspace_id, item.end_user_id)
    return owned.get(pk=item.memory_id), owned.get(memory=item.other)


def _check(item: ReviewItem, decision: ConflictDecision, reason: str, old: Card, new: Card, many_valued: bool) -> None:
    if item.state not in (*ReviewItem.UNSETTLED, ReviewItem.State.NOTICE):
        raise AlreadyDecided(gettext("This item has already been settled."))
    if item.state == ReviewItem.State.ASKING and decision is ConflictDecision.ASK:
        raise AlreadyDecided(gettext("The agent has already been told to ask."))
    if is_overtaken(item, old, new):
        raise AlreadyDecided(gettext("These cards have changed again since this replacement."))
    if item.kind == bookkeeping.REPLACEMENT and decision is ConflictDecision.ASK:
        raise InvalidInput("decision", gettext("The agent can be told to ask only about a conflict."))
    if item.end_user_id is None and decision is ConflictDecision.ASK:
        raise InvalidInput("decision", gettext("The workspace's knowledge has no user to ask."))
    if decision is ConflictDecision.EDIT and not can_be_reworded(new):
        raise InvalidInput("decision", gettext("A rule is worded from its fields. Change those, under Knowledge."))
    if many_valued and not (decision is ConflictDecision.BOTH and can_be_many_valued(old, new)):
        raise InvalidInput("many_valued", gettext("Only keeping two values of one attribute can make it many-valued."))
    if len(reason) > LONGEST_REASON:
        raise InvalidInput("reason", gettext("A reason may have %(most)d characters.") % {"most": LONGEST_REASON})


def _keep(decision: ConflictDecision, old: Card, new: Card, actor: str, reason: str) -> None:
    """End the cards that the decision does not keep, and revive the older one if it does keep that."""
    kept = {ConflictDecision.OLD: [old], ConflictDecision.BOTH: [old, new], ConflictDecision.NEITHER: []}.get(
        decision, [new]
    )
    for card in (old, new):
        if card not in kept and not (card.ending and kept):
            cards.end_card(
                card=card,
                ending=Card.Ending.REVIEWED,
                at=timezone.now(),
                actor=actor,
                successor=kept[0] if kept else None,
                state=State.SUPERSEDED if kept else State.ARCHIVED,
                reason=reason,
            )
        card.curated, card.confirmed = True, card.confirmed or card in kept
        card.save(update_fields=["curated", "confirmed"])
    if old in kept and old.ending:
        _revive(old, alone=new not in kept, actor=actor, reason=reason or "kept in review")


def _revive(card: Card, *, alone: bool, actor: str, reason: str) -> None:
    """Make an ended card current.

    Alone, it takes over its successor's disputes. Either way it runs out when it would have.
    """
    until = cards.own_end(card)
    if alone:
        editing.restore(memory=card.memory, actor=actor, reason=reason)
    else:
        cards.revive_card(card=card, until=until, actor=actor, reason=reason)
    if card.memory.valid_until != until:
        revise_memory(memory=card.memory, actor=actor, reason=reason, valid_until=until)


def _declared(item: ReviewItem, card: Card) -> QuerySet[Attribute]:
    return Attribute.objects.filter(workspace=item.workspace_id, key=card.attribute)


def _snapshot_of_item(item: ReviewItem) -> dict[str, Any]:
    fields = {name: getattr(item, name) for name in ("state", "decision", "reason", "decided_by", "undo")}
    return fields | {"decided_at": item.decided_at and item.decided_at.isoformat()}


def _snapshot_of_card(card: Card) -> dict[str, Any]:
    return {
        "version": card.memory.version,
        "ending": card.ending,
        "replaced_by_id": card.replaced_by_id and str(card.replaced_by_id),
        "confirmed": card.confirmed,
        "curated": card.curated,
    }


def _is_unchanged_since(card: Card, version: int) -> bool:
    """Whether the card is as it was at that version.

    Content is compared, since a later decision that was itself undone leaves higher versions and no change.
    """
    then = card.memory.revisions.get(version=version)
    return all(getattr(card.memory, name) == getattr(then, name) for name in ("text", "said_on", *_DECIDABLE_FIELDS))


def _put_back(card: Card, snapshot: dict[str, Any], actor: str) -> None:
    fields = dict(snapshot)
    then = card.memory.revisions.get(version=fields.pop("version"))
    changes = {
        name: getattr(then, name) for name in _DECIDABLE_FIELDS if getattr(card.memory, name) != getattr(then, name)
    }
    if changes:
        revise_memory(memory=card.memory, actor=actor, reason="undone", **changes)
    Card.objects.filter(pk=card.pk).update(**fields)


def _put_back_wording(card: Card, snapshot: dict[str, Any], actor: str) -> list[Card]:
    """Undo a reviewer's edit of the card's text. Return the other cards that this has touched."""
    text = card.memory.revisions.get(version=snapshot["version"]).text
    if text == card.memory.text:
        return []
    known = list(bookkeeping.unsettled_conflicts([card.pk]).values_list("pk", flat=True))
    editing.correct(memory=card.memory, text=text, actor=actor, reason="undone")
    # A correction also makes a card sure, and files its clashes, though this wording's have all been filed before.
    _put_back(card, snapshot, actor)
    repeats = bookkeeping.unsettled_conflicts([card.pk]).exclude(pk__in=known)
    rivals = _cards_in(repeats)
    repeats.delete()
    return rivals


def _cards_in(items: QuerySet[ReviewItem]) -> list[Card]:
    return list(Card.objects.filter(pk__in=[pk for pair in items.values_list("memory", "other") for pk in pair]))


def _reopen(item: ReviewItem, records: dict[str, Any]) -> None:
    """Reopen the items that the decision had made moot, where they still apply."""
    applies = Q(memory__state__in=CURRENT_STATES, other__state__in=CURRENT_STATES) | Q(kind=bookkeeping.REPLACEMENT)
    for mooted in ReviewItem.objects.filter(applies, workspace=item.workspace_id, pk__in=records):
        reviews.update(mooted, **records[str(mooted.pk)])
