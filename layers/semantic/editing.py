"""What a person, or an app on their behalf, does to any memory: correct, pin, archive, restore."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext

from layers.core.embeddings import Embeddings
from layers.core.errors import InvalidInput
from layers.core.memories import raise_sensitivity, revise_memory
from layers.core.models import EndUser, Layer, Memory, Sensitivity, State
from layers.core.models.memories import CURRENT_STATES, ITEM_KIND, VERBATIM
from layers.core.policy import policy_of
from layers.core.sensitive_data import guard, guarded_reason, in_the_clear
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import correct_episode
from layers.language.text import storable
from layers.semantic import bookkeeping, cards
from layers.semantic.bookkeeping import raise_card, review_clashes
from layers.semantic.card_text import read_card_text
from layers.semantic.extraction import domains_of
from layers.semantic.models import Card, CardKind, ForgetRequest
from layers.semantic.rebuilding import reextract
from layers.semantic.rulings import ARCHIVED_BY_A_PERSON, apply_rulings, ruling
from layers.semantic.statements import as_statement

LONGEST_TEXT = 2000


def checked_text(text: str) -> str:
    """Return a memory's text as it can be stored, or raise `InvalidInput` if it is empty or too long."""
    if not 0 < len(text := storable(text).strip()) <= LONGEST_TEXT:
        raise InvalidInput(
            "text", gettext("A memory's text has 1 to %(most)s characters.") % {"most": f"{LONGEST_TEXT:,}"}
        )
    return text


def correct(*, memory: Memory, text: str, actor: str, reason: str = "") -> None:
    """Give a memory a new text. What it no longer says is withheld wherever it stands.

    A card is read again, and disputes whatever it now clashes with. The cards of an episode follow its words.
    """
    with ruling(memory.end_user_id, actor=actor):
        _correct(memory, text, actor, reason)
    memory.refresh_from_db()


def _correct(memory: Memory, text: str, actor: str, reason: str) -> None:
    text, card = checked_text(text), _locked(memory)
    if text == memory.text:
        return
    if memory.kind == ITEM_KIND:
        raise InvalidInput("text", gettext("This text is worded from a stored value. Put a new value, or archive it."))
    text, reason = _guarded(memory, card, text, actor), guarded_reason(reason, memory.workspace)
    if text == memory.text:
        return
    embeddings = Embeddings(memory.workspace_id, memory.end_user_id)
    if card is None:
        correct_episode(memory=memory, text=text, embeddings=embeddings, actor=actor, reason=reason or "corrected")
        if memory.end_user:
            bookkeeping.recheck_echo(memory, actor=actor)
            bookkeeping.withdraw_llm_cards(memory, actor=actor)
            reextract(end_user=memory.end_user, apply=True, actor=actor, only=memory)
        return
    before = as_statement(card)
    changes = read_card_text(card, text) if memory.end_user_id and memory.kind != CardKind.PORTRAIT else {}
    memory.reword(text)
    card.confirmed = True
    card.domains = [] if card.is_encrypted else domains_of(text, embeddings)
    card.save()
    passages = cards.passages_of(card, embeddings)
    changes |= {"text": text, "extractor": VERBATIM, "confidence": 1.0}
    revise_memory(memory=memory, actor=actor, reason=reason or "corrected", passages=passages, **changes)
    bookkeeping.retire_portraits([card], actor=actor)
    # Only a new claim can clash anew: mending a typo must not bring back a conflict that a reviewer has settled.
    only_reworded = replace(before, claim=replace(before.claim, text=text, marker=""))
    if as_statement(card) != only_reworded:
        review_clashes(card, embeddings, actor)


@transaction.atomic
def pin(*, memory: Memory, pinned: bool, actor: str, reason: str = "") -> None:
    """Pin or unpin a memory. A pinned one is loaded in every recall of its owner, for as long as what it says holds.

    An episode's cards are pinned with it, and unpinning either unpins both.
    """
    card, reason = _locked(memory), guarded_reason(reason, memory.workspace)
    if pinned and hasattr(memory, "forgotten"):
        restore(memory=memory, actor=actor)
    if card is None:
        twins = Memory.objects.filter(card__evidence__episode=memory)
        twins = twins.filter(state__in=CURRENT_STATES) if pinned else twins
    else:
        twins = Memory.objects.none() if pinned else Memory.objects.filter(supports__card=card)
    for one in [memory, *twins.distinct()]:
        if one.pinned != pinned:
            revise_memory(memory=one, actor=actor, reason=reason or ("pinned" if pinned else "unpinned"), pinned=pinned)


@transaction.atomic
def set_metadata(*, memory: Memory, metadata: dict[str, Any], actor: str) -> None:
    _locked(memory)
    metadata = in_the_clear(metadata, memory.workspace, memory.sensitivity)
    if memory.metadata != metadata:
        cards.relabel(memory, metadata)
        revise_memory(memory=memory, actor=actor, reason=cards.RELABELLED, metadata=metadata)


def archive(*, memory: Memory, actor: str, reason: str = "") -> None:
    """Take it out of recall, and withhold its statement wherever else that stands."""
    with ruling(memory.end_user_id, actor=actor):
        card, reason = _locked(memory), guarded_reason(reason, memory.workspace) or "archived"
        if memory.was_archived_itself:
            return
        if card is None:
            revise_memory(memory=memory, actor=actor, reason=reason, state=State.ARCHIVED, served=memory.served or None)
            return
        ending = Card.Ending.REVIEWED
        cards.end_card(card=card, ending=ending, at=timezone.now(), actor=actor, state=State.ARCHIVED, reason=reason)
        bookkeeping.refresh([card], actor=actor)


def restore(*, memory: Memory, actor: str, reason: str = "") -> None:
    """Make an archived or superseded statement current. A card then disputes whatever has taken its place.

    It keeps an end that still lies ahead. A card that was superseded when its user asked to forget it is so again.
    """
    with ruling(memory.end_user_id, actor=actor):
        card, reason = _locked(memory), guarded_reason(reason, memory.workspace)
        if card is None and memory.end_user and memory.was_archived_itself:
            # Its card may have been archived too, which shows only once the episode is back.
            _restore(memory, None, actor, reason)
            apply_rulings(memory.end_user, actor=actor)
            memory.refresh_from_db()
        if memory.state in CURRENT_STATES:
            return
        for twin in _twins_out_of_use(memory):
            _restore(twin, _locked(twin), actor, reason)
        if card or memory.served != "":
            _restore(memory, card, actor, reason)
        else:
            _check_released(memory, actor)
    memory.refresh_from_db()


def _twins_out_of_use(memory: Memory) -> list[Memory]:
    """Return the rows of the same statement that would otherwise keep it from being served."""
    if hasattr(memory, "card"):
        episodes = Memory.objects.filter(supports__card=memory.pk)
        return list(episodes.filter(ARCHIVED_BY_A_PERSON).distinct()) if memory.served == "" else []
    drawn = Memory.objects.filter(card__evidence__episode=memory)
    ruled_out = Q(card__ending=Card.Ending.REVIEWED) if memory.served == "" else Q(pk__in=[])
    return list(drawn.filter(ruled_out | Q(forgotten__isnull=False)).distinct())


def _check_released(episode: Memory, actor: str) -> None:
    """Apply the user's rulings, and raise `InvalidInput` if they still withhold the whole episode."""
    apply_rulings(EndUser.objects.get(memory=episode), actor=actor)
    if Memory.objects.filter(pk=episode.pk, served="").exists():
        why = gettext("It only repeats a statement that was archived, rejected or corrected. Bring that one back.")
        raise InvalidInput("state", why)


def _restore(memory: Memory, card: Card | None, actor: str, reason: str) -> None:
    ended = _call_off_deletion(memory)
    if card and ended:
        _end_again(card, ended, actor, reason or "restored")
        return
    if card is None or not card.ending:  # neither the sweep nor a ruling on another row ends a card
        was_withheld = memory.served == ""
        revise_memory(memory=memory, actor=actor, reason=reason or "restored", state=State.ACTIVE)
        if card and was_withheld:
            review_clashes(card, Embeddings(memory.workspace_id, memory.end_user_id), actor)
        return
    if memory.kind == CardKind.PORTRAIT:
        raise InvalidInput("state", gettext("A short profile cannot be restored, since its cards may have changed."))
    until = cards.own_end(card)
    until = until if until and until > timezone.now() else None
    cards.revive_card(card=card, until=until, actor=actor, reason=reason or "restored")
    review_clashes(card, Embeddings(memory.workspace_id, memory.end_user_id), actor)


def _end_again(card: Card, ended: dict[str, Any], actor: str, reason: str) -> None:
    successor = Card.objects.filter(pk=ended["replaced_by"]).first()
    at = card.memory.valid_until or timezone.now()
    cards.end_card(card=card, ending=ended["ending"], at=at, actor=actor, successor=successor, reason=reason)
    bookkeeping.refresh([card], actor=actor)


def _call_off_deletion(memory: Memory) -> dict[str, Any]:
    """Take it out of the user's requests to forget. Return how it had ended before them, if it had."""
    ended: dict[str, Any] = {}
    for request in ForgetRequest.objects.filter(end_user=memory.end_user_id or 0, memory_ids__contains=[memory.pk]):
        request.memory_ids.remove(memory.pk)
        request.restored_ids.append(memory.pk)
        ended |= request.endings.pop(str(memory.pk), {})
        request.save(update_fields=["memory_ids", "restored_ids", "endings"])
    return ended


def _locked(memory: Memory) -> Card | None:
    """Read the memory afresh under its owner's lock. Its card, if it has one, is a person's from now on."""
    if memory.layer == Layer.PROCEDURAL:
        raise InvalidInput("layer", "A skill changes only through review. Use /skills, or its page in the console.")
    lock_owner(memory.workspace_id, memory.end_user_id)
    memory.refresh_from_db()
    Card.objects.filter(pk=memory.pk).update(curated=True)
    if card := Card.objects.filter(pk=memory.pk).first():
        card.memory = memory
    return card


def _guarded(memory: Memory, card: Card | None, text: str, actor: str) -> str:
    """Raise the memory to the new text's sensitivity, and return that text as it may be stored."""
    if memory.end_user_id is None:
        return in_the_clear(text, memory.workspace)
    guarded = guard(text, rules=policy_of(memory.workspace).privacy, asked=memory.sensitivity)
    if memory.kind == CardKind.PORTRAIT and guarded.sensitivity == Sensitivity.HIGH:
        raise InvalidInput("text", gettext("A short profile cannot be encrypted. Write this as a card instead."))
    if card:
        raise_card(card, guarded.sensitivity, actor=actor)
    else:
        raise_sensitivity(memory, guarded.sensitivity)
    return guarded.text
