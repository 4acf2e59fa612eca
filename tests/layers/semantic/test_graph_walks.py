import random
from itertools import pairwise, product
from uuid import UUID

import pytest

from layers.semantic import graph

NODES = [UUID(int=number) for number in range(20)]


@pytest.mark.parametrize("seed", range(20))
def test_walks_agree_with_the_distances_between_all_pairs(seed):
    chance = random.Random(seed)
    pairs = [tuple(chance.sample(NODES, 2)) for _ in range(chance.randrange(40))]
    far = {(a, b): 0 if a == b else 1 if {(a, b), (b, a)} & set(pairs) else 99 for a, b in product(NODES, NODES)}
    for via, a, b in product(NODES, NODES, NODES):
        far[a, b] = min(far[a, b], far[a, via] + far[via, b])
    links, start = graph.links_of(pairs), NODES[0]

    reached = [(one.distance, one.id) for one in graph.outwards(links, start)]
    assert sorted(reached) == sorted((far[start, one], one) for one in NODES if far[start, one] < 99)
    assert reached == sorted(reached, key=lambda pair: pair[0])
    for goal in NODES:
        path = graph.shortest(links, start, goal)
        assert len(path) == (far[start, goal] + 1) % 100
        assert all(far[hop] == 1 for hop in pairwise(path))
    assert {guess.id for guess in graph.guesses(links, start, ())} == {one for one in NODES if far[start, one] == 2}


def test_a_hub_suggests_nothing_and_two_common_neighbours_beat_one():
    start, hub, left, right, likely, possible, *crowd = NODES
    pairs = [(start, left), (start, right), (left, likely), (right, likely), (right, possible)]
    links = graph.links_of([*pairs, *((hub, one) for one in [start, *crowd])])
    assert [guess.id for guess in graph.guesses(links, start, ())] == [likely, possible]
