"""Finding date expressions in a text, and joining those that lean on each other."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

from layers.language import lexicon
from layers.language.cues import cue, expression, has_chinese, plain, whole_words
from layers.language.dates import periods
from layers.language.dates.periods import Period
from layers.language.dates.phrase import Phrase
from layers.language.dates.readings import READINGS, beside

_REACH = 40
_MOST_EXPRESSIONS = 200


@dataclass(frozen=True)
class _Rule:
    pattern: re.Pattern[str]
    read: Callable[[Phrase], Period | None]


@dataclass(frozen=True)
class _Found:
    start: int
    end: int
    period: Period
    rule: _Rule
    phrase: Phrase


def pointed_to(text: str, today: date) -> tuple[date, date] | tuple[None, None]:
    """The first and last day of what a statement tells of."""
    if not (found := find_periods(text, today)):
        return None, None
    return found[0].likeliest or found[0].first, found[0].likeliest or found[0].last


def find_periods(text: str, today: date) -> list[Period]:
    """The periods that a text names, in order of appearance, as meant by someone writing on `today`."""
    folded = plain(text)
    found: list[_Found] = []
    for match, rule in _expressions(folded)[:_MOST_EXPRESSIONS]:
        phrase = Phrase(match, today)
        with suppress(ValueError, OverflowError):  # 30 February, or a day beyond either end of the calendar
            if period := rule.read(phrase):
                _add(found, _shifted(_Found(match.start(), match.end(), period, rule, phrase), folded), folded)
    return list(dict.fromkeys(each.period for each in found))


def mentions_time(text: str) -> bool:
    """Whether a text says anything about when or for how long, however vaguely."""
    folded = plain(text)
    return cue("dates", "vague").is_in(cue("dates", "no_date").blank(folded)) or bool(_expressions(folded))


def _expressions(folded: str) -> list[tuple[re.Match[str], _Rule]]:
    """Where matches overlap, the one that starts first wins, and then the longest."""
    rules = list(_rules_for(folded))
    if not rules:
        return []
    folded = cue("dates", "no_date").blank(folded)
    matches = [(match, rule) for rule in rules for match in rule.pattern.finditer(folded)]
    chosen, position = [], 0
    for match, rule in sorted(matches, key=lambda pair: (pair[0].start(), -pair[0].end())):
        if match.start() >= position:
            chosen.append((match, rule))
            position = match.end()
    return chosen


def _rules_for(folded: str) -> Iterator[_Rule]:
    """Most turns name no date, so a group of rules runs only if the word that all of them need is there."""
    for language in ("en", "zh") if has_chinese(folded) else ("en",):
        for needed, rules in _groups(language):
            if needed.search(folded):
                yield from rules


@cache
def _groups(language: str) -> list[tuple[re.Pattern[str], list[_Rule]]]:
    name = f"dates_{language}"
    build = whole_words if language == "en" else expression
    return [
        (
            expression(name, group["needs"]),
            [_Rule(build(name, source), READINGS[key]) for key, sources in group["read"].items() for source in sources],
        )
        for group in lexicon.table(name)["group"]
    ]


@cache
def _link(language: str, key: str) -> re.Pattern[str]:
    name = f"dates_{language}"
    return expression(name, lexicon.table(name)["links"][key])


def _add(found: list[_Found], latest: _Found, folded: str) -> None:
    if found and latest.start < found[-1].end:  # the Sunday of "the Sunday before 3 May" is no date of its own
        found[-1] = latest
    elif found and (joined := _joined(found[-1], latest, folded)):
        found[-1] = joined
    else:
        found.append(latest)


def _shifted(found: _Found, folded: str) -> _Found:
    """Takes in "the week before" ahead of a date, or 的前一天 behind it."""
    link = _link("en", "beside").search(folded, max(0, found.start - _REACH), found.start)
    link = link or _link("zh", "beside").match(folded, found.end)
    if not link:
        return found
    period = beside(Phrase(link, found.phrase.today), found.period)
    return replace(found, start=min(found.start, link.start()), end=max(found.end, link.end()), period=period)


def _joined(left: _Found, right: _Found, folded: str) -> _Found | None:
    """Makes one period of "between X and Y", "X to Y" or X到Y."""
    between = folded[left.end : right.start]
    opening = folded[max(0, left.start - 10) : left.start + 10]
    is_range = any(_link(language, "until").fullmatch(between) for language in ("en", "zh")) or (
        _link("en", "both").fullmatch(between) and _link("en", "between").search(opening)
    )
    if not is_range or cue("dates", "rescheduling").is_in(folded[max(0, left.start - _REACH) : left.start]):
        return None
    first, last = left.period.first, right.period.last
    if _floats(left) and not _floats(right):
        first = _placed(left, last, -1).first
    elif _floats(right):
        last = _placed(right, first, 1).last
    return replace(left, end=right.end, period=Period(first, last)) if first <= last else None


def _floats(found: _Found) -> bool:
    """Whether an expression leaves its year or week to be guessed, and so should take it from the range's other end."""
    says = found.phrase.text
    return not (says("year") or says("year_shift") or says("shift")) and any(map(says, ("month", "weekday", "day")))


def _placed(found: _Found, other_end: date, direction: int) -> Period:
    """The occurrence of a floating expression that is nearest to the other end of its range, on the proper side."""
    unit = "year" if found.phrase.text("month") else "week" if found.phrase.text("weekday") else "month"
    period = found.rule.read(replace(found.phrase, today=other_end)) or found.period
    if period.last < other_end if direction > 0 else period.first > other_end:
        return Period(periods.moved(period.first, direction, unit), periods.moved(period.last, direction, unit))
    cycle_nearer = Period(periods.moved(period.first, -direction, unit), periods.moved(period.last, -direction, unit))
    still_fits = cycle_nearer.last >= other_end if direction > 0 else cycle_nearer.first <= other_end
    return cycle_nearer if still_fits else period
