"""The draft's form is built from the policy's own fields, so a new setting needs nothing here."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from django import forms
from django.core.validators import ProhibitNullCharactersValidator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from pydantic import TypeAdapter, ValidationError

from dashboard.tuning.settings import CHOICES, Setting, all_settings, in_full, pairs
from layers.core.drafts import LONGEST_REASON, ChangedMeanwhile, Settings, nested, settings_of
from layers.core.policy import Policy


class Lines(forms.Field):
    widget = forms.Textarea(attrs={"rows": 3, "spellcheck": "false"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        ProhibitNullCharactersValidator()(value or "")
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


class NamedNumbers(Lines):
    def prepare_value(self, value: Any) -> Any:
        return super().prepare_value(pairs(value) if isinstance(value, dict) else value)

    def clean(self, value: Any) -> dict[str, int]:
        numbers: dict[str, int] = {}
        for line in super().clean(value):
            found = re.fullmatch(r"(.+)=\s*(\d{1,9})", line)
            if not found or found[1].strip() in numbers:
                told = gettext("Each line needs a name of its own, then = and a whole number. Look at: %(line)s")
                raise forms.ValidationError(told % {"line": line[:100]})
            numbers[found[1].strip()] = int(found[2])
        return numbers


@dataclass(frozen=True)
class Row:
    setting: Setting
    field: forms.BoundField
    live: str
    default: str
    drafted: bool


class DraftForm(forms.Form):
    """It remembers the values that it showed, and saves only those that were edited."""

    seen = forms.JSONField(widget=forms.HiddenInput, required=False)

    def __init__(self, data: Any, *, draft: Policy, live: Policy) -> None:
        self._draft, self._live = settings_of(draft), settings_of(live)
        super().__init__(data and data.copy(), initial=self._draft | {"seen": self._draft})
        self.fields |= {setting.name: field_for(setting) for setting in all_settings()}

    def rows(self) -> Iterator[Row]:
        defaults = settings_of(Policy())
        for setting in all_settings():
            live, default = self._live[setting.name], defaults[setting.name]
            yield Row(setting, self[setting.name], in_full(live), in_full(default), self._draft[setting.name] != live)

    def clean(self) -> None:
        if not isinstance(self.cleaned_data.get("seen"), dict):
            self.data = {**dict(self.data.items()), "seen": json.dumps(self._draft)}
            raise forms.ValidationError(gettext("The form had lost its earlier values. Check these, and save again."))
        try:
            Policy.model_validate(nested(self._draft | self.edited()))
        except ValidationError as error:
            for fault in error.errors():
                place = ".".join(part for part in fault["loc"][:2] if isinstance(part, str))
                self.add_error(place if place in self._draft else None, fault["msg"])

    def edited(self) -> Settings:
        given, seen = self.cleaned_data, self.cleaned_data["seen"]
        return {
            name: given[name]
            for name, now in self._draft.items()
            if name in given and given[name] != seen.get(name, now)
        }

    def show_clashes(self, clash: ChangedMeanwhile) -> None:
        """Having been told, the person may save again."""
        self.data = {**dict(self.data.items()), "seen": json.dumps(self.cleaned_data["seen"] | clash.values)}
        told = gettext("Someone else has set this to %(value)s meanwhile. Save again to put yours in its place.")
        for name, value in clash.values.items():
            self.add_error(name, told % {"value": json.dumps(value, ensure_ascii=False)})


class PublishForm(forms.Form):
    stamp = forms.CharField(widget=forms.HiddenInput, required=False)
    reason = forms.CharField(label=_("Reason"), max_length=LONGEST_REASON, widget=forms.Textarea(attrs={"rows": 2}))


class RollBackForm(forms.Form):
    live_version = forms.IntegerField(widget=forms.HiddenInput)
    reason = forms.CharField(label=_("Reason"), max_length=LONGEST_REASON)


def field_for(setting: Setting) -> forms.Field:
    kind: Any = Annotated[setting.info.annotation, *setting.info.metadata, setting.name]
    schema = TypeAdapter(kind).json_schema()
    limits: dict[str, Any] = {"min_value": schema.get("minimum"), "max_value": schema.get("maximum")}
    field: forms.Field
    match schema:
        case {"type": "boolean"}:
            field = forms.BooleanField(required=False)
        case {"type": "integer"}:
            field = forms.IntegerField(**limits)
        case {"type": "number"}:
            field = forms.FloatField(**limits)
        case {"type": "string", "enum": choices}:
            field = forms.ChoiceField(choices=[(choice, CHOICES.get(choice, choice)) for choice in choices])
        case {"type": "string"}:
            field = forms.CharField(required=False)
        case {"type": "array", "items": {"type": "string"}}:
            field = Lines(required=False)
        case {"type": "object", "additionalProperties": {"type": "integer"}}:
            field = NamedNumbers(required=False)
        case _:
            field = forms.JSONField(required=False)
    field.help_text = setting.meaning
    return field
