"""Reading a time as a spreadsheet or a program writes it.

01/02/2025 is read only if something shows whether the day or the month comes first.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from dateutil import parser

LONGEST = 80
_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?![\d/])")
# A spreadsheet counts days from here.
_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_NO_DATE = datetime(1, 1, 1)  # noqa: DTZ001
_HOURS_AHEAD = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_REWRITES = [
    (r"(\d{4})\s*年\s*(\d\d?)\s*月\s*(\d\d?)\s*[日号]?", r"\1-\2-\3 "),
    (r"\(.*\)|(?:星期|周)[一二三四五六日天]", " "),
    (r"(\d)[时点](\d\d?)分?(?:(\d\d?)秒)?", lambda found: f"{found[1]}:{found[2]}:{found[3] or 0}"),
    (r"(?:上午|早上|凌晨)\s*([\d:]+)", r"\1 AM"),
    (r"(?:下午|晚上)\s*([\d:]+)", r"\1 PM"),
    # dateutil would turn the sign round, as POSIX does.
    (r"(?:GMT|UTC)(?=[+-])", ""),
]


class UnclearDate(ValueError):
    """Either figure of a date could be the month."""


def has_year_last(written: str) -> bool:
    return bool(_YEAR_LAST.search(written))


def is_day_first(column: Iterable[str]) -> bool | None:
    """Say whether a column's dates put the day first. None if it does not show, or shows both."""
    day_first = month_first = False
    for found in filter(None, map(_YEAR_LAST.search, column)):
        day_first |= int(found[1]) > 12 or found[2] == "."
        month_first |= int(found[3]) > 12
    return day_first if day_first != month_first else None


def written_moment(written: str, zone: tzinfo, *, day_first: bool | None = None) -> datetime:
    """Read a time, or raise `ValueError`. `zone` is for a time that names none."""
    try:
        moment = _counted(written) or _spelled(written, day_first)
        moment.utcoffset()
    except (ArithmeticError, OSError) as error:
        raise ValueError("The time is out of range.") from error
    if not 1900 <= moment.year <= 2999:
        raise ValueError("The year is missing or out of range.")
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _counted(written: str) -> datetime | None:
    """Read a number as a spreadsheet's count of days, or as Unix time. None if it is neither."""
    if re.fullmatch(r"\d{5}([.,]\d+)?", written):
        return _EPOCH + timedelta(seconds=round(float(written.replace(",", ".")) * 24 * 3600))
    if found := re.fullmatch(r"(\d{9,10}|\d{13}|\d{16}|\d{19})([.,]\d+)?", written):
        # Unix time, in seconds or in their thousandths, millionths or billionths.
        return datetime.fromtimestamp(float(written.replace(",", ".")) / 10 ** max(len(found[1]) - 10, 0), UTC)
    return None


def _spelled(written: str, day_first: bool | None) -> datetime:
    """Read a time that is written as a date, in English or Chinese."""
    with suppress(ValueError):
        return datetime.fromisoformat(written)
    if len(written) > LONGEST or re.fullmatch(r"\d{1,7}|\d*[.,]?\d+(?:[eE]\+?\d+)|\d+[.,]\d+", written):
        raise ValueError("This is not a time.")
    written = unicodedata.normalize("NFKC", written)
    for pattern, replacement in _REWRITES:
        written = re.sub(pattern, replacement, written)  # type: ignore[call-overload]
    if found := _YEAR_LAST.search(written):
        if day_first is None and int(found[1]) != int(found[3]):
            raise UnclearDate("Either figure could be the month.")
        day, month = (found[1], found[3]) if day_first else (found[3], found[1])
        year = found[4] if len(found[4]) == 4 else f"20{found[4]}"
        written = written.replace(found[0], f"{year}-{month:0>2}-{day:0>2}")
    return parser.parse(written, default=_NO_DATE, tzinfos=_offset)


def _offset(name: str | None, seconds: int | None) -> int | None:
    """Return a zone's offset in seconds. None for a name such as CST, which is both China and Chicago."""
    return _HOURS_AHEAD[name] * 3600 if seconds is None and name in _HOURS_AHEAD else seconds
