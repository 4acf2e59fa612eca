from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _
from pydantic import ValidationError

from dashboard.tuning.forms import field_for
from dashboard.tuning.settings import Setting, all_settings, in_full
from layers.core.drafts import LONGEST_REASON
from layers.core.policy import Forgetting
from layers.lifecycle.retention import PRESETS

HORIZONS = {0: _("Next sweep"), 7: _("7 days"), 30: _("30 days"), 90: _("90 days"), 365: _("A year")}
PRESET_LABELS = {"assistant": _("Personal assistant"), "support": _("Customer support"), "news": _("News")}


class ViewForm(forms.Form):
    """What the page's own links choose. A value that makes no sense is as good as none."""

    days = forms.TypedChoiceField(choices=list(HORIZONS.items()), coerce=int, required=False, empty_value=None)
    memory = forms.UUIDField(required=False)

    def chosen(self, **usual: Any) -> dict[str, Any]:
        self.full_clean()
        return usual | {name: value for name, value in self.cleaned_data.items() if value is not None}


class RulesForm(forms.Form):
    """The rules to try. They live in the URL, and one that it leaves out is the preset's, or else the live one."""

    preset = forms.ChoiceField(choices=[(name, name) for name in PRESETS], required=False, widget=forms.HiddenInput)

    def __init__(self, given: QueryDict, *, live: Forgetting) -> None:
        self._live = live.model_dump()
        self._settings = [setting for setting in all_settings() if setting.section == "forgetting"]
        fields = {setting.key: field_for(setting) for setting in self._settings}
        start = self._live | PRESETS.get(given.get("preset", ""), {})
        super().__init__({name: fields[name].prepare_value(value) for name, value in start.items()} | given.dict())
        self.fields |= fields

    def clean(self) -> None:
        if self.errors:
            return
        try:
            self.rules = Forgetting.model_validate(self._live | self.changes())
        except ValidationError as error:
            for fault in error.errors():
                self.add_error(str(fault["loc"][0]), fault["msg"])

    def changes(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {name: given[name] for name, now in self._live.items() if given.get(name, now) != now}

    def rows(self) -> list[tuple[Setting, forms.BoundField, str, bool]]:
        changed = self.changes()
        return [(one, self[one.key], in_full(self._live[one.key]), one.key in changed) for one in self._settings]


class ApplyForm(forms.Form):
    live_version = forms.IntegerField(widget=forms.HiddenInput)
    reason = forms.CharField(label=_("Reason"), max_length=LONGEST_REASON)


class Ids(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[Any]:
        return [forms.UUIDField().clean(one) for one in value or []]


class RestoreForm(forms.Form):
    """A row's own button restores that row, whatever is ticked."""

    only = forms.UUIDField(required=False)
    ticked = Ids(required=False)

    def chosen(self) -> list[Any]:
        return [self.cleaned_data["only"]] if self.cleaned_data["only"] else list(self.cleaned_data["ticked"])
