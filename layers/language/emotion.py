"""The feeling that a turn expresses. In doubt it leans away from praise: a missed complaint costs more."""

import re
from collections import Counter
from enum import Enum, StrEnum, auto

from layers.language.cues import Cue, cue, excerpt, plain
from layers.language.smalltalk import is_small_talk

_CLAUSE = re.compile(r"[^,.!?;:。\n]+[,.!?;:。\n]*")
_NEGATION_REACH = 40
_OVERWHELMING = 3


class Emotion(StrEnum):
    NEUTRAL = "neutral"
    POSITIVE = "positive"
    NEGATIVE = "negative"
    MIXED = "mixed"


class _Sign(Enum):
    PRAISE = auto()
    GESTURE = auto()  # "thanks", or "great" by itself: beside bad news it is manners or sarcasm
    DISTRESS = auto()
    COMPLAINT = auto()


def read_emotion(text: str) -> Emotion:
    folded = plain(excerpt(text))
    if _cue("sarcasm").is_in(folded):
        return Emotion.NEGATIVE
    clauses = [clause.strip() for clause in _CLAUSE.findall(folded) if not clause.isspace()]
    signs = Counter(sign for clause in clauses for sign in _signs(clause))
    praise, distress = signs[_Sign.PRAISE], signs[_Sign.DISTRESS]
    if signs[_Sign.COMPLAINT]:
        return Emotion.MIXED if praise else Emotion.NEGATIVE
    if distress and praise:
        return Emotion.POSITIVE if praise > _OVERWHELMING * distress else Emotion.MIXED
    if distress:
        return Emotion.NEGATIVE
    if praise:
        return Emotion.MIXED if _cue("reservation").is_in(_cue("glad_idiom").blank(folded)) else Emotion.POSITIVE
    # "Nice, it ate my draft": no word list knows every mishap, so a gesture is believed only when it is all there is.
    is_sincere = signs[_Sign.GESTURE] and (is_small_talk(text) or all(map(_cue("exclamation").at, clauses)))
    return Emotion.POSITIVE if is_sincere else Emotion.NEUTRAL


def _signs(clause: str) -> list[_Sign]:
    if _cue("exclamation").at(clause):
        return [_Sign.GESTURE]
    signs = [_Sign.PRAISE for _ in _cue("glad_idiom").matches(clause)]
    clause = _cue("no_feeling").blank(_cue("glad_idiom").blank(clause) if signs else clause)
    signs += [_Sign.COMPLAINT for match in _cue("complaint").matches(clause) if not _follows("negation", match)]
    is_complaint = _Sign.COMPLAINT in signs
    signs += [_Sign.DISTRESS for match in _cue("negative").matches(clause) if not _follows("negation", match)]
    for match in _cue("positive").matches(clause):
        if _follows("negation", match):
            signs.append(_Sign.COMPLAINT)
        elif not (clause.endswith("?") or _follows("wish", match)):
            # Praise in the same breath as a complaint, with no "but" between them, is not meant.
            signs.append(_Sign.GESTURE if is_complaint and not _cue("contrast").is_in(clause) else _Sign.PRAISE)
    if _cue("thanks").is_in(clause):
        signs.append(_Sign.GESTURE)
    return signs


def _follows(key: str, match: re.Match[str]) -> bool:
    return _cue(key).is_in(match.string[max(0, match.start() - _NEGATION_REACH) : match.start()])


def _cue(key: str) -> Cue:
    return cue("emotion", key)
