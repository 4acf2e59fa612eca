"""Periods of days, and what the parts of a date expression say about one.

Weeks begin on Monday, and seasons are those of the northern hemisphere.
"""

import re
from calendar import monthrange
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache
from typing import Any

from layers.language import lexicon
from layers.language.lexicon import cue

# --- Calendar arithmetic

DAYS_IN = {"day": 1, "week": 7, "weekend": 7, "fortnight": 14}
MONTHS_IN = {"month": 1, "quarter": 3, "half_year": 6, "year": 12}
SATURDAY = 5
_PORTIONS = {"early": (0, 3), "middle": (1, 3), "late": (2, 3), "first_half": (0, 2), "second_half": (1, 2)}


@dataclass(frozen=True)
class Period:
    """A run of days, both ends included."""

    first: date
    last: date
    likeliest: date | None = field(default=None, compare=False)
    """The one day that is meant, where the others only allow for loose counting."""


def single(day: date) -> Period:
    return Period(day, day)


def spanning(*days: date) -> Period:
    return Period(min(days), max(days))


def moved(day: date, count: int, unit: str) -> date:
    """Move a day by `count` units. In a shorter month it becomes the last day."""
    if unit in DAYS_IN:
        return day + timedelta(count * DAYS_IN[unit])
    year, month = divmod(day.year * 12 + day.month - 1 + count * MONTHS_IN[unit], 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def months(year: int, month: int, count: int = 1) -> Period:
    """Return `count` whole months, starting with this one."""
    first = date(year, month, 1)
    final = moved(first, count - 1, "month")
    return Period(first, final.replace(day=monthrange(final.year, final.month)[1]))


def weekday_in_week(day: date, weekday: int) -> date:
    return day + timedelta(weekday - day.weekday())


def next_weekday(day: date, weekday: int, direction: int) -> date:
    """The nearest such weekday after `day`, or before it if `direction` is -1."""
    return day + timedelta(direction * (direction * (weekday - day.weekday()) % 7 or 7))


def containing(day: date, unit: str) -> Period:
    """The calendar week, month or other unit that a day falls in; for a weekend, that of its week."""
    if unit == "day":
        return single(day)
    if unit in DAYS_IN:
        return Period(weekday_in_week(day, SATURDAY if unit == "weekend" else 0), weekday_in_week(day, 6))
    length = MONTHS_IN[unit]
    return months(day.year, (day.month - 1) // length * length + 1, length)


def away(day: date, count: int, unit: str) -> Period:
    """Return the period `count` units away.

    It is as loose as its unit: "two weeks ago" is not exactly fourteen days.
    """
    target = moved(day, count, unit)
    if unit in {"week", "fortnight"}:
        return Period(target - timedelta(3), target + timedelta(3), target)
    return containing(target, "month" if unit == "half_year" else unit)


def portion(period: Period, part: str) -> Period:
    """The early, middle or late third of a period, or one of its halves."""
    index, parts = _PORTIONS[part]
    days = (period.last - period.first).days + 1
    if days >= 365:
        length = 12 // parts
        return months(period.first.year, index * length + 1, length)
    length = 30 // parts if 28 <= days <= 31 else max(1, days // parts)
    first = min(period.first + timedelta(index * length), period.last)
    return Period(first, period.last if index == parts - 1 else min(first + timedelta(length - 1), period.last))


def nth_within(month: Period, nth: int, unit: str) -> Period:
    """The first to fifth week or weekend of a month, or the last if `nth` is -1."""
    if unit == "weekend":
        saturday = nth_weekday(month, nth, SATURDAY)
        return Period(saturday, saturday + timedelta(1))
    first = month.last - timedelta(6) if nth < 0 else min(month.first + timedelta(7 * (nth - 1)), month.last)
    return Period(first, min(first + timedelta(6), month.last))


def nth_weekday(month: Period, nth: int, weekday: int) -> date:
    """Return the nth such weekday of a month, or the last if `nth` is -1."""
    if nth < 0:
        return month.last - timedelta((month.last.weekday() - weekday) % 7)
    return month.first + timedelta((weekday - month.first.weekday()) % 7 + 7 * (nth - 1))


# --- The parts of a matched expression

_SENTENCE_END = re.compile(r"[.!?;]\s|[。!?;\n]")
_TENSE_REACH = 100
_SPACING = re.compile(r"[ -]+")


@dataclass(frozen=True)
class Phrase:
    """One matched date expression: what its named groups mean, and which way its sentence looks."""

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
    """Read a number such as 7, 7th, twenty-one, third, 二十一 or 二〇二三."""
    if digits := re.match(r"[0-9]+", words):
        return int(digits[0])
    values: dict[str, int] = _meanings("number")
    if words.isascii():
        return sum(values[word] for word in _SPACING.split(words))
    tens, ten, ones = words.partition("十")
    if ten:
        return 10 * values.get(tens, 1) + values.get(ones, 0)
    return int("".join(str(values[char]) for char in words))
