"""A turn's claims as labels on its tokens, which is how the reader learns and gives them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from layers.language.runtime import Vector
from layers.language.sentences import Span, trimmed
from training.turns import ATTRIBUTES, FLAGS, KINDS, PARTS, Claim, Turn

OUTSIDE, BEGINS, INSIDE = range(3)
# The questions that the reader answers of each token, with how many answers each has.
HEADS = {
    "claim": 3,
    "part": 1 + len(PARTS),
    "kind": len(KINDS),
    "attribute": len(ATTRIBUTES),
    **dict.fromkeys(FLAGS, 2),
}
# torch's mark for an answer that does not count.
UNASKED = -100
# A stretch is a claim if its tokens are inside one with this mean probability.
LEAST_ODDS = 0.7

Tokens = Sequence[Span | None]
"""Where each token stands in the turn. None for the model's own marks, and for the turn before."""


def labels_of(turn: Turn, tokens: Tokens) -> NDArray[np.int64]:
    """A row for each token, and a column for each head."""
    labels = np.full((len(tokens), len(HEADS)), UNASKED)
    labels[[token is not None for token in tokens], 0] = OUTSIDE
    for claim in turn.claims:
        own = [(place, token) for place, token in enumerate(tokens) if token and overlap(token, claim.span)]
        about_all = [KINDS.index(claim.kind), ATTRIBUTES.index(claim.attribute), *(one in claim.flags for one in FLAGS)]
        for place, token in own:
            part = next((1 + list(PARTS).index(name) for name, span in claim.parts if overlap(token, span)), 0)
            labels[place] = [BEGINS if place == own[0][0] else INSIDE, part, *about_all]
    return labels


def claims_of(text: str, tokens: Tokens, odds: dict[str, Vector], least: float = LEAST_ODDS) -> list[Claim]:
    """`odds` has a row for each token under each head. What concerns a whole claim is averaged over its tokens."""
    spans = {place: token for place, token in enumerate(tokens) if token}
    claims = []
    for places in _stretches(list(spans), odds["claim"]):
        if 1 - odds["claim"][places, OUTSIDE].mean() < least:
            continue
        best = {name: int(rows[places].mean(axis=0).argmax()) for name, rows in odds.items()}
        runs = [(part, list(run)) for part, run in groupby(places, key=lambda place: int(odds["part"][place].argmax()))]
        parts = [(list(PARTS)[part - 1], _covering(text, spans, run)) for part, run in runs if part]
        flags = frozenset(flag for flag in FLAGS if best[flag])
        span = _covering(text, spans, places)
        claims.append(Claim(span, KINDS[best["kind"]], ATTRIBUTES[best["attribute"]], flags, tuple(parts)))
    return claims


def _stretches(places: list[int], odds: Vector) -> Iterator[list[int]]:
    stretch: list[int] = []
    for place in places:
        is_outside = odds[place, OUTSIDE] > 0.5
        if stretch and (is_outside or odds[place, BEGINS] > odds[place, INSIDE]):
            yield stretch
            stretch = []
        stretch += [] if is_outside else [place]
    if stretch:
        yield stretch


def _covering(text: str, spans: dict[int, Span], places: list[int]) -> Span:
    return trimmed(text, spans[places[0]].start, spans[places[-1]].end)


def overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end
