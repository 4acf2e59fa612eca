"""Figures in words."""

from datetime import timedelta

from django.utils import timezone
from django.utils.timesince import timesince
from django.utils.translation import gettext, ngettext

from dashboard.display import NOTHING


def share(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.0%}"


def whole(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f}"


def change(value: int) -> str:
    return f"{value:+,}".replace("-", "−") if value else "0"


def milliseconds(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f} ms"


def part_of(part: int, total: int) -> str:
    return gettext("%(part)s of %(total)s") % {"part": whole(part), "total": whole(total)}


def duration(span: timedelta) -> str:
    if (seconds := int(span.total_seconds())) < 60:
        return ngettext("%(count)d second", "%(count)d seconds", seconds) % {"count": seconds}
    now = timezone.now()
    return timesince(now - span, now, depth=1)
