"""How much a turn matters, how sure its speaker is, and whether it draws a lesson."""

import re

from layers.language import lexicon
from layers.language.cues import cue, excerpt, plain
from layers.language.questions import only_asks
from layers.language.sentences import sentences
from layers.language.sifting import sift

_SMALL_TALK, _QUESTION, _REACTION, _ORDINARY, _PREFERENCE = 0.1, 0.25, 0.3, 0.4, 0.65
_DETAIL_BONUS = 0.05
_PLAIN, _FIRM = 0.8, 0.95
_FIGURE = re.compile(r"\d")


def importance(text: str) -> float:
    """From 0 to 1: the weight of the weightiest thing stated. Asking about a deadline sets none."""
    sifted = sift(text)
    if not sifted.said:
        return _SMALL_TALK
    stated = [plain(sentence) for sentence in sifted.stated]
    if not stated:
        return _QUESTION
    folded = "\n".join(stated)
    weight = _heaviest(folded)
    if weight == _ORDINARY and all(cue("salience", "reaction").at(sentence) for sentence in stated):
        return _REACTION
    return round(weight + (_DETAIL_BONUS if _FIGURE.search(folded) else 0), 2)


def confidence(text: str) -> float:
    """From 0 to 1: how firmly the text is stated, on average, so that one aside does not taint a long turn."""
    marked = [(_firmness(sentence), len(sentence)) for sentence in map(plain, sift(text).stated)]
    if not marked:
        return _PLAIN
    return round(sum(firmness * length for firmness, length in marked) / sum(length for _, length in marked), 2)


def is_reflection(text: str) -> bool:
    """Whether the text draws a lesson or reviews the speaker's own conduct."""
    reflection = cue("salience", "reflection")
    text = excerpt(text)
    return reflection.is_in(plain(text)) and any(
        reflection.is_in(plain(sentence)) and not only_asks(sentence) for sentence in sentences(text)
    )


def _heaviest(folded: str) -> float:
    folded = cue("salience", "figure_of_speech").blank(folded)
    weights: dict[str, float] = lexicon.table("salience")["importance"]
    weight = next((weight for key, weight in weights.items() if cue("salience", key).is_in(folded)), _ORDINARY)
    return _PREFERENCE if weight < _PREFERENCE and cue("traits", "preference").is_in(folded) else weight


def _firmness(folded: str) -> float:
    doubts: dict[str, float] = lexicon.table("salience")["confidence"]
    doubt = next((level for key, level in doubts.items() if cue("salience", key).is_in(folded)), None)
    return doubt or (_FIRM if cue("salience", "firm").is_in(folded) else _PLAIN)
