"""Reading one owner's graph of entities, and the chains of cards that replaced each other."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise, takewhile
from typing import NamedTuple
from uuid import UUID

from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q, QuerySet, Subquery

from layers.core.errors import InvalidInput
from layers.core.memories import put_away
from layers.core.models import Memory, ReviewItem, State, Workspace
from layers.core.models.owners import owned_by
from layers.language.terms import canonical
from layers.semantic import cards
from layers.semantic.cards import readable_by
from layers.semantic.entities import HOLDING, REJECTED
from layers.semantic.models import Card, Entity, Relation

# --- Walking an undirected graph of ids

Links = Mapping[UUID, set[UUID]]
# That two people both know one of this many says nothing about the two.
MOST_LINKS_OF_A_WITNESS = 12


class Reached(NamedTuple):
    id: UUID
    distance: int
    previous: UUID | None


class Guess(NamedTuple):
    id: UUID
    score: float
    common: list[UUID]


def links_of(pairs: Iterable[tuple[UUID, UUID]]) -> Links:
    links = defaultdict(set)
    for one, other in pairs:
        links[one].add(other)
        links[other].add(one)
    return dict(links)


def outwards(links: Links, start: UUID) -> Iterator[Reached]:
    """Yield `start` and all that it is connected to, the nearest first and, of those, the newest."""
    seen, queue = {start}, deque([Reached(start, 0, None)])
    while queue:
        yield (here := queue.popleft())
        unseen = links.get(here.id, set()) - seen
        seen |= unseen
        queue.extend(Reached(one, here.distance + 1, here.id) for one in sorted(unseen, reverse=True))


def shortest(links: Links, start: UUID, goal: UUID) -> list[UUID]:
    """Return the shortest path with both its ends, or an empty list if they are not connected."""
    paths: dict[UUID | None, list[UUID]] = {None: []}
    for here in outwards(links, start):
        paths[here.id] = [*paths[here.previous], here.id]
        if here.id == goal:
            return paths[goal]
    return []


def guesses(links: Links, start: UUID, hubs: Collection[UUID]) -> list[Guess]:
    """Return the unlinked ids that share neighbours with `start`, best first.

    A neighbour of n links removes 1/n of the doubt.
    """
    near, common = links.get(start, set()), defaultdict(list)
    for witness in sorted(near):
        if witness not in hubs and len(links[witness]) <= MOST_LINKS_OF_A_WITNESS:
            for other in links[witness] - near - {start}:
                common[other].append(witness)
    found = [
        Guess(other, round(1 - math.prod(1 - 1 / len(links[witness]) for witness in witnesses), 3), witnesses)
        for other, witnesses in common.items()
    ]
    return sorted(found, key=lambda guess: (-guess.score, guess.id))


# --- Reading one owner's graph, in which a walk follows an edge in either direction

DEEPEST = 3
MOST_NEIGHBOURS = 200


@dataclass(frozen=True)
class Edge:
    """One relation, however many cards give it."""

    source: Entity
    type: str
    target: Entity
    holds: bool
    disputed: bool
    confidence: float
    valid_from: datetime
    valid_until: datetime | None
    cards: list[Card]
    """Its evidence, oldest first. While it holds, only the cards by which it does."""


@dataclass(frozen=True)
class Neighbourhood:
    entities: list[Entity]
    """The centre, then the others, nearest first."""
    distances: dict[UUID, int]
    edges: list[Edge]
    truncated: bool


@dataclass(frozen=True)
class Path:
    entities: list[Entity]
    """From start to goal; empty if nothing connects them."""
    edges: list[Edge]


@dataclass(frozen=True)
class SuggestedLink:
    """A link that nobody has stated. It is never stored or recalled."""

    entity: Entity
    score: float
    common_neighbours: list[Entity]
    inferred: bool = True


def known_entities(*, workspace: Workspace, agent_id: str | None = None) -> QuerySet[Entity]:
    """Return every owner's entities that some card still tells of. Archiving a card takes away what only it knew."""
    cards = Card.objects.filter(readable_by(workspace, agent_id, through="memory"), entity=OuterRef("pk"))
    relations = _relations(workspace, agent_id, ended=True)
    return Entity.objects.filter(
        Exists(cards.exclude(put_away("memory")).exclude(memory__served=""))
        | Exists(relations.filter(source=OuterRef("pk")))
        | Exists(relations.filter(target=OuterRef("pk"))),
        workspace=workspace,
    )


def neighbours(
    *, entity: Entity, depth: int = 1, limit: int = MOST_NEIGHBOURS, ended: bool = False, agent_id: str | None = None
) -> Neighbourhood:
    """Return up to `limit` entities around this one, with every edge among them.

    `ended` adds edges that no longer hold.
    """
    if not 1 <= depth <= DEEPEST:
        raise InvalidInput("depth", f"The depth is 1 to {DEEPEST}.")
    if not 1 <= limit <= MOST_NEIGHBOURS:
        raise InvalidInput("limit", f"The limit is 1 to {MOST_NEIGHBOURS}.")
    relations = _relations_around(entity, agent_id, ended=ended)
    within = takewhile(lambda one: one.distance <= depth, outwards(_links(relations), entity.pk))
    distances = {one.id: one.distance for one in islice(within, limit + 1)}
    return Neighbourhood(
        entities=_entities(entity, distances),
        distances=distances,
        edges=_edges(relations.filter(source__in=distances, target__in=distances)),
        truncated=next(within, None) is not None,
    )


def shortest_path(*, start: Entity, goal: Entity, ended: bool = False, agent_id: str | None = None) -> Path:
    relations = _relations_around(start, agent_id, ended=ended)
    ids = shortest(_links(relations), start.pk, goal.pk)
    edges = _edges(relations.filter(source__in=ids, target__in=ids))
    return Path(
        entities=_entities(start, ids),
        edges=[edge for hop in pairwise(ids) for edge in edges if {edge.source.pk, edge.target.pk} == set(hop)],
    )


def suggestions(*, entity: Entity, limit: int = 10, agent_id: str | None = None) -> list[SuggestedLink]:
    """Suggest links to entities that share neighbours with this one.

    Everything in a user's world is linked to whoever spoke of it, so a speaker is no common neighbour.
    """
    everyone = Entity.objects.filter(owned_by(entity.workspace_id, entity.end_user_id)).in_bulk()
    speakers = {canonical(name) for name in entity.end_user.speakers} if entity.end_user else set()
    hubs = {pk for pk, one in everyone.items() if one.is_user or canonical(one.name) in speakers}
    links = _links(_relations_around(entity, agent_id).filter(source__in=everyone, target__in=everyone))
    return [
        SuggestedLink(everyone[guess.id], guess.score, [everyone[pk] for pk in guess.common])
        for guess in guesses(links, entity.pk, hubs)[:limit]
    ]


def edges_of(*, entity: Entity, agent_id: str | None = None) -> list[Edge]:
    """Return the edges to and from the entity that hold now."""
    return _edges(_relations_around(entity, agent_id).filter(Q(source=entity) | Q(target=entity)))


def _relations(workspace: Workspace, agent_id: str | None, *, ended: bool) -> QuerySet[Relation]:
    kept = ~put_away("card__memory") & ~REJECTED if ended else HOLDING
    return Relation.objects.filter(kept, readable_by(workspace, agent_id, through="card__memory"))


def _relations_around(entity: Entity, agent_id: str | None, *, ended: bool = False) -> QuerySet[Relation]:
    relations = _relations(entity.workspace, agent_id, ended=ended)
    return relations.filter(source__workspace=entity.workspace_id, source__end_user=entity.end_user_id)


def _links(relations: QuerySet[Relation]) -> Links:
    return links_of(relations.values_list("source", "target").distinct())


def _entities(beside: Entity, ids: Collection[UUID]) -> list[Entity]:
    found = Entity.objects.filter(owned_by(beside.workspace_id, beside.end_user_id)).in_bulk(list(ids))
    return [found[pk] for pk in ids]


def _edges(relations: QuerySet[Relation]) -> list[Edge]:
    rows = relations.select_related("source", "target", "card__memory").order_by("card__memory__at", "pk")
    groups = defaultdict(list)
    for row in rows.annotate(holds=ExpressionWrapper(HOLDING, BooleanField())):
        groups[row.source_id, row.type, row.target_id].append(row)
    holding = {key: [row for row in group if row.holds] for key, group in groups.items()}
    return [_edge(holding[key] or group, holds=bool(holding[key])) for key, group in groups.items()]


def _edge(rows: Sequence[Relation], *, holds: bool) -> Edge:
    # What a card only takes for granted neither ends nor is disputed with it.
    ends = [None if row.implied and holds else row.card.memory.valid_until for row in rows]
    return Edge(
        source=rows[0].source,
        type=rows[0].type,
        target=rows[0].target,
        holds=holds,
        disputed=any(row.card.memory.state == State.DISPUTED and not row.implied for row in rows),
        confidence=max(row.card.memory.confidence for row in rows),
        valid_from=rows[0].card.memory.at,
        valid_until=None if None in ends else max(filter(None, ends)),
        cards=[row.card for row in rows],
    )


# --- What was believed when, and which card took the place of which

LONGEST_CHAIN = 100


def held_at(moment: datetime) -> Q:
    """Return the condition that a memory held at that moment.

    A merged card is left out, since the one that took it in says the same. So is one that a person has rejected, which
    never held.
    """
    in_force = Q(valid_until__isnull=True) | Q(valid_until__gt=moment)
    return Q(at__lte=moment) & in_force & ~Q(card__ending=Card.Ending.MERGED) & ~Q(served="")


def chain_of(*, memory: Memory) -> list[Card]:
    """Return a card with those that it replaced and that replaced it, the latest first. Of a long chain, its own part.

    Each has the judge's `odds` on it and its successor, or None.
    """
    owned = cards.cards_of(memory.workspace_id, memory.end_user_id)
    links = links_of(owned.filter(replaced_by__isnull=False).values_list("pk", "replaced_by"))
    ids = [one.id for one in islice(outwards(links, memory.pk), LONGEST_CHAIN)]
    judged = ReviewItem.objects.filter(memory=OuterRef("pk"), other=OuterRef("replaced_by")).order_by("-created_at")
    chain = owned.filter(pk__in=ids).annotate(odds=Subquery(judged.values("odds")[:1]))
    return list(chain.order_by("-memory__at", "-pk"))
