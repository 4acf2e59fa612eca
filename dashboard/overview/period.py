"""Which days the overview is about."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import filters

PRESETS = {1: _("Today"), 7: _("7 days"), 30: _("30 days"), 90: _("90 days")}
USUAL_DAYS = 30


@dataclass(frozen=True)
class Period:
    """Both ends are included."""

    first: date
    last: date

    @classmethod
    def ending(cls, last: date, days: int) -> "Period":
        return cls(last - timedelta(days - 1), last)

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} – {self.last}"


class PeriodForm(forms.Form):
    days = forms.TypedChoiceField(choices=list(PRESETS.items()), coerce=int, required=False)
    since = filters.day_field(_("From"))
    until = filters.day_field(_("To"))

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given.get("since") and given["since"] > (given.get("until") or timezone.localdate()):
            self.add_error("since", gettext("The first day must not be after the last."))
        return given


def chosen_period(given: QueryDict) -> tuple[Period, PeriodForm]:
    """With the form to show. What cannot be understood comes back in it, beside the usual period."""
    form, today = PeriodForm(given), timezone.localdate()
    if not form.is_valid():
        return Period.ending(today, USUAL_DAYS), form
    asked = form.cleaned_data
    period = Period.ending(asked["until"] or today, asked["days"] or USUAL_DAYS)
    period = Period(asked["since"] or period.first, period.last)
    return period, PeriodForm(initial={"since": period.first.isoformat(), "until": period.last.isoformat()})
