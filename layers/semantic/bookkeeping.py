"""Keeping in step what follows from a change to cards: disputes, review items, outdated episodes and encryption."""

from collections.abc import Collection, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from pgvector import HalfVector
from pgvector.django import CosineDistance

from layers.core import memories
from layers.core.embeddings import Embeddings
from layers.core.memories import raise_sensitivity, revise_memory
from layers.core.models import Layer, Memory, Passage, ReviewItem, Sensitivity, State
from layers.core.models.encryption import keyed_digest
from layers.core.models.memories import CURRENT_STATES
from layers.core.models.owners import owned_by
from layers.episodic.outdating import set_outdated
from layers.language.model_io import JudgeOdds
from layers.language.statements.attributes import are_alternatives
from layers.language.statements.figures import figures
from layers.language.terms import canonical
from layers.semantic import cards
from layers.semantic.cards import end_card, rules_for, within_reach
from layers.semantic.comparison import SHAPELESS, Link, nearest, verdicts
from layers.semantic.echoes import REPLACED, note_echoes
from layers.semantic.models import Card, CardKind, Echo, Entity, Evidence
from layers.semantic.statements import as_statement

CONFLICT = "conflict"
REPLACEMENT = "replacement"
_OVERTAKEN = (Card.Ending.CHANGE, Card.Ending.CORRECTION, Card.Ending.DRIFT, Card.Ending.PARTIAL)


def file_item(
    kind: str, old: Card, new: Card, state: str = ReviewItem.State.OPEN, odds: JudgeOdds | None = None
) -> ReviewItem:
    """File a conflict or a replacement between two cards for review."""
    return ReviewItem.objects.create(
        workspace_id=old.memory.workspace_id,
        end_user_id=old.memory.end_user_id,
        kind=kind,
        state=state,
        memory=old.memory,
        other=new.memory,
        odds=as_stored(odds),
    )


def as_stored(odds: JudgeOdds | None) -> dict[str, float] | None:
    """Return the judge's odds as a review item keeps them."""
    return {name: round(one, 3) for name, one in odds._asdict().items()} if odds else None


def unsettled_conflicts(ids: Sequence[UUID]) -> QuerySet[ReviewItem]:
    return ReviewItem.objects.filter(
        Q(memory__in=ids) | Q(other__in=ids), kind=CONFLICT, state__in=ReviewItem.UNSETTLED
    )


def refresh(changed: Sequence[Card], *, actor: str) -> list[Card]:
    """Bring disputes, review items, stability, episodes and short profiles in line with cards that have changed.

    Return every card that this may have changed, read afresh: the caller's own objects are stale after it.
    """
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
    cards += [card for card in _encrypted_in_slots_of(changed) if card not in cards]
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
        if card.ending in REPLACED and card.end_user_id:
            episodes |= note_echoes(card)
    stating = Evidence.objects.filter(card__in=cards).exclude(episode=None).values_list("episode", flat=True)
    episodes.update(stating.union(Echo.objects.filter(card__in=cards).values_list("episode", flat=True)))
    _mark_episodes(episodes, actor)


def recheck_echo(episode: Memory, *, actor: str) -> None:
    """Check again whether an episode whose words have been corrected still repeats a replaced card."""
    if echoed := list(Card.objects.filter(echoes__episode=episode).select_related("memory")):
        refresh_episodes(echoed, actor=actor)
        episode.refresh_from_db()


def release_echoes(doomed: Collection[UUID], *, actor: str) -> None:
    """Make current the episodes that were outdated only as echoes of these cards. Call it before deleting them."""
    echoes = Echo.objects.filter(card__in=doomed)
    if episodes := set(echoes.values_list("episode", flat=True)):
        echoes.delete()
        _mark_episodes(episodes - set(doomed), actor)


def retire_portraits(changed: Sequence[Card], *, actor: str) -> None:
    """Withdraw the short profiles that were written from any of these cards."""
    if changed and (end_user_id := changed[0].memory.end_user_id):
        portraits = Card.objects.filter(
            memory__end_user=end_user_id, memory__kind=CardKind.PORTRAIT, memory__state=State.ACTIVE
        )
        for portrait in portraits.filter(details__cards__has_any_keys=[str(card.pk) for card in changed]):
            withdraw(portrait, actor=actor)


def withdraw_llm_cards(episode: Memory, *, actor: str) -> None:
    """Withdraw the LLM's cards that were written from words which the episode no longer has."""
    own = Card.objects.filter(origin=Card.Origin.LLM, curated=False, confirmed=False, evidence__episode=episode)
    stale = list(own.exclude(memory__state=State.ARCHIVED))
    for card in stale:
        withdraw(card, actor=actor)
    if stale:
        Evidence.objects.filter(card__in=stale).update(episode=None)
        refresh(stale, actor=actor)


def withdraw(card: Card, *, actor: str) -> None:
    """Archive a card whose source has changed."""
    end_card(card=card, ending=Card.Ending.STALE, at=timezone.now(), actor=actor, state=State.ARCHIVED)


def _encrypted_in_slots_of(changed: Sequence[Card]) -> list[Card]:
    """Return the encrypted cards with the same entity and attribute as one of these, which SQL cannot tell."""
    slots = {(card.about_id, card.attribute) for card in changed if card.about_id}
    if not slots or changed[0].end_user_id is None:
        return []
    encrypted = Card.objects.filter(memory__end_user=changed[0].end_user_id, memory__sensitivity=Sensitivity.HIGH)
    return [card for card in encrypted.select_related("memory", "entity") if (card.about_id, card.attribute) in slots]


def _mark_dispute(memory: Memory, conflict_states: set[str], actor: str) -> None:
    state = State.DISPUTED if conflict_states else State.ACTIVE
    to_ask = ReviewItem.State.ASKING in conflict_states
    if memory.state in CURRENT_STATES and (memory.state, memory.to_ask) != (state, to_ask):
        reason = (
            "the agent should ask" if to_ask else "a conflict is open" if conflict_states else "its conflict closed"
        )
        revise_memory(memory=memory, actor=actor, reason=reason, state=state, to_ask=to_ask)


def _mark_episodes(ids: Collection[UUID], actor: str) -> None:
    """Mark each episode as outdated if a card that it states or echoes has ended, and else as current."""
    ended = Evidence.objects.filter(episode=OuterRef("pk")).exclude(
        # A statement that a person has ruled out is withheld from its episode, and the rest still holds.
        card__ending__in=["", Card.Ending.PAST, Card.Ending.MERGED, Card.Ending.REVIEWED]
    )
    # The LLM may have misread the message, so only the user's own later words outdate it through such a card.
    ended = ended.filter(~Q(origin=Card.Origin.LLM) | Q(card__ending__in=_OVERTAKEN))
    # A message that corrects itself also tells the new fact.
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
    """Tell from a card's predecessors and neighbours whether it is stable, changed, flipping or contextual."""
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
    positions = [(as_statement(one).claim.value_terms, one.stance) for one in history]
    if len(set(positions)) < len(positions):
        return Card.Stability.FLIPPING
    if any(_varies_by_context(card, other) for other in cards):
        return Card.Stability.CONTEXTUAL
    return Card.Stability.CHANGED if len(history) > 1 else Card.Stability.STABLE


def _was_turned_down(card: Card, successor: Card) -> bool:
    """Whether it lost a conflict to an older card, which has therefore never changed."""
    return card.ending in (Card.Ending.REVIEWED, Card.Ending.SETTLED) and card.memory.at > successor.memory.at


def _varies_by_context(card: Card, other: Card) -> bool:
    if (
        other.ending
        or card.context == other.context
        or (card.about_id, card.attribute) != (other.about_id, other.attribute)
    ):
        return False
    if card.attribute in (*SHAPELESS, "likes", "prefers"):
        shared = as_statement(card).claim.value_terms & as_statement(other).claim.value_terms
        return bool(shared) or are_alternatives(card.value, other.value)
    return True


# --- Raising a stored card's sensitivity


def raise_card(card: Card, level: str, *, actor: str) -> None:
    """Raise a card's sensitivity. High removes its entities, relations and domains. Call it under its owner's lock."""
    was_encrypted = card.is_encrypted
    raise_sensitivity(card.memory, level)
    if was_encrypted or not card.is_encrypted:
        return
    named = [pk for ids in [(card.entity_id,), *card.relations.values_list("source", "target")] for pk in ids if pk]
    if card.entity and not card.entity.is_user and card.entity.name != card.memory.speaker:
        card.about, card.entity = str(card.entity.pk), None
    card.domains = []
    card.save()
    card.relations.all().delete()
    Entity.objects.filter(pk__in=named, is_user=False, cards=None, outgoing=None, incoming=None).delete()
    for evidence in card.evidence.all():
        Evidence.objects.filter(pk=evidence.pk).update(digest=keyed_digest(evidence.digest, card.end_user_id))
    retire_portraits([card], actor=actor)


# --- Filing the conflicts of a card that is stored already

# One problem may have had several solutions, and one topic has several experts.
NEVER_CLASH = (CardKind.CASE, CardKind.EXPERTISE)
# A workspace may have thousands of texts, so the database picks these for `nearest` to choose from.
MOST_KNOWLEDGE = 30


def review_clashes(card: Card, embeddings: Embeddings, actor: str) -> None:
    """File the conflicts of a card that was reworded, has come back or is new knowledge. Close those that are over."""
    is_knowledge = card.memory.end_user_id is None
    is_comparable = card.memory.kind not in NEVER_CLASH if is_knowledge else card.about_id is not None
    if card.ending or card.memory.served == "" or not is_comparable:
        refresh([card], actor=actor)
        return
    rules = rules_for(card.memory.workspace, embeddings)
    current = cards.cards_of(card.memory.workspace_id, card.memory.end_user_id).filter(ending="").exclude(pk=card.pk)
    current = current.exclude(memory__served="")
    current = current.exclude(memory__kind=CardKind.PORTRAIT)
    others = within_reach(card, _rival_knowledge(card, current, embeddings) if is_knowledge else current)
    near = [others[place] for place in nearest(as_statement(card), list(map(as_statement, others)), rules)]
    pairs = [sorted([card, other], key=lambda one: one.last_said_at) for other in near]
    found = verdicts([(as_statement(old), as_statement(new)) for old, new in pairs], rules)
    clashing = {
        frozenset({old.pk, new.pk}): (old, new, verdict.odds)
        for (old, new), verdict in zip(pairs, found, strict=True)
        if verdict.link not in (None, Link.SAME)
    }
    touched = [card, *(one for old, new, _ in clashing.values() for one in (old, new))]
    for item in unsettled_conflicts([card.pk]):
        if not clashing.pop(frozenset({item.memory_id, item.other_id}), None):
            item.state, item.decided_by, item.decided_at = ReviewItem.State.MOOT, actor, timezone.now()
            item.save(update_fields=["state", "decided_by", "decided_at"])
            touched += Card.objects.filter(pk__in=[item.memory_id, item.other_id])
    for old, new, odds in clashing.values():
        memories.wake_asked_for([old.pk, new.pk], actor=actor)
        file_item(CONFLICT, old, new, odds=odds)
    refresh(touched, actor=actor)


def _rival_knowledge(card: Card, current: QuerySet[Card], embeddings: Embeddings) -> list[Card]:
    """Return the nearest texts and rules that apply where this one does."""
    (vector,) = embeddings.of([card.memory.text])
    # One table at a time: before its statistics are fresh, as during an import, Postgres plans the join badly.
    passages = Passage.objects.filter(
        owned_by(card.memory.workspace_id, None),
        layer=Layer.SEMANTIC,
        state__in=CURRENT_STATES,
        space=embeddings.space_id,
    ).exclude(memory=card.pk)
    near = passages.order_by(CosineDistance("vector", HalfVector(vector))).values_list("memory", flat=True)
    others = current.exclude(memory__kind__in=NEVER_CLASH).filter(pk__in=list(near[:MOST_KNOWLEDGE])).order_by("pk")
    return [other for other in others if _apply_together(card, other)]


def _apply_together(one: Card, other: Card) -> bool:
    """Whether two pieces of knowledge apply in the same cases, and so can clash.

    A rule with a further condition is an exception to the other. Texts that differ in several figures, as "size 2 costs
    5" and "size 3 costs 7" do, are rows of one table.
    """
    if len(figures(one.memory.text).keys() - figures(other.memory.text).keys()) > 1:
        return False
    first, second = _condition(one), _condition(other)
    return first.keys() == second.keys() and all(first[name] & second[name] for name in first)


def _condition(card: Card) -> dict[str, set[str]]:
    return {canonical(name): set(map(canonical, values)) for name, values in card.details.get("condition", {}).items()}
