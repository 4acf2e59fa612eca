"""Reading the days, times, amounts and numbers in a statement."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from layers.language import lexicon
from layers.language.lexicon import fold, narrow
from layers.language.sentences import Span
from layers.language.statements.grammar import FILE, compiled

# --- Figures, in which punctuation counts: 1.5 is not 15, nor -2 2, nor $5 €5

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
    """Find the figures in a text, each with its sign and currency, keyed by its digits."""
    return {
        found["digits"]: Figure(bool(found["minus"]) and "- " not in found[0], found["before"] or found["after"] or "")
        for found in _FIGURE.finditer(_ungrouped(text))
    }


def differ_in_sign_or_currency(one: str, other: str) -> bool:
    """Whether two texts give the same digits another sign or currency. A sum that names no currency fits any."""
    first, second = figures(one), figures(other)
    pairs = ((first[digits], second[digits]) for digits in first.keys() & second.keys())
    return any(a.is_negative != b.is_negative or len({a.currency, b.currency} - {""}) > 1 for a, b in pairs)


def unpunctuated(text: str) -> str:
    """Strip a text of spaces, and of the punctuation that only shapes a sentence."""
    words = _ungrouped(text)
    telling = {found.start() for found in _TELLING_MARK.finditer(words)}
    return "".join(
        character
        for place, character in enumerate(words)
        if character.isalnum() or place in telling or unicodedata.category(character) in ("Sm", "So")
    )


def _ungrouped(text: str) -> str:
    return _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), _THOUSANDS.sub("", fold(text)))


# --- Details: the days, times, amounts and numbers that a partial change replaces one at a time

_NUMERALS: dict[str, int] = {
    word: number
    for number, words in enumerate(lexicon.table(FILE)["numerals"]["words"], start=1)
    for word in words.split()
}
_NUMERAL = re.compile(r"\b[a-z]+\b|(?<![十百千万])[一-龥](?![十百千万])")
_TENS: list[str] = lexicon.table(FILE)["numerals"]["tens"]
_COMPOUND = re.compile(rf"\b({'|'.join(_TENS)})(?:[- ]({'|'.join(w for w, n in _NUMERALS.items() if n < 10)}))?\b")
# What a bare number may stand for, the likeliest first.
_NUMERIC = ("time", "number", "amount", "day")


def find_details(text: str) -> dict[str, Span]:
    """Find the first detail of each type."""
    remaining, found = narrow(text), {}
    for name, pattern in _patterns().items():
        if match := pattern.search(remaining):
            found[name] = Span(*match.span())
            remaining = pattern.sub(lambda taken: "\0" * len(taken[0]), remaining)
    return found


def numbers_in(text: str) -> set[str]:
    """Return a text's numbers in digits, however they are spelled. "One" is left out: it is as often an article."""
    words = _COMPOUND.sub(lambda one: str(20 + 10 * _TENS.index(one[1]) + _NUMERALS.get(one[2], 0)), fold(text))
    spelled = _NUMERAL.sub(lambda word: f" {_NUMERALS[word[0]]} " if word[0] in _NUMERALS else word[0], words)
    return set(figures(spelled)) - {"1"}


def without_details(text: str) -> str:
    for pattern in _patterns().values():
        text = pattern.sub(" ", narrow(text))
    return text


def with_details(text: str, change: str) -> str | None:
    """The text with the details of `change` in place of its own, or None if it has none to replace."""
    old, new = find_details(text), find_details(change)
    swaps = {old[name]: span.of(change) for name, span in new.items() if name in old}
    if new.keys() == {"number"} and not without_details(change).strip(" .!。"):
        swaps = _bare_number(text, old, new["number"].of(change))
    elif "time" in new and "time" not in old and "number" in old and "number" not in new:
        swaps[old["number"]] = new["time"].of(change)
    for span, replacement in sorted(swaps.items(), reverse=True):
        text = text[: span.start] + replacement + text[span.end :]
    return text if swaps else None


def _bare_number(text: str, old: dict[str, Span], number: str) -> dict[Span, str]:
    """Choose what a bare number replaces. It takes the place of the digits alone, so that "7pm" becomes "9pm"."""
    for span in (old[name] for name in _NUMERIC if name in old):
        if digits := re.search(r"\d+(?:[:,.]\d+)*|[一二两三四五六七八九十百千万]+(?=[点元块个位人])", span.of(text)):
            return {Span(span.start + digits.start(), span.start + digits.end()): number}
        if span != old.get("day"):
            return {span: number}
    return {}


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    return {name: compiled(source) for name, source in lexicon.table(FILE)["details"].items()}
