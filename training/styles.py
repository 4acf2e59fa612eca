"""The same words as someone else would type them, so that a model does not learn a label from capitals and stops."""

import random
import re
from dataclasses import replace

from training.needs import Request
from training.pairs import Pair
from training.turns import Turn

LOWERED, TIDIED = 0.12, 0.25


def restyled_pair(pair: Pair, chance: random.Random) -> Pair:
    return Pair(_recased(pair.old, chance), _recased(pair.new, chance), pair.link)


def restyled_request(request: Request, chance: random.Random) -> Request:
    return request._replace(text=_recased(request.text, chance))


def restyled_turn(turn: Turn, chance: random.Random) -> Turn:
    text = _recased(turn.text, chance)
    if text[-1].isalnum() and chance.random() < TIDIED:
        text += "." if text[-1].isascii() else "。"
    return replace(turn, text=text)


def _recased(text: str, chance: random.Random) -> str:
    """Every character keeps its offset."""
    draw = chance.random()
    if draw < LOWERED:
        other = text.lower()
    elif draw < LOWERED + TIDIED:
        other = re.sub(r"\bi\b", "I", text[0].upper() + text[1:])
    else:
        other = text
    return other if len(other) == len(text) else text
