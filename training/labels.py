"""A turn's marked claims as the answers that the reader should give."""

import numpy as np
from numpy.typing import NDArray

from layers.language.sentences import Span
from layers.language.statements.tags import ATTRIBUTES, BEGINS, FLAGS, HEADS, INSIDE, KINDS, OUTSIDE, PARTS, Tokens
from training.turns import Turn

# torch's mark for an answer that does not count.
UNASKED = -100
TOKEN_HEADS = tuple(HEADS)[1:]


def labels_of(turn: Turn, tokens: Tokens) -> NDArray[np.int64]:
    """A row for each token, and a column for each of `TOKEN_HEADS`."""
    labels = np.full((len(tokens), len(TOKEN_HEADS)), UNASKED)
    own = [token is not None for token in tokens]
    if not turn.is_marked:
        labels[own, TOKEN_HEADS.index("change")] = 1 if "change" in turn.claims[0].flags else UNASKED
        return labels
    labels[own, 0] = OUTSIDE
    for claim in turn.claims:
        inside = [(place, token) for place, token in enumerate(tokens) if token and overlap(token, claim.span)]
        about_all = [KINDS.index(claim.kind), ATTRIBUTES.index(claim.attribute), *(one in claim.flags for one in FLAGS)]
        for place, token in inside:
            part = next((1 + PARTS.index(name) for name, span in claim.parts if overlap(token, span)), 0)
            labels[place] = [BEGINS if place == inside[0][0] else INSIDE, part, *about_all]
    return labels


def overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end
