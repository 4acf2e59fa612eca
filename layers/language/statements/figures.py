"""Where punctuation is part of what is said: 1.5 is not 15, nor -2 2, nor $5 €5."""

import re
import unicodedata
from typing import NamedTuple

from layers.language.cues import fold

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# Nine digits or more are a telephone or account number, which is the same however it is grouped.
_GROUPED = re.compile(r"\d(?:[ ()-]{0,2}\d){8,}")
_FIGURE = re.compile(
    r"(?P<minus>(?<![a-z0-9])[-−])?(?P<before>[$€£¥₹₩₽])? ?(?P<digits>\d+(?:[.,:/-]\d+)*)(?P<after>[$€£¥₹₩₽])?"
)
_TELLING_MARK = re.compile(r"(?<=[a-z0-9])[._/:@](?=[a-z0-9])|(?<=\d)[,-](?=\d)|(?<=[a-z])-(?![a-z0-9-])|[#%]")


class Figure(NamedTuple):
    is_negative: bool
    currency: str


def figures(text: str) -> dict[str, Figure]:
    """By their digits."""
    return {
        found["digits"]: Figure(bool(found["minus"]) and "- " not in found[0], found["before"] or found["after"] or "")
        for found in _FIGURE.finditer(_ungrouped(text))
    }


def differ_in_sign_or_currency(one: str, other: str) -> bool:
    """A sum that names no currency may be in either."""
    first, second = figures(one), figures(other)
    pairs = ((first[digits], second[digits]) for digits in first.keys() & second.keys())
    return any(a.is_negative != b.is_negative or len({a.currency, b.currency} - {""}) > 1 for a, b in pairs)


def unpunctuated(text: str) -> str:
    """Without spaces, and without the punctuation that only shapes a sentence."""
    words = _ungrouped(text)
    telling = {found.start() for found in _TELLING_MARK.finditer(words)}
    return "".join(
        character
        for place, character in enumerate(words)
        if character.isalnum() or place in telling or unicodedata.category(character) in ("Sm", "So")
    )


def _ungrouped(text: str) -> str:
    return _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), _THOUSANDS.sub("", fold(text)))
