"""Whether a "she" can still mean whom the speaker last spoke of, and the sentence with that person in her place."""

import re
from functools import cache

from layers.language.cues import fold
from layers.language.statements.claim import SOMEONE, Referent
from layers.language.statements.grammar import compiled, role_words

_OPENING = re.compile(r"(?:s?he(?P<short>['’]s)?|(?P<owns>his|her)) ", re.IGNORECASE)


def with_person(sentence: str, meant: Referent) -> str:
    """ "She has asthma" could be gossip, and "My daughter has asthma" is worth keeping."""
    if not meant or meant == SOMEONE or not meant[-1].role or not (opening := _OPENING.match(sentence)):
        return sentence
    link = " is" if opening["short"] else "'s" if opening["owns"] else ""
    return f"My {meant[-1].role}{link} {sentence[opening.end() :]}"


def brings_in_another(reply: str, first: str) -> bool:
    """Whether a reply speaks of a relative or an acquaintance who was not in the `first` message."""
    return bool(_roles(reply) - _roles(first))


def _roles(text: str) -> set[str]:
    return {role_words()[fold(found["role"])] for found in _role().finditer(text)}


@cache
def _role() -> re.Pattern[str]:
    return compiled(r"(?<![a-z])(?P<role>{role})(?![a-z])")
