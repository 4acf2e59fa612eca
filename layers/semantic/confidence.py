"""How sure a card is, from the times that it was said."""

import math
from collections.abc import Sequence
from datetime import datetime

# What one mention is worth at most: even a firm one may be a slip, or a misreading of ours.
ONE_MENTION = 0.8
HALF_LIFE_DAYS = 180
SUREST = 0.99


def confidence(mentions: Sequence[tuple[datetime, float]]) -> float:
    """Each mention, given as its time and firmness, removes a share of the doubt. Older ones remove less."""
    latest = max(at for at, _ in mentions)
    doubt = math.prod(
        1 - ONE_MENTION * firmness * 0.5 ** ((latest - at).days / HALF_LIFE_DAYS) for at, firmness in mentions
    )
    return round(min(1 - doubt, SUREST), 2)
