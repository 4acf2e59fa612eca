"""Marks that a turn gets once, when it is stored, and that ranking reads at every recall."""

import re
from collections.abc import Sequence
from enum import IntFlag

from layers.language.cues import HAN, cue, excerpt, plain
from layers.language.dates import mentions_time
from layers.language.questions import is_question
from layers.language.sifting import sift
from layers.language.smalltalk import is_yes_or_no

_UNIT = re.compile(rf"[{HAN}]{{1,2}}|[^\W{HAN}]+(?:'\w+)?")  # a word, or about a word's worth of Chinese
_FRAGMENT_WORDS = 4
_SELF_SUFFICIENT_WORDS = 25


class Trait(IntFlag):
    """The values are stored: never renumber them."""

    FIRST_PERSON = 1
    ENDS_IN_QUESTION = 2
    ONLY_ASKS = 4  # states nothing, so it makes no sense without the turn after
    TIME_WORD = 8
    PREFERENCE = 16  # a like, a dislike, a need or a personal constraint
    LEANS_BACK = 32  # makes no sense without the turn before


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
    if not said:
        return is_yes_or_no(opening)
    folded = plain(" ".join(said))
    length = len(_UNIT.findall(folded))
    if length > _SELF_SUFFICIENT_WORDS:
        return False
    if is_yes_or_no(opening) or cue("traits", "back_reference").is_in(plain(said[0])):
        return True
    return length <= _FRAGMENT_WORDS and not (is_question(said[0]) or cue("traits", "predicate").is_in(folded))
