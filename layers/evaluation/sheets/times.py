"""A time as a spreadsheet saves it. 01/02/2025 is read only if another row shows which comes first."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo

from django.utils.dateparse import parse_datetime
from django.utils.translation import gettext as _

from layers.core.errors import InvalidInput

_TIME = r"(?:[T\s,]+(.+))?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.年](\d\d?)[-/.月](\d\d?)日?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}){_TIME}")
_NAMED = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
# A spreadsheet counts days from here.
_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001


def is_day_first(column: Iterable[str]) -> bool | None:
    """None if the column does not say, or says both."""
    dates = [found for written in column if (found := _YEAR_LAST.fullmatch(written))]
    day_first = any(int(one[1]) > 12 or one[2] == "." for one in dates)
    month_first = any(int(one[3]) > 12 for one in dates)
    return day_first if day_first != month_first else None


def moment_of(written: str, zone: tzinfo, *, day_first: bool | None) -> datetime:
    moment = None
    with suppress(ValueError):
        moment = _in_figures(written, day_first) or _with_a_name(written, zone)
    if moment is None or not 1900 <= moment.year <= 2999:
        raise InvalidInput("at", _("Write the time with its year first, as 2025-03-01 or 2025-03-01 14:30."))
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _in_figures(written: str, day_first: bool | None) -> datetime | None:
    if re.fullmatch(r"\d{5}([.,]\d+)?", written):
        return _EPOCH + timedelta(seconds=round(float(written.replace(",", ".")) * 24 * 3600))
    if found := _YEAR_FIRST.fullmatch(written):
        year, month, day, time = found.groups()
    elif (found := _YEAR_LAST.fullmatch(written)) and day_first is not None:
        one, _mark, other, year, time = found.groups()
        day, month = (one, other) if day_first else (other, one)
    else:
        return None
    if clock := re.fullmatch(r"(\d\d?)(:[\d:]+)\s*([AP])M", time or "", re.IGNORECASE):
        time = f"{int(clock[1]) % 12 + 12 * (clock[3] in 'Pp')}{clock[2]}"
    return parse_datetime(f"{year}-{month:0>2}-{day:0>2} {time or '00:00'}")


def _with_a_name(written: str, zone: tzinfo) -> datetime | None:
    for form in _NAMED:
        with suppress(ValueError):
            return datetime.strptime(written, form).replace(tzinfo=zone)
    return None
