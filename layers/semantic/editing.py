"""What a person, or an app on their behalf, does to any memory: correct, pin, archive, restore."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import dormancy
from layers.core.embeddings import Embeddings
from layers.core.errors import InvalidInput
from layers.core.guarding import guard
from layers.core.memories import raise_sensitivity, revise_memory
from layers.core.models import Layer, Memory, ReviewItem, Sensitivity, State
from layers.core.models.memories import CURRENT_STATES, ITEM_KIND, VERBATIM
from layers.core.policy import policy_of
from layers.core.remarks import guarded_reason, in_the_clear
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import correct_episode
from layers.language.text import storable
from layers.semantic import bookkeeping, cards, evidence
from layers.semantic.comparison import Link, compare
from layers.semantic.extraction import domains_of
from layers.semantic.facts import fact_of, rules_for
from layers.semantic.models import Card, Kind
from layers.semantic.rebuilding.service import reextract
from layers.semantic.rereading import read_again
from layers.semantic.sealing import raise_card
from layers.semantic.sharing import within_reach

LONGEST_TEXT = 2000


def checked_text(text: str) -> str:
    if not 0 < len(text := storable(text).strip()) <= LONGEST_TEXT:
        raise InvalidInput(
            "text", gettext("A memory's text has 1 to %(most)s characters.") % {"most": f"{LONGEST_TEXT:,}"}
        )
    return text


@transaction.atomic
def correct(*, memory: Memory, text: str, actor: str, reason: str = "") -> None:
    """A card is read again, and disputes whatever it now clashes with. The cards of an episode follow its words."""
    text, card = checked_text(text), _locked(memory)
    if text == memory.text:
        return
    if memory.kind == ITEM_KIND:
        raise InvalidInput("text", gettext("This text is worded from a stored value. Put a new value, or archive it."))
    text, reason = _guarded(memory, card, text, actor), guarded_reason(reason, memory.workspace)
    if text == memory.text:
        return
    embeddings = Embeddings(memory.workspace_id, memory.subject_id)
    if card is None:
        correct_episode(memory=memory, text=text, embeddings=embeddings, actor=actor, reason=reason or "corrected")
        if memory.subject:
            bookkeeping.withdraw_llm_cards(memory, actor=actor)
            reextract(subject=memory.subject, apply=True, actor=actor, only=memory)
            memory.refresh_from_db()
        return
    before = fact_of(card)
    changes = read_again(card, text) if memory.subject_id and memory.kind != Kind.PORTRAIT else {}
    memory.text, card.confirmed = text, True
    card.domains = [] if card.is_sealed else domains_of(text, embeddings)
    card.save()
    passages = cards.passages_of(card, embeddings)
    changes |= {"text": text, "extractor": VERBATIM, "confidence": 1.0}
    revise_memory(memory=memory, actor=actor, reason=reason or "corrected", passages=passages, **changes)
    bookkeeping.retire_portraits([card], actor=actor)
    # Only a new claim can clash anew: mending a typo must not bring back a conflict that a reviewer has settled.
    if replace(before, text=text, marker="") != fact_of(card):
        _review_clashes(card, embeddings, actor)
    memory.refresh_from_db()


@transaction.atomic
def pin(*, memory: Memory, pinned: bool, actor: str, reason: str = "") -> None:
    """A pinned memory is loaded in every recall of its owner."""
    _locked(memory)
    if pinned and hasattr(memory, "forgotten"):
        restore(memory=memory, actor=actor)
    if memory.pinned != pinned:
        reason = guarded_reason(reason, memory.workspace)
        revise_memory(memory=memory, actor=actor, reason=reason or ("pinned" if pinned else "unpinned"), pinned=pinned)


@transaction.atomic
def set_metadata(*, memory: Memory, metadata: dict[str, Any], actor: str) -> None:
    _locked(memory)
    metadata = in_the_clear(metadata, memory.workspace, memory.sensitivity)
    if memory.metadata != metadata:
        evidence.relabel(memory, metadata)
        revise_memory(memory=memory, actor=actor, reason=evidence.RELABELLED, metadata=metadata)


@transaction.atomic
def archive(*, memory: Memory, actor: str, reason: str = "") -> None:
    card, reason = _locked(memory), guarded_reason(reason, memory.workspace)
    if memory.state == State.ARCHIVED and not hasattr(memory, "forgotten"):
        return
    if card is None:
        revise_memory(memory=memory, actor=actor, reason=reason or "archived", state=State.ARCHIVED)
        return
    cards.end_card(
        card=card,
        ending=Card.Ending.REVIEWED,
        at=timezone.now(),
        actor=actor,
        state=State.ARCHIVED,
        reason=reason or "archived",
    )
    bookkeeping.refresh([card], actor=actor)


@transaction.atomic
def restore(*, memory: Memory, actor: str, reason: str = "") -> None:
    """Make an archived or superseded memory current. A card then disputes whatever has taken its place.

    It keeps an end that still lies ahead.
    """
    card, reason = _locked(memory), guarded_reason(reason, memory.workspace)
    if memory.state in CURRENT_STATES:
        return
    if card is None or not card.ending:  # the sweep ends no card
        revise_memory(memory=memory, actor=actor, reason=reason or "restored", state=State.ACTIVE)
        return
    if memory.kind == Kind.PORTRAIT:
        raise InvalidInput("state", gettext("A short profile cannot be restored, since its cards may have changed."))
    until = cards.own_end(card)
    until = until if until and until > timezone.now() else None
    cards.revive_card(card=card, until=until, actor=actor, reason=reason or "restored")
    _review_clashes(card, Embeddings(memory.workspace_id, memory.subject_id), actor)
    memory.refresh_from_db()


def _locked(memory: Memory) -> Card | None:
    """Read the memory afresh under its owner's lock. Its card, if it has one, is a person's from now on."""
    if memory.layer == Layer.PROCEDURAL:
        raise InvalidInput("layer", "A skill changes only through review. Use /skills, or its page in the console.")
    lock_owner(memory.workspace_id, memory.subject_id)
    memory.refresh_from_db()
    Card.objects.filter(pk=memory.pk).update(curated=True)
    if card := Card.objects.filter(pk=memory.pk).first():
        card.memory = memory
    return card


def _guarded(memory: Memory, card: Card | None, text: str, actor: str) -> str:
    """The new text as it may be stored, once the memory has been raised to its level."""
    if memory.subject_id is None:
        return in_the_clear(text, memory.workspace)
    guarded = guard(text, rules=policy_of(memory.workspace).privacy, asked=memory.sensitivity)
    if memory.kind == Kind.PORTRAIT and guarded.sensitivity == Sensitivity.HIGH:
        raise InvalidInput("text", gettext("A short profile cannot be encrypted. Write this as a card instead."))
    if card:
        raise_card(card, guarded.sensitivity, actor=actor)
    else:
        raise_sensitivity(memory, guarded.sensitivity)
    return guarded.text


def _review_clashes(card: Card, embeddings: Embeddings, actor: str) -> None:
    if card.ending or card.about_id is None:
        bookkeeping.refresh([card], actor=actor)
        return
    rules = rules_for(embeddings)
    current = cards.cards_of(card.memory.workspace_id, card.memory.subject_id).filter(ending="").exclude(pk=card.pk)
    others = [one for one in current.filter(Q(entity=card.about_id) | ~Q(about="")) if one.about_id == card.about_id]
    pairs = [sorted([card, other], key=lambda one: one.last_said_at) for other in within_reach(card, others)]
    clashing = {
        frozenset({old.pk, new.pk}): (old, new)
        for old, new in pairs
        if compare(fact_of(old), fact_of(new), rules) in (Link.CLASH, Link.UNSURE)
    }
    touched = [card, *(one for pair in clashing.values() for one in pair)]
    for item in bookkeeping.unsettled_conflicts([card.pk]):
        if not clashing.pop(frozenset({item.memory_id, item.other_id}), None):
            item.state, item.decided_by, item.decided_at = ReviewItem.State.MOOT, actor, timezone.now()
            item.save(update_fields=["state", "decided_by", "decided_at"])
            touched += Card.objects.filter(pk__in=[item.memory_id, item.other_id])
    for old, new in clashing.values():
        dormancy.wake_asked_for([old.pk, new.pk], actor=actor)
        bookkeeping.file_item(bookkeeping.CONFLICT, old, new)
    bookkeeping.refresh(touched, actor=actor)
