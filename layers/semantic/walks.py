"""Walking an undirected graph of ids. No database is involved."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple
from uuid import UUID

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
    """`start` and all that it is connected to, the nearest first and, of those, the newest."""
    seen, queue = {start}, deque([Reached(start, 0, None)])
    while queue:
        yield (here := queue.popleft())
        unseen = links.get(here.id, set()) - seen
        seen |= unseen
        queue.extend(Reached(one, here.distance + 1, here.id) for one in sorted(unseen, reverse=True))


def shortest(links: Links, start: UUID, goal: UUID) -> list[UUID]:
    """Both ends included; empty if they are not connected."""
    paths: dict[UUID | None, list[UUID]] = {None: []}
    for here in outwards(links, start):
        paths[here.id] = [*paths[here.previous], here.id]
        if here.id == goal:
            return paths[goal]
    return []


def guesses(links: Links, start: UUID, hubs: Collection[UUID]) -> list[Guess]:
    """The unlinked that share neighbours with `start`, best first. A neighbour of n links removes 1/n of the doubt."""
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
