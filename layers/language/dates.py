"""Finding the days that a text points to, in English and Chinese.

The patterns are in data/dates_en.toml and data/dates_zh.toml. Each is listed under the name of its reading: the
function here that turns a match into a period.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache

from layers.language import lexicon, periods
from layers.language.lexicon import cue, expression, has_chinese, plain, whole_words
from layers.language.periods import SATURDAY, Period, Phrase

# --- Readings, one for each kind of expression. Both languages share them

_LEAP_CYCLE = 4


def named_day(phrase: Phrase) -> Period:
    """Read "yesterday" or 后天."""
    return periods.single(phrase.today + timedelta(phrase.meaning("named_day")))


def lately(phrase: Phrase) -> Period:
    """Read "the other day" or 前几天."""
    return periods.spanning(*(phrase.today - timedelta(days) for days in phrase.meaning("lately")))


def weekday(phrase: Phrase) -> Period:
    """Read "last Friday", "on Tuesday" or 周三."""
    today, wanted, shift = phrase.today, phrase.meaning("weekday"), phrase.meaning("shift")
    if shift:
        return periods.single(periods.next_weekday(today, wanted, shift))
    tense = phrase.tense()
    if wanted == today.weekday() and (shift == 0 or not tense):
        return periods.single(today)
    # With no tense to go by, "this Friday" is still to come and a bare "Friday" has been.
    return periods.single(periods.next_weekday(today, wanted, tense or (1 if shift == 0 else -1)))


def weekday_of_week(phrase: Phrase) -> Period:
    """Read "Friday last week" or 下下周三."""
    in_week = periods.moved(phrase.today, phrase.meaning("shift"), "week")
    return periods.single(periods.weekday_in_week(in_week, phrase.meaning("weekday")))


def calendar_unit(phrase: Phrase) -> Period:
    """Read "last week", "early next year", "over the weekend", 上个月 or 月底."""
    unit, shift = phrase.meaning("unit"), phrase.meaning("shift") or 0
    if unit == "weekend" and not shift and phrase.today.weekday() < SATURDAY and phrase.tense() < 0:
        shift = -1
    return _narrowed(periods.containing(periods.moved(phrase.today, shift, unit), unit), phrase)


def distance(phrase: Phrase) -> Period:
    """Read "two weekends ago", "a few days from now" or 三天前."""
    direction, unit = phrase.meaning("direction") or 1, phrase.meaning("unit")
    near, far = (periods.away(phrase.today, direction * count, unit) for count in phrase.counts())
    return near if near == far else periods.spanning(near.first, near.last, far.first, far.last)


def distance_ahead(phrase: Phrase) -> Period | None:
    """Read "in three weeks", unless it says how long something took."""
    return distance(phrase) if phrase.tense() >= 0 else None


def weekdays_ago(phrase: Phrase) -> Period:
    """Read "two Fridays ago"."""
    latest = periods.next_weekday(phrase.today, phrase.meaning("weekday"), -1)
    return periods.spanning(*(periods.moved(latest, 1 - count, "week") for count in phrase.counts()))


def stretch(phrase: Phrase) -> Period:
    """Read "the past two weeks" or 未来三天."""
    count = phrase.meaning("direction") * phrase.counts()[1]
    return periods.spanning(phrase.today, periods.moved(phrase.today, count, phrase.meaning("unit")))


def day_of_year(phrase: Phrase) -> Period | None:
    """Read "7 July 2023", "July 3-5" or 五月三日."""
    month, first = phrase.month() or 0, phrase.number("day") or 0
    last = max(first, phrase.number("last_day") or first)
    return _in_its_year(phrase, lambda year: Period(date(year, month, first), date(year, month, last)))


def day_of_month(phrase: Phrase) -> Period | None:
    """Read "on the 5th" or 下个月5号."""
    day, shift = phrase.number("day") or 0, phrase.meaning("shift")

    def in_month(offset: int) -> Period:
        return periods.single(periods.moved(phrase.today, offset, "month").replace(day=day))

    return _nearest(phrase, _possible(in_month, range(-2, 3))) if shift is None else in_month(shift)


def slashed(phrase: Phrase) -> Period | None:
    """Read 25/12/2023 or 12/25/2023, but not 3/4/2023, which is another day on each side of the Atlantic."""
    month, day = sorted(phrase.number(group) or 0 for group in ("one", "other"))
    if day <= 12 and day != month:
        return None
    return _in_its_year(phrase, lambda year: periods.single(date(year, month, day)))


def month(phrase: Phrase) -> Period | None:
    """Read "in June", "mid-May 2023", "the first week of August" or 去年五月."""
    number = phrase.month() or 0
    return _in_its_year(phrase, lambda year: _narrowed(periods.months(year, number), phrase))


def season(phrase: Phrase) -> Period | None:
    """Read "last summer", "Q3 2023" or 去年夏天."""
    first_month = phrase.meaning("season")
    return _in_its_year(phrase, lambda year: _narrowed(periods.months(year, first_month, 3), phrase))


def holiday(phrase: Phrase) -> Period | None:
    """Read "last Christmas" or 国庆节."""
    month, day = phrase.meaning("holiday")
    return _in_its_year(phrase, lambda year: periods.single(date(year, month, day)))


def year(phrase: Phrase) -> Period | None:
    """Read "in 2019" or 去年年底."""
    return _in_its_year(phrase, lambda year: _narrowed(periods.months(year, 1, 12), phrase))


def beside(phrase: Phrase, anchor: Period) -> Period:
    """Read "the week before", "two days after" or "the Friday before" another date, the `anchor`."""
    direction = phrase.meaning("direction")
    edge = anchor.first if direction < 0 else anchor.last
    if (wanted := phrase.meaning("weekday")) is not None:
        return periods.single(periods.next_weekday(edge, wanted, direction))
    unit = phrase.meaning("unit")
    if unit == "weekend":
        end = periods.next_weekday(edge, SATURDAY + (direction < 0), direction)
        return periods.containing(end, unit)
    if not phrase.text("count"):
        return periods.spanning(edge + timedelta(direction), periods.moved(edge, direction, unit))
    near, far = (periods.away(edge, direction * count, unit) for count in phrase.counts())
    return periods.spanning(near.first, near.last, far.first, far.last)


def _narrowed(period: Period, phrase: Phrase) -> Period:
    """Narrow a period to the part that the phrase names, as in "early" or "the second week of"."""
    if nth := phrase.meaning("nth"):
        if (wanted := phrase.meaning("weekday")) is not None:
            return periods.single(periods.nth_weekday(period, nth, wanted))
        return periods.nth_within(period, nth, phrase.meaning("unit"))
    part = phrase.meaning("part")
    return periods.portion(period, part) if part else period


def _in_its_year(phrase: Phrase, in_year: Callable[[int], Period]) -> Period | None:
    """Place something that comes round every year: in the year that is stated, or else in the likeliest one."""
    this_year = phrase.today.year
    if (stated := phrase.number("year")) is not None:
        return in_year(stated if stated >= 100 else _with_century(stated, this_year))
    if (shift := phrase.meaning("year_shift")) is not None:
        return in_year(this_year + shift)
    return _nearest(phrase, _possible(in_year, range(this_year - _LEAP_CYCLE, this_year + _LEAP_CYCLE + 1)))


def _with_century(year: int, this_year: int) -> int:
    """Give a two-digit year its century, so that it lies at most ten years ahead."""
    latest = this_year + 10
    return latest - (latest - year) % 100


def _possible(build: Callable[[int], Period], choices: range) -> list[Period]:
    found = []
    for choice in choices:
        with suppress(ValueError, OverflowError):  # no 31st that month, or no 29 February that year
            found.append(build(choice))
    return found


def _nearest(phrase: Phrase, candidates: list[Period]) -> Period | None:
    """Choose the past, current or coming candidate, by the phrase's "last" or "next", or else by its tense."""
    today, shift = phrase.today, phrase.meaning("shift")
    past = next((period for period in reversed(candidates) if period.last < today), None)
    future = next((period for period in candidates if period.first > today), None)
    current = next((period for period in candidates if period.first <= today <= period.last), None)
    if shift:
        return past if shift < 0 else future
    if current:
        return current
    tense = phrase.tense()
    if shift == 0 and not tense and future and future.first.year == today.year:
        return future
    return future if tense > 0 else past


READINGS: dict[str, Callable[[Phrase], Period | None]] = {
    reading.__name__: reading
    for reading in (
        *(named_day, weekday, weekday_of_week, calendar_unit, distance, distance_ahead, weekdays_ago, stretch),
        *(lately, day_of_year, day_of_month, slashed, month, season, holiday, year),
    )
}


# --- Finding expressions in a text, and joining those that lean on each other

# Characters before a date in which a word such as "before" or "moved" may stand.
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


def first_period_in(text: str, today: date) -> tuple[date, date] | tuple[None, None]:
    """Return the first and last day of the first period that a text names, or two Nones."""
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
    """Find the date expressions in a text. Where they overlap, the one that starts first wins, then the longest."""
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
    """Yield the rules worth running. Most messages name no date, so a group runs only if a word it needs is there."""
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
    """Add an expression to `found`, merging it with the one before if they overlap or form a range."""
    if found and latest.start < found[-1].end:  # the Sunday of "the Sunday before 3 May" is no date of its own
        found[-1] = latest
    elif found and (joined := _joined(found[-1], latest, folded)):
        found[-1] = joined
    else:
        found.append(latest)


def _shifted(found: _Found, folded: str) -> _Found:
    """Extend a date by "the week before" ahead of it, or 的前一天 behind it."""
    link = _link("en", "beside").search(folded, max(0, found.start - _REACH), found.start)
    link = link or _link("zh", "beside").match(folded, found.end)
    if not link:
        return found
    period = beside(Phrase(link, found.phrase.today), found.period)
    return replace(found, start=min(found.start, link.start()), end=max(found.end, link.end()), period=period)


def _joined(left: _Found, right: _Found, folded: str) -> _Found | None:
    """Make one period of "between X and Y", "X to Y" or X到Y. Return None if the two are no range."""
    between = folded[left.end : right.start]
    opening = folded[max(0, left.start - 10) : left.start + 10]
    is_range = any(_link(language, "until").fullmatch(between) for language in ("en", "zh")) or (
        _link("en", "both").fullmatch(between) and _link("en", "between").search(opening)
    )
    if not is_range or cue("dates", "rescheduling").is_in(folded[max(0, left.start - _REACH) : left.start]):
        return None
    first, last = left.period.first, right.period.last
    if _is_floating(left) and not _is_floating(right):
        first = _placed(left, last, -1).first
    elif _is_floating(right):
        last = _placed(right, first, 1).last
    return replace(left, end=right.end, period=Period(first, last)) if first <= last else None


def _is_floating(found: _Found) -> bool:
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
