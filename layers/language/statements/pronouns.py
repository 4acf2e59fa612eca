"""Sentences that begin with a "she" whose meaning is known."""

import re

from layers.language.statements.claim import SOMEONE, Referent

_OPENING = re.compile(r"(?:s?he(?P<short>['’]s)?|(?P<owns>his|her)) ", re.IGNORECASE)


def spelt_out(sentence: str, meant: Referent) -> str:
    """ "She has asthma" could be gossip, and "My daughter has asthma" is worth keeping."""
    if not meant or meant == SOMEONE or not meant[-1].role or not (opening := _OPENING.match(sentence)):
        return sentence
    link = " is" if opening["short"] else "'s" if opening["owns"] else ""
    return f"My {meant[-1].role}{link} {sentence[opening.end() :]}"
