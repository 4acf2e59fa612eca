"""Which days the overview is about, and how its figures are worded and linked."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.timesince import timesince
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from dashboard import lists
from dashboard.display import NOTHING, list_url
from layers.core.models import Feedback, Job, Memory, Trace

# --- The period

PRESETS = {1: _("Today"), 7: _("7 days"), 30: _("30 days"), 90: _("90 days")}
USUAL_DAYS = 30


@dataclass(frozen=True)
class OverviewPeriod:
    """A range of days. Both ends are included."""

    first: date
    last: date

    @classmethod
    def ending(cls, last: date, days: int) -> "OverviewPeriod":
        return cls(last - timedelta(days - 1), last)

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} – {self.last}"


class PeriodForm(forms.Form):
    days = forms.TypedChoiceField(choices=list(PRESETS.items()), coerce=int, required=False)
    since = lists.day_field(_("From"))
    until = lists.day_field(_("To"))

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given.get("since") and given["since"] > (given.get("until") or timezone.localdate()):
            self.add_error("since", gettext("The first day must not be after the last."))
        return given


def chosen_period(given: QueryDict) -> tuple[OverviewPeriod, PeriodForm]:
    """The period that the URL asks for, and the form to show.

    What cannot be understood comes back in the form, beside the usual period.
    """
    form, today = PeriodForm(given), timezone.localdate()
    if not form.is_valid():
        return OverviewPeriod.ending(today, USUAL_DAYS), form
    asked = form.cleaned_data
    period = OverviewPeriod.ending(asked["until"] or today, asked["days"] or USUAL_DAYS)
    period = OverviewPeriod(asked["since"] or period.first, period.last)
    return period, PeriodForm(initial={"since": period.first.isoformat(), "until": period.last.isoformat()})


# --- Figures in words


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


# --- The rows behind a figure


@dataclass(frozen=True)
class RowLinks:
    """Makes the addresses of the lists behind a figure, narrowed to its period and agent."""

    workspace_id: int
    period: OverviewPeriod
    agent: str | None = None
    """None is every agent, and an empty name is the calls that gave none."""

    def turns(self, **filters: object) -> str:
        return list_url(Trace, self.workspace_id, origin=Trace.Origin.API, **self._days, **self._agent, **filters)

    def memories(self, **filters: object) -> str:
        stored = {f"stored_{end}": day for end, day in self._days.items()}
        return list_url(Memory, self.workspace_id, **stored, **self._agent, **filters)

    def feedback(self) -> str:
        return list_url(Feedback, self.workspace_id, origin=Trace.Origin.API, **self._days, **self._agent)

    def jobs(self) -> str:
        return list_url(Job, self.workspace_id, **self._days)

    @property
    def _days(self) -> dict[str, object]:
        return {"since": self.period.first, "until": self.period.last}

    @property
    def _agent(self) -> dict[str, object]:
        return {"agent": self.agent, "no_agent": self.agent == ""}
