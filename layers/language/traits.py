"""Describing a message once, when it is stored: its traits for the ranking, its importance and its emotion."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, IntFlag, StrEnum, auto

from layers.language import lexicon
from layers.language.dates import mentions_time
from layers.language.lexicon import HAN, Cue, cue, excerpt, plain
from layers.language.sentences import is_question, only_asks, sentences
from layers.language.smalltalk import is_small_talk, is_yes_or_no, sift

# --- Traits, which ranking reads at every recall

_UNIT = re.compile(rf"[{HAN}]{{1,2}}|[^\W{HAN}]+(?:'\w+)?")  # a word, or about a word's worth of Chinese
_FRAGMENT_WORDS = 4
_SELF_SUFFICIENT_WORDS = 25


class Trait(IntFlag):
    """A mark that a message gets when it is stored. The values are stored too: never renumber them."""

    FIRST_PERSON = 1
    ENDS_IN_QUESTION = 2
    ONLY_ASKS = 4  # states nothing, so it makes no sense without the message after
    TIME_WORD = 8
    PREFERENCE = 16  # a like, a dislike, a need or a personal constraint
    LEANS_BACK = 32  # makes no sense without the message before


def read_traits(text: str) -> Trait:
    text = excerpt(text)
    every, said, stated = sift(text)
    if not every:
        return Trait(0)
    found = {
        Trait.FIRST_PERSON: cue("traits", "first_person").is_in(plain(text)),
        Trait.ENDS_IN_QUESTION: is_question(every[-1]),
        Trait.ONLY_ASKS: not stated and (bool(said) or any(map(is_question, every))),
        Trait.TIME_WORD: mentions_time(text),
        Trait.PREFERENCE: _states_preference(plain("\n".join(stated))),
        Trait.LEANS_BACK: _leans_back(every[0], said),
    }
    return Trait(sum(trait for trait, is_present in found.items() if is_present))


def _states_preference(folded: str) -> bool:
    preference = cue("traits", "preference")
    return preference.is_in(folded) and preference.is_in(cue("traits", "no_preference").blank(folded))


def _leans_back(opening: str, said: Sequence[str]) -> bool:
    """Whether a text needs the message before it: it is a yes or no, refers back, or is a fragment."""
    if not said:
        return is_yes_or_no(opening)
    folded = plain(" ".join(said))
    length = len(_UNIT.findall(folded))
    if length > _SELF_SUFFICIENT_WORDS:
        return False
    if is_yes_or_no(opening) or cue("traits", "back_reference").is_in(plain(said[0])):
        return True
    return length <= _FRAGMENT_WORDS and not (is_question(said[0]) or cue("traits", "predicate").is_in(folded))


# --- Importance, confidence and reflection

# The importance of each kind of message.
_SMALL_TALK, _QUESTION, _REACTION, _ORDINARY, _PREFERENCE = 0.1, 0.25, 0.3, 0.4, 0.65
_DETAIL_BONUS = 0.05
# The confidence of a sentence with no sign of doubt, and of one that insists.
_PLAIN, _FIRM = 0.8, 0.95
_FIGURE = re.compile(r"\d")


def importance(text: str) -> float:
    """Rate a text from 0 to 1 by the weightiest thing that it states. Asking about a deadline sets none."""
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
    """Rate from 0 to 1 how firmly a text is stated, on average, so that one aside does not taint a long message."""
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


# --- Emotion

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
    """Return the feeling that a text expresses. In doubt it leans away from praise: a missed complaint costs more."""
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
    """List the signs of feeling in one clause, allowing for negation and idioms."""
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
