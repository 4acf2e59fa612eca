"""What a reviewer sends: an action, the items that it is for, and their own words."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.review import actions
from dashboard.review.entries import Seen
from layers.core import reviews

# One page of the list.
MOST_AT_ONCE = 50


class SeenField(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[Seen]:
        if len(value or []) > MOST_AT_ONCE:
            raise ValidationError(gettext("Select at most %(count)d items.") % {"count": MOST_AT_ONCE})
        try:
            return [Seen.parse(text) for text in value or []]
        except ValueError:
            raise ValidationError(gettext("The selection cannot be read. Load the page again.")) from None


class LinesField(forms.CharField):
    def to_python(self, value: Any) -> str | None:
        """A browser counts a line break as one character, and sends two."""
        return super().to_python(value and value.replace("\r\n", "\n"))


class ActionForm(forms.Form):
    action = forms.ChoiceField(choices=lambda: [(name, name) for name in actions.names()])
    items = SeenField(error_messages={"required": _("Select at least one item.")})
    reason = forms.CharField(
        label=_("Reason (optional)"),
        required=False,
        max_length=reviews.LONGEST_REASON,
        widget=forms.TextInput({"data-key": "r", "data-enter-leaves": True, "autocomplete": "off"}),
    )


class ItemForm(ActionForm):
    # The hidden initial value keeps an untouched note from overwriting a colleague's newer one.
    note = LinesField(
        label=_("Note for other reviewers"),
        required=False,
        max_length=reviews.LONGEST_NOTE,
        show_hidden_initial=True,
        widget=forms.Textarea({"rows": 1, "data-key": "c", "data-enter-presses": "save-note"}),
    )
