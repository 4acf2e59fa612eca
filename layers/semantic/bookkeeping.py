"""What follows from a change to cards: which are disputed, which items are moot, which episodes are outdated."""

from collections.abc import Collection, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from layers.core.memories import revise_memory
from layers.core.models import Memory, ReviewItem, Sensitivity, State
from layers.core.models.memories import CURRENT_STATES
from layers.episodic.outdating import set_outdated
from layers.language.statements.attributes import are_alternatives
from layers.language.statements.judge import Odds
from layers.semantic.cards import end_card
from layers.semantic.comparison import SHAPELESS
from layers.semantic.echoes import REPLACED, note_echoes
from layers.semantic.facts import fact_of
from layers.semantic.models import Card, Echo, Evidence, Kind

CONFLICT = "conflict"
REPLACEMENT = "replacement"
_OVERTAKEN = (Card.Ending.CHANGE, Card.Ending.CORRECTION, Card.Ending.DRIFT, Card.Ending.PARTIAL)


def file_item(
    kind: str, old: Card, new: Card, state: str = ReviewItem.State.OPEN, odds: Odds | None = None
) -> ReviewItem:
    return ReviewItem.objects.create(
        workspace_id=old.memory.workspace_id,
        subject_id=old.memory.subject_id,
        kind=kind,
        state=state,
        memory=old.memory,
        other=new.memory,
        odds=as_stored(odds),
    )


def as_stored(odds: Odds | None) -> dict[str, float] | None:
    return {name: round(one, 3) for name, one in odds._asdict().items()} if odds else None


def unsettled_conflicts(ids: Sequence[UUID]) -> QuerySet[ReviewItem]:
    return ReviewItem.objects.filter(
        Q(memory__in=ids) | Q(other__in=ids), kind=CONFLICT, state__in=ReviewItem.UNSETTLED
    )


def refresh(changed: Sequence[Card], *, actor: str) -> list[Card]:
    """Return every card that this may have changed, read afresh: the caller's own objects are stale after it."""
    conflicts = unsettled_conflicts([card.pk for card in changed])
    ids = {card.pk for card in changed} | {pk for pair in conflicts.values_list("memory", "other") for pk in pair}
    conflicts.exclude(memory__state__in=CURRENT_STATES, other__state__in=CURRENT_STATES).update(
        state=ReviewItem.State.MOOT, decided_by=actor, decided_at=timezone.now()
    )
    unsettled = list(unsettled_conflicts(list(ids)).values_list("state", "memory", "other"))
    slots = Q(pk__in=ids)
    for card in changed:
        slots |= Q(entity=card.about_id, attribute=card.attribute) if card.about_id else Q()
    cards = list(Card.objects.filter(slots).select_related("memory", "entity"))
    cards += [card for card in _sealed_in_slots_of(changed) if card not in cards]
    for card in cards:
        if card.pk in ids:
            _mark_dispute(card.memory, {state for state, *pair in unsettled if card.pk in pair}, actor)
    _mark_stability(cards)
    touched = {card.pk for card in changed}
    refresh_episodes([card for card in cards if card.pk in touched], actor=actor)
    retire_portraits([card for card in cards if card.pk in ids and card.memory.state != State.ACTIVE], actor=actor)
    return cards


def refresh_episodes(cards: Sequence[Card], *, actor: str) -> None:
    """Mark the episodes that state these cards, or echo them, as outdated or as current."""
    episodes: set[UUID] = set()
    for card in cards:
        if card.ending in REPLACED and card.subject_id:
            episodes |= note_echoes(card)
    stating = Evidence.objects.filter(card__in=cards).exclude(episode=None).values_list("episode", flat=True)
    episodes.update(stating.union(Echo.objects.filter(card__in=cards).values_list("episode", flat=True)))
    _mark_episodes(episodes, actor)


def recheck_echo(episode: Memory, *, actor: str) -> None:
    """For an episode whose words have been corrected, and may no longer repeat a replaced card."""
    if echoed := list(Card.objects.filter(echoes__episode=episode).select_related("memory")):
        refresh_episodes(echoed, actor=actor)
        episode.refresh_from_db()


def release_echoes(doomed: Collection[UUID], *, actor: str) -> None:
    """Call it before these cards are deleted. What is left of their echoes is current."""
    echoes = Echo.objects.filter(card__in=doomed)
    if episodes := set(echoes.values_list("episode", flat=True)):
        echoes.delete()
        _mark_episodes(episodes - set(doomed), actor)


def retire_portraits(changed: Sequence[Card], *, actor: str) -> None:
    """A short profile holds only while every card that it was written from does."""
    if changed and (subject_id := changed[0].memory.subject_id):
        portraits = Card.objects.filter(
            memory__subject=subject_id, memory__kind=Kind.PORTRAIT, memory__state=State.ACTIVE
        )
        for portrait in portraits.filter(details__cards__has_any_keys=[str(card.pk) for card in changed]):
            withdraw(portrait, actor=actor)


def withdraw_llm_cards(episode: Memory, *, actor: str) -> None:
    """Those that were written from the words which the episode no longer has."""
    own = Card.objects.filter(origin=Card.Origin.LLM, curated=False, confirmed=False, evidence__episode=episode)
    stale = list(own.exclude(memory__state=State.ARCHIVED))
    for card in stale:
        withdraw(card, actor=actor)
    if stale:
        Evidence.objects.filter(card__in=stale).update(episode=None)
        refresh(stale, actor=actor)


def withdraw(card: Card, *, actor: str) -> None:
    end_card(card=card, ending=Card.Ending.STALE, at=timezone.now(), actor=actor, state=State.ARCHIVED)


def _sealed_in_slots_of(changed: Sequence[Card]) -> list[Card]:
    """SQL cannot read their attributes."""
    slots = {(card.about_id, card.attribute) for card in changed if card.about_id}
    if not slots or changed[0].subject_id is None:
        return []
    sealed = Card.objects.filter(memory__subject=changed[0].subject_id, memory__sensitivity=Sensitivity.HIGH)
    return [card for card in sealed.select_related("memory", "entity") if (card.about_id, card.attribute) in slots]


def _mark_dispute(memory: Memory, conflict_states: set[str], actor: str) -> None:
    state = State.DISPUTED if conflict_states else State.ACTIVE
    to_ask = ReviewItem.State.ASKING in conflict_states
    if memory.state in CURRENT_STATES and (memory.state, memory.to_ask) != (state, to_ask):
        reason = (
            "the agent should ask" if to_ask else "a conflict is open" if conflict_states else "its conflict closed"
        )
        revise_memory(memory=memory, actor=actor, reason=reason, state=state, to_ask=to_ask)


def _mark_episodes(ids: Collection[UUID], actor: str) -> None:
    ended = Evidence.objects.filter(episode=OuterRef("pk")).exclude(
        # A statement that a person has ruled out is withheld from its episode, and the rest still holds.
        card__ending__in=["", Card.Ending.PAST, Card.Ending.MERGED, Card.Ending.REVIEWED]
    )
    # The LLM may have misread the turn, so only the user's own later words outdate it through such a card.
    ended = ended.filter(~Q(origin=Card.Origin.LLM) | Q(card__ending__in=_OVERTAKEN))
    # A turn that corrects itself also tells the new fact.
    ended = ended.exclude(
        Exists(Evidence.objects.filter(card=OuterRef("card__replaced_by"), episode=OuterRef("episode")))
    )
    echoed = Echo.objects.filter(episode=OuterRef("pk"), card__ending__in=REPLACED)
    for episode in Memory.objects.filter(pk__in=ids).annotate(is_outdated=Exists(ended) | Exists(echoed)):
        if episode.outdated != episode.is_outdated:
            reason = "its statement ended" if episode.is_outdated else "its statement holds again"
            set_outdated(episode, episode.is_outdated, actor=actor, reason=reason)


def _mark_stability(cards: list[Card]) -> None:
    for card in cards:
        if card.stability != (stability := _stability(card, cards)):
            card.stability = stability
            card.save(update_fields=["stability"])


def _stability(card: Card, cards: list[Card]) -> str:
    history = [card]
    for later in history:
        history += [
            one
            for one in cards
            if one.replaced_by_id == later.pk
            and one not in history
            and one.ending not in (Card.Ending.CORRECTION, Card.Ending.MERGED)
            and not _was_turned_down(one, later)
        ]
    positions = [(fact_of(one).key, one.stance) for one in history]
    if len(set(positions)) < len(positions):
        return Card.Stability.FLIPPING
    if any(_varies_by_context(card, other) for other in cards):
        return Card.Stability.CONTEXTUAL
    return Card.Stability.CHANGED if len(history) > 1 else Card.Stability.STABLE


def _was_turned_down(card: Card, successor: Card) -> bool:
    """It lost a conflict to an older card, which has therefore never changed."""
    return card.ending in (Card.Ending.REVIEWED, Card.Ending.SETTLED) and card.memory.at > successor.memory.at


def _varies_by_context(card: Card, other: Card) -> bool:
    if (
        other.ending
        or card.context == other.context
        or (card.about_id, card.attribute) != (other.about_id, other.attribute)
    ):
        return False
    if card.attribute in (*SHAPELESS, "likes", "prefers"):
        return bool(fact_of(card).key & fact_of(other).key) or are_alternatives(card.value, other.value)
    return True
