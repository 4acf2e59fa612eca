"""One matched date expression: what its named groups mean, and which way its sentence looks."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

from layers.language import lexicon
from layers.language.cues import cue

_SENTENCE_END = re.compile(r"[.!?;]\s|[。!?;\n]")
_TENSE_REACH = 100
_SPACING = re.compile(r"[ -]+")


@dataclass(frozen=True)
class Phrase:
    match: re.Match[str]
    today: date

    def text(self, group: str) -> str:
        """The words of a group, or nothing if this pattern has no such group or left it out."""
        return (self.match[group] or "") if group in self.match.re.groupindex else ""

    def meaning(self, group: str) -> Any:
        """What the words of a group stand for, in the table of the same name; None if they are absent."""
        return _meanings(group).get(_SPACING.sub(" ", self.text(group)))

    def number(self, group: str) -> int | None:
        words = self.text(group)
        return _number(words) if words else None

    def month(self) -> int | None:
        return self.meaning("month") or self.number("month")

    def counts(self) -> tuple[int, int]:
        """The least and the most that the count may mean: they differ for "a few"."""
        words = self.text("count")
        least, most = self.meaning("count") or [_number(words) if words else 1] * 2
        return least, most

    def tense(self) -> int:
        """1 if the sentence looks ahead, -1 if it looks back, 0 if it does not show. The nearest sign decides."""
        text, start, end = self.match.string, self.match.start(), self.match.end()
        before = _SENTENCE_END.split(text[max(0, start - _TENSE_REACH) : start])[-1]
        sentence = before + self.match[0] + _SENTENCE_END.split(text[end : end + _TENSE_REACH])[0]
        ahead = cue("dates", "ahead")
        signs = [(sign.start(), 1) for sign in ahead.matches(sentence)]
        signs += [(sign.start(), -1) for sign in cue("dates", "back").matches(ahead.blank(sentence))]
        leading = [sign for sign in signs if sign[0] <= len(before)]
        unmarked = int(cue("dates", "lasts_until").is_in(before))
        return max(leading)[1] if leading else min(signs, default=(0, unmarked))[1]


@cache
def _meanings(group: str) -> dict[str, Any]:
    return {word: meaning for meaning, words in lexicon.table("date_words")[group] for word in words.split("|")}


def _number(words: str) -> int:
    """Reads 7, 7th, twenty-one, third, 二十一 and 二〇二三."""
    if digits := re.match(r"[0-9]+", words):
        return int(digits[0])
    values: dict[str, int] = _meanings("number")
    if words.isascii():
        return sum(values[word] for word in _SPACING.split(words))
    tens, ten, ones = words.partition("十")
    if ten:
        return 10 * values.get(tens, 1) + values.get(ones, 0)
    return int("".join(str(values[char]) for char in words))
