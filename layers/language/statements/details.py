"""The days, times, amounts and numbers in a statement, which a partial change replaces one at a time."""

import re
from functools import cache

from layers.language import lexicon
from layers.language.cues import fold, narrow
from layers.language.sentences import Span
from layers.language.statements.figures import figures
from layers.language.statements.grammar import FILE, compiled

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
    """The first detail of each type."""
    remaining, found = narrow(text), {}
    for name, pattern in _patterns().items():
        if match := pattern.search(remaining):
            found[name] = Span(*match.span())
            remaining = pattern.sub(lambda taken: "\0" * len(taken[0]), remaining)
    return found


def numbers_in(text: str) -> set[str]:
    """In digits, however they are spelled. "One" is left out, since it is as often an article."""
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
    """It takes the place of the digits alone, so that "7pm" becomes "9pm"."""
    for span in (old[name] for name in _NUMERIC if name in old):
        if digits := re.search(r"\d+(?:[:,.]\d+)*|[一二两三四五六七八九十百千万]+(?=[点元块个位人])", span.of(text)):
            return {Span(span.start + digits.start(), span.start + digits.end()): number}
        if span != old.get("day"):
            return {span: number}
    return {}


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    return {name: compiled(source) for name, source in lexicon.table(FILE)["details"].items()}
