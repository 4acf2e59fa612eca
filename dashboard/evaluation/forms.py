from django import forms
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.filters import UserInput
from dashboard.uploads import within_body_limit
from layers.core.models.owners import ID_LENGTH
from layers.evaluation.golden import DEFAULT_SET
from layers.evaluation.models import SET_NAME_LENGTH
from layers.recall.asks import LONGEST_QUERY


class Lines(forms.CharField):
    def __init__(self, label: StrOrPromise, help_text: StrOrPromise = "") -> None:
        super().__init__(
            label=label, help_text=help_text, required=False, max_length=20_000, widget=forms.Textarea({"rows": 2})
        )

    def clean(self, value: str | None) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


def _set_field(help_text: StrOrPromise = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": DEFAULT_SET})
    return forms.CharField(
        label=_("golden set"), help_text=help_text, required=False, max_length=SET_NAME_LENGTH, widget=widget
    )


class AnswersForm(forms.Form):
    should = Lines(_("Should load"), _("One on each line: a memory's id, a message's id, or their words."))
    must_not = Lines(_("Must not load"))


class QuestionForm(AnswersForm):
    user_id = forms.CharField(label=_("End user"), max_length=ID_LENGTH, strip=False, widget=UserInput)
    query = forms.CharField(label=_("question"), max_length=LONGEST_QUERY, widget=forms.Textarea({"rows": 1}))
    set = _set_field()

    field_order = ["user_id", "query", "should", "must_not", "set"]


class UploadForm(forms.Form):
    file = forms.FileField(
        label=_("A CSV or JSON Lines file"),
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.jsonl,.ndjson,.json"}),
        validators=[within_body_limit],
    )
    set = _set_field(_("For the rows that name none."))
