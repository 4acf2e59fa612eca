"""A reviewer's decision on a conflict or an automatic replacement, and taking it back."""

from enum import StrEnum
from typing import Any

from django.db import transaction
from django.utils import timezone

from layers.core import audit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.memories import revise_memory
from layers.core.models import ReviewItem, State
from layers.language.text import storable
from layers.semantic import bookkeeping, cards, editing
from layers.semantic.comparison import SHAPELESS
from layers.semantic.models import Attribute, Card

LONGEST_REASON = 500


class Decision(StrEnum):
    OLD = "old"
    """On a replacement, this reverses it."""
    NEW = "new"
    BOTH = "both"
    NEITHER = "neither"
    EDIT = "edit"
    """The newer card gets the reviewer's text, and replaces the older."""
    ASK = "ask"
    """Both stay disputed, and every recall tells the agent to ask, until the user's words or a reviewer settle it."""


def can_be_many_valued(old: Card, new: Card) -> bool:
    """Two values of one attribute can; opposite stances, and two dates for one event, cannot."""
    is_a_slot = old.attribute == new.attribute and old.attribute not in (*SHAPELESS, "details", "likes")
    return is_a_slot and old.stance == new.stance and len(old.attribute) <= 100


@transaction.atomic
def decide(
    *, item: ReviewItem, decision: Decision, actor: str, reason: str = "", text: str = "", many_valued: bool = False
) -> ReviewItem:
    """Raise `AlreadyDecided` if another reviewer, or newer evidence, got there first."""
    item, old, new = _locked(item)
    _check(item, decision, reason, old, new, many_valued)
    before: dict[str, Any] = {"state": item.state, "cards": {str(card.pk): _standing(card) for card in (old, new)}}
    item.state = ReviewItem.State.ASKING if decision is Decision.ASK else ReviewItem.State.DECIDED
    item.decision, item.reason, item.decided_by, item.decided_at = decision, storable(reason), actor, timezone.now()
    item.save()
    if decision is not Decision.ASK:
        _keep(decision, old, new, actor, item.reason)
    if decision is Decision.EDIT:
        editing.correct(memory=new.memory, text=text, actor=actor, reason=item.reason)
    if many_valued:
        before["many"] = (
            Attribute.objects.filter(workspace=item.workspace, key=old.attribute).values_list("many", flat=True).first()
        )
        Attribute.objects.update_or_create(workspace=item.workspace, key=old.attribute, defaults={"many": True})
    fresh = bookkeeping.refresh([old, new], actor=actor)
    item.undo = before | {"after": {str(card.pk): card.memory.version for card in fresh if card.pk in (old.pk, new.pk)}}
    item.save(update_fields=["undo"])
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.decide", target=item, decision=decision)
    return item


@transaction.atomic
def undo(*, item: ReviewItem, actor: str) -> ReviewItem:
    """Put both cards and the item back as they were, unless either card has changed since."""
    item, old, new = _locked(item)
    if not item.undo or item.state not in (ReviewItem.State.DECIDED, ReviewItem.State.ASKING):
        raise AlreadyDecided("There is no decision to undo.")
    if any(card.memory.version != item.undo["after"][str(card.pk)] for card in (old, new)):
        raise AlreadyDecided("One of the cards has changed since that decision, so it cannot be undone.")
    if "many" in item.undo:
        declared = Attribute.objects.filter(workspace=item.workspace, key=old.attribute)
        declared.delete() if item.undo["many"] is None else declared.update(many=item.undo["many"])
    for card in (new, old):
        _put_back(card, item.undo["cards"][str(card.pk)], actor)
    item.state, item.undo = item.undo["state"], {}
    item.decision = item.reason = item.decided_by = ""
    item.decided_at = None
    item.save()
    bookkeeping.refresh([old, new], actor=actor)
    audit.record(workspace_id=item.workspace_id, actor=actor, action="review.undo", target=item)
    return item


def _locked(item: ReviewItem) -> tuple[ReviewItem, Card, Card]:
    cards.lock_owner(item.workspace_id, item.subject_id)
    item = ReviewItem.objects.get(pk=item.pk)
    found = Card.objects.select_related("memory", "entity")
    return item, found.get(pk=item.memory_id), found.get(memory=item.other)


def _check(item: ReviewItem, decision: Decision, reason: str, old: Card, new: Card, many_valued: bool) -> None:
    if item.state not in (*ReviewItem.UNSETTLED, ReviewItem.State.NOTICE):
        raise AlreadyDecided("This item has already been settled.")
    if item.kind == bookkeeping.REPLACEMENT and (old.replaced_by_id != new.pk or new.replaced_by_id):
        raise AlreadyDecided("These cards have changed again since this replacement.")
    if item.kind == bookkeeping.REPLACEMENT and decision is Decision.ASK:
        raise InvalidInput("decision", "The agent can be told to ask only about a conflict.")
    if many_valued and not (decision is Decision.BOTH and can_be_many_valued(old, new)):
        raise InvalidInput("many_valued", "Only keeping two values of one attribute can make it many-valued.")
    if len(reason) > LONGEST_REASON:
        raise InvalidInput("reason", f"A reason may have {LONGEST_REASON} characters.")


def _keep(decision: Decision, old: Card, new: Card, actor: str, reason: str) -> None:
    kept = {Decision.OLD: [old], Decision.BOTH: [old, new], Decision.NEITHER: []}.get(decision, [new])
    for card in (old, new):
        if card in kept and card.replaced_by_id in (old.pk, new.pk):
            cards.revive_card(card=card, actor=actor, reason=reason or "kept in review")
        elif card not in kept and not (card.ending and kept):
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


def _standing(card: Card) -> dict[str, Any]:
    return {
        "version": card.memory.version,
        "ending": card.ending,
        "replaced_by_id": card.replaced_by_id and str(card.replaced_by_id),
        "confirmed": card.confirmed,
        "curated": card.curated,
    }


def _put_back(card: Card, standing: dict[str, Any], actor: str) -> None:
    fields = dict(standing)
    then = card.memory.revisions.get(version=fields.pop("version"))
    editing.correct(memory=card.memory, text=then.text, actor=actor, reason="undone")
    changes = {name: getattr(then, name) for name in ("state", "outdated", "valid_until", "confidence")}
    if any(getattr(card.memory, name) != value for name, value in changes.items()):
        revise_memory(memory=card.memory, actor=actor, reason="undone", **changes)
    Card.objects.filter(pk=card.pk).update(**fields)
