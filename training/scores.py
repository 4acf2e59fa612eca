"""How well the judge and the reader do, in the terms of what a hub would then do with their answers."""

from collections.abc import Sequence

from layers.language.model_io import Vector
from layers.language.statements.tags import Tagged
from training.labels import overlap
from training.pairs import Link, Pair
from training.turns import Turn

# A hub would replace or merge at the first, and dispute where replacing and conflicting together reach the second.
ACT_AT, DISPUTE_AT = 0.7, 0.55
# For each figure, the links that it is about and the outcomes that count.
JUDGE_FIGURES = {
    "changes followed": ("R", {"replaced"}),
    "changes or clashes noticed": ("RC", {"replaced", "disputed"}),
    "repeats merged": ("S", {"merged"}),
    "true facts lost": ("O", {"replaced", "merged"}),
    "needless disputes": ("OS", {"disputed"}),
}


def outcome_of(odds: Vector) -> str:
    by_link = dict(zip(Link, odds.tolist(), strict=True))
    if by_link[Link.REPLACES] >= ACT_AT:
        return "replaced"
    if by_link[Link.REPEATS] >= ACT_AT:
        return "merged"
    return "disputed" if by_link[Link.REPLACES] + by_link[Link.CONFLICTS] >= DISPUTE_AT else "kept"


def judge_scores(pairs: Sequence[Pair], odds: Vector) -> str:
    outcomes = list(zip(pairs, map(outcome_of, odds), strict=True))
    return _shares(
        {
            name: [outcome in counted for pair, outcome in outcomes if pair.link in links]
            for name, (links, counted) in JUDGE_FIGURES.items()
        }
    )


def reader_scores(turns: Sequence[Turn], read: Sequence[Sequence[Tagged]]) -> str:
    """A claim is found if one that was read covers its value, or most of it if it has none."""
    matches = [
        (claim, next((one for one in found if _covers(one, claim)), None))
        for turn, found in zip(turns, read, strict=True)
        for claim in turn.claims
    ]
    both = [(claim, found) for claim, found in matches if found]
    values = [(value, found.part("value")) for claim, found in both if (value := claim.part("value"))]
    return _shares(
        {
            "claims found": [found is not None for _, found in matches],
            "empty turns with a claim": [
                bool(found) for turn, found in zip(turns, read, strict=True) if not turn.claims
            ],
            "kind right": [claim.kind == found.kind for claim, found in both],
            "attribute right": [claim.attribute == found.attribute for claim, found in both],
            "value touched": [found is not None and overlap(value, found) for value, found in values],
            "changes seen": ["change" in found.flags for claim, found in both if "change" in claim.flags],
        }
    )


def _covers(found: Tagged, claim: Tagged) -> bool:
    wanted = claim.part("value") or claim.span
    shared = min(found.span.end, wanted.end) - max(found.span.start, wanted.start)
    return shared >= (1 if claim.part("value") else 0.6) * (wanted.end - wanted.start)


def _shares(seen: dict[str, list[bool]]) -> str:
    return ", ".join(f"{name} {sum(some) / len(some):.1%} of {len(some)}" for name, some in seen.items() if some)
