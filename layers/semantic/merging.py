"""Making one card of current cards that say the same. A false merge loses a fact, so any doubt keeps them apart."""

import json
from collections import defaultdict
from collections.abc import Hashable

from django.db.models import Exists, OuterRef, Q, QuerySet

from layers.core.memories import revise_memory
from layers.core.models import ReviewItem, Revision, State, Subject
from layers.core.policy import policy_of
from layers.language.dates import pointed_to
from layers.semantic import bookkeeping, cards
from layers.semantic.amending import inherit_sources
from layers.semantic.confidence import confidence
from layers.semantic.models import Card, Evidence, Kind, Relation
from layers.semantic.wording import gist


def duplicates(subject: Subject) -> list[tuple[Card, Card]]:
    """Each spare card, after the card that stays in its place."""
    shared = policy_of(subject.workspace).agents_share_memories
    groups: dict[Hashable, list[Card]] = defaultdict(list)
    for card in _undisputed(subject).order_by("memory__at", "pk"):
        groups[_meaning(card), "" if shared else card.memory.agent_id].append(card)
    pairs = []
    for group in groups.values():
        kept = next(filter(_must_stay, group), group[0])
        pairs += [(kept, card) for card in group if card is not kept and not _must_stay(card)]
    return pairs


def merge(*, kept: Card, spare: Card, actor: str) -> None:
    """Call it under `lock_owner`. The spare card keeps its own rows, so that a person can restore it."""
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


def _undisputed(subject: Subject) -> QuerySet[Card]:
    """Not those that a reviewer has ruled on, nor those that a person has brought back."""
    ruled_on = ReviewItem.objects.filter(
        Q(memory=OuterRef("pk")) | Q(other=OuterRef("pk")), state=ReviewItem.State.DECIDED
    )
    once_ended = Revision.objects.filter(memory=OuterRef("pk"), outdated=True)
    active = cards.cards_of(subject.workspace_id, subject.pk).filter(memory__state=State.ACTIVE)
    return active.exclude(entity=None).exclude(Exists(ruled_on)).exclude(Exists(once_ended), curated=True)


def _must_stay(card: Card) -> bool:
    """A person has chosen or pinned this very card, or an app holds its id."""
    return card.curated or card.memory.pinned or card.origin == Card.Origin.APP


def _meaning(card: Card) -> Hashable:
    memory = card.memory
    return (
        gist(memory.text),
        (card.entity_id, memory.speaker, card.stance, card.context),
        # "Tomorrow" is another day each time.
        (pointed_to(memory.text, memory.said_on) if memory.is_sealed else memory.happened_on, memory.valid_until),
        memory.is_sealed,
        # These decide which recalls load it.
        (memory.kind == Kind.INSTRUCTION, json.dumps(memory.metadata, sort_keys=True)),
    )


def _copy_evidence(kept: Card, spare: Card) -> None:
    known = set(kept.evidence.exclude(episode=None).values_list("episode", flat=True))
    rows = spare.evidence.order_by("pk").values(
        "episode_id", "origin", "digest", "firmness", "at", "agent_id", "metadata"
    )
    Evidence.objects.bulk_create(Evidence(card=kept, **row) for row in rows if row["episode_id"] not in known)
