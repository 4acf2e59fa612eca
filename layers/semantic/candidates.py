"""Which of a user's cards a new statement is compared with. The judge is too slow to be asked about them all."""

from collections.abc import Sequence

import numpy as np

from layers.language.statements.attributes import topic_of
from layers.semantic.comparison import SHAPELESS, TASTES, Fact, Rules, may_bear_on

# How many cards a statement meets, and from what score. A change often shares no word with what it ends.
FOR_A_CHANGE, FOR_A_STATEMENT = (6, 0.15), (2, 0.5)
# The same where the reader does not expect it to last.
FOR_A_DOUBTFUL_CHANGE, FOR_A_DOUBTFUL_STATEMENT = (2, 0.3), (1, 0.8)
# With no more cards than this, all are compared.
FEW = 2
# What each adds to the cosine.
SAME_ATTRIBUTE, SHARED_WORDS = 0.35, 0.4


def nearest(new: Fact, held: Sequence[Fact], rules: Rules) -> list[int]:
    """Their places in `held`, the nearest first. Any with the same words or declared attribute is among them."""
    places = [place for place, one in enumerate(held) if may_bear_on(one, new)]
    if len(places) <= FEW:
        return places
    own, *others = rules.vectors([new.text, *(held[place].text for place in places)])
    cosines = (np.stack(others) @ own).tolist()
    scores = {place: cosine + _kinship(held[place], new) for place, cosine in zip(places, cosines, strict=True)}
    most, least = _reach(new)
    ranked = sorted(places, key=scores.__getitem__, reverse=True)
    return [
        place
        for rank, place in enumerate(ranked)
        if (rank < most and scores[place] >= least) or _must_meet(held[place], new, rules)
    ]


def _reach(new: Fact) -> tuple[int, float]:
    if new.is_doubtful:
        return FOR_A_DOUBTFUL_CHANGE if new.marker else FOR_A_DOUBTFUL_STATEMENT
    return FOR_A_CHANGE if new.marker else FOR_A_STATEMENT


def _kinship(old: Fact, new: Fact) -> float:
    shared = len(old.words & new.words) / max(min(len(old.words), len(new.words)), 1)
    is_telling = new.attribute not in (*SHAPELESS, *TASTES, "details") and old.entity == new.entity
    is_one_topic = old.attribute == new.attribute or topic_of(old.attribute) == topic_of(new.attribute) != ""
    return SHARED_WORDS * shared + (SAME_ATTRIBUTE if is_telling and is_one_topic else 0)


def _must_meet(old: Fact, new: Fact, rules: Rules) -> bool:
    is_declared = new.attribute in rules.declared_many and (old.entity, old.attribute) == (new.entity, new.attribute)
    return is_declared or old.letters == new.letters
