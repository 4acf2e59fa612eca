"""Making one card of current cards that say the same. A false merge loses a fact, so any doubt keeps them apart."""

import json
from collections import defaultdict
from collections.abc import Hashable
from datetime import datetime
from uuid import UUID

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet

from layers.core.embeddings import Embeddings
from layers.core.memories import revise_memory
from layers.core.models import EndUser, ReviewItem, Revision, State
from layers.core.policy import policy_of
from layers.language.dates import first_period_in
from layers.semantic import bookkeeping, cards
from layers.semantic.cards import confidence, rules_for
from layers.semantic.footprints import say_the_same
from layers.semantic.models import Card, CardKind, Evidence, Relation
from layers.semantic.reconciling import inherit_sources
from layers.semantic.statements import as_statement

# The judge is asked about so many of a user's pairs in one run, the most alike first.
MOST_PAIRS = 40
LEAST_COSINE = 0.6

Pair = tuple[Card, Card]


def duplicates(end_user: EndUser, embeddings: Embeddings, *, since: datetime) -> list[Pair]:
    """Find the user's duplicate cards, as pairs of the card that stays and the spare one.

    It is slow and only reads, so it needs no lock. Two cards in different words are compared only if one has changed
    `since`.
    """
    shared = policy_of(end_user.workspace).agents_share_memories
    groups: dict[Hashable, list[Card]] = defaultdict(list)
    for card in sorted(_undisputed(end_user), key=_precedence):
        groups[_must_share(card), "" if shared else card.memory.agent_id].append(card)
    revised = Revision.objects.filter(memory__end_user=end_user, created_at__gt=since)
    changed = set(revised.values_list("memory", flat=True))
    copies, alike = [], []
    for group in groups.values():
        firsts: dict[str, Card] = {}
        copies += [(firsts.setdefault(as_statement(card).claim.letters, card), card) for card in group]
        alike += _alike(list(firsts.values()), changed, embeddings)
    most_alike = [pair for _, pair in sorted(alike, key=lambda one: -one[0]) if not _must_stay(pair[1])][:MOST_PAIRS]
    pairs = [(kept, spare) for kept, spare in copies if kept is not spare and not _must_stay(spare)]
    pairs += sorted(most_alike, key=lambda pair: _precedence(pair[0]))
    texts = [(kept.memory.text, spare.memory.text) for kept, spare in pairs]
    same = say_the_same(texts, rules_for(end_user.workspace, embeddings))
    return [pair for pair, is_same in zip(pairs, same, strict=True) if is_same]


def merge_unless_changed(end_user: EndUser, pair: Pair, *, actor: str) -> bool:
    """Merge a pair, unless either card has been edited or merged since it was judged. Call it under `lock_owner`."""
    fresh = _undisputed(end_user).in_bulk([card.pk for card in pair])
    for card in pair:
        now = fresh.get(card.pk)
        if now is None or (now.memory.text, _must_share(now)) != (card.memory.text, _must_share(card)):
            return False
    kept, spare = (fresh[card.pk] for card in pair)
    if _must_stay(spare):
        return False
    merge(kept=kept, spare=spare, actor=actor)
    return True


def _alike(group: list[Card], changed: set[UUID], embeddings: Embeddings) -> list[tuple[float, Pair]]:
    """Return the near pairs with a changed card, each with its cosine and in the group's order."""
    places = [place for place, card in enumerate(group) if card.pk in changed]
    if len(group) < 2 or not places:
        return []
    vectors = np.stack(embeddings.of([card.memory.text for card in group]))
    found = {}
    for place in places:
        cosines = vectors @ vectors[place]
        for other in np.flatnonzero(cosines >= LEAST_COSINE).tolist():
            found[min(place, other), max(place, other)] = float(cosines[other])
    return [(cosine, (group[first], group[second])) for (first, second), cosine in found.items() if first != second]


def merge(*, kept: Card, spare: Card, actor: str) -> None:
    """Copy the spare card's evidence, sources and relations to the kept one, and end it.

    Call it under `lock_owner`. The spare card keeps its own rows, so that a person can restore it.
    """
    _copy_evidence(kept, spare)
    inherit_sources(kept, spare)
    Relation.objects.bulk_create(
        [
            Relation(card=kept, source_id=one.source_id, type=one.type, target_id=one.target_id, implied=one.implied)
            for one in spare.relations.all()
        ],
        ignore_conflicts=True,
    )
    memory, mentions = kept.memory, list(kept.evidence.values_list("at", "firmness"))
    revise_memory(
        memory=memory,
        actor=actor,
        reason="its duplicate was merged into it",
        confidence=1.0 if memory.confidence == 1 else confidence(mentions),
        at=min(memory.at, spare.memory.at),
        said_on=max(memory.said_on, spare.memory.said_on),
    )
    kept.confirmed = kept.confirmed or len(mentions) > 1
    kept.last_said_at = max(kept.last_said_at, spare.last_said_at)
    kept.save(update_fields=["confirmed", "last_said_at"])
    # It ends where it began, so that no question about the past finds both.
    cards.end_card(card=spare, ending=Card.Ending.MERGED, at=spare.memory.at, successor=kept, actor=actor)
    bookkeeping.refresh([kept, spare], actor=actor)


def _undisputed(end_user: EndUser) -> QuerySet[Card]:
    """Return the user's active cards, but for those that a reviewer has ruled on or a person has brought back."""
    ruled_on = ReviewItem.objects.filter(
        Q(memory=OuterRef("pk")) | Q(other=OuterRef("pk")), state=ReviewItem.State.DECIDED
    )
    once_ended = Revision.objects.filter(memory=OuterRef("pk"), outdated=True)
    active = cards.cards_of(end_user.workspace_id, end_user.pk).filter(memory__state=State.ACTIVE)
    return active.exclude(entity=None).exclude(Exists(ruled_on)).exclude(Exists(once_ended), curated=True)


def _must_stay(card: Card) -> bool:
    """Whether a person has chosen or pinned this very card, or an app holds its id."""
    return card.curated or card.memory.pinned or card.origin == Card.Origin.APP


def _precedence(card: Card) -> tuple[bool, datetime, UUID]:
    return not _must_stay(card), card.memory.at, card.pk


def _must_share(card: Card) -> Hashable:
    """Return what two cards must share, besides their meaning, to be one."""
    memory = card.memory
    return (
        (card.entity_id, memory.speaker, card.stance, card.context),
        # "Tomorrow" is another day each time.
        (
            first_period_in(memory.text, memory.said_on) if memory.is_encrypted else memory.happened_on,
            memory.valid_until,
        ),
        memory.is_encrypted,
        # These decide which recalls load it.
        (memory.kind == CardKind.INSTRUCTION, json.dumps(memory.metadata, sort_keys=True)),
    )


def _copy_evidence(kept: Card, spare: Card) -> None:
    known = set(kept.evidence.exclude(episode=None).values_list("episode", flat=True))
    rows = spare.evidence.order_by("pk").values(
        "episode_id", "origin", "digest", "firmness", "at", "agent_id", "metadata"
    )
    Evidence.objects.bulk_create(Evidence(card=kept, **row) for row in rows if row["episode_id"] not in known)
