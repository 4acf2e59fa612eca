"""The questions, which live in the URL, and what their answers offer to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard import filters
from dashboard.admin.base import refusals_shown
from dashboard.memories.edits import Prose
from layers.core.errors import EmbedderMismatch
from layers.core.models import Feedback
from layers.core.models.owners import ID_LENGTH
from layers.language.errors import ModelUnavailable
from layers.recall.asks import LARGEST_BUDGET
from layers.recall.diagnosis.complaints import DAYS_BY_DEFAULT
from layers.recall.diagnosis.finding import LONGEST_TEXT
from layers.semantic import editing

LIVE, DRAFT = "live", "draft"


@contextmanager
def searching(form: forms.BaseForm) -> Iterator[None]:
    """What keeps a search from running becomes an error of the form, and the view goes on after the block."""
    try:
        with refusals_shown(form):
            yield
    except ModelUnavailable as error:
        form.add_error(None, gettext("A model that this recall needs is not available. %(why)s") % {"why": error})
    except EmbedderMismatch as error:
        form.add_error(None, gettext("The stored memories cannot be searched at present. %(why)s") % {"why": error})


class WhyNotForm(forms.Form):
    missing = forms.CharField(
        label=_("What should it have remembered?"),
        max_length=LONGEST_TEXT,
        widget=forms.TextInput(
            {"placeholder": _("Such as: she is allergic to peanuts"), "autocomplete": "off", "data-key": "/"}
        ),
    )
    memory = forms.UUIDField(required=False, widget=forms.HiddenInput)
    """The one that is meant, picked from the nearest."""


class ComplaintForm(WhyNotForm):
    user = forms.CharField(label=_("End user"), max_length=ID_LENGTH, strip=False, widget=filters.UserInput)

    def __init__(self, given: dict[str, Any]) -> None:
        """Days that are left out are filled in, so that the page shows which it searched."""
        today = timezone.localdate()
        days = {"since": today - timedelta(days=DAYS_BY_DEFAULT - 1), "until": today}
        if given.get("until"):
            days["since"] = filters.FIRST_DAY
        given = days | {name: value for name, value in given.items() if value}
        super().__init__(given if "missing" in given else None, initial=given)
        self.fields |= {day.name: day.field for day in filters.days("created_at")}
        for name in days:
            self.fields[name].required = True


class ReplayForm(forms.Form):
    policy = forms.ChoiceField(choices=[(LIVE, LIVE), (DRAFT, DRAFT)], required=False)
    budget = forms.IntegerField(label=_("Budget in tokens"), min_value=0, max_value=LARGEST_BUDGET, required=False)


class CardForm(forms.Form):
    text = Prose(
        label=_("The card's text"),
        max_length=editing.LONGEST_TEXT,
        help_text=_("One lasting fact, as the user would say it. The message stays its source."),
    )


class FeedbackForm(forms.Form):
    memory = forms.UUIDField()
    verdict = forms.ChoiceField(choices=Feedback.Verdict.choices)


class GoldenForm(forms.Form):
    """With neither field, the question expects what the turn loaded."""

    memory = forms.UUIDField(required=False)
    message = forms.IntegerField(required=False)
