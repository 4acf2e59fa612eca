"""A skill's words, and the share of users that gets it, as form fields."""

import json
from typing import Any

import orjson
from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.memories.edits import Prose
from layers.core.errors import InvalidInput
from layers.procedural import content as limits
from layers.procedural.content import Content
from layers.procedural.release import DEFAULT_PERCENT


class ShareForm(forms.Form):
    canary_percent = forms.IntegerField(
        label=_("Share of users, in percent"),
        min_value=1,
        max_value=100,
        initial=DEFAULT_PERCENT,
        help_text=_("The others are the control. 100 makes it active for everyone, with no comparison."),
    )


class JsonField(forms.CharField):
    widget = forms.Textarea({"rows": 6, "spellcheck": "false"})

    def to_python(self, value: Any) -> Any:
        """Python's own parser lets through what Postgres refuses."""
        try:
            return orjson.loads(value) if value and value.strip() else None
        except orjson.JSONDecodeError as error:
            raise ValidationError(gettext("This is not JSON: see line %(line)d.") % {"line": error.lineno}) from None


class ContentForm(forms.Form):
    """Once valid, its `cleaned_data` has the whole as `content`. static/console/steps.js turns `steps` into rows."""

    name = forms.CharField(label=_("Name"), max_length=limits.LONGEST_NAME)
    trigger = Prose(
        label=_("When to use it"),
        max_length=limits.LONGEST_TRIGGER,
        help_text=_("A query is compared with the examples in quotation marks or, if there are none, with all of it."),
    )
    steps = JsonField(label=_("Steps"), required=False)
    cautions = Prose(label=_("Cautions"), required=False, help_text=_("One to a line."))
    instructions = Prose(
        label=_("Further instructions"),
        required=False,
        max_length=limits.LONGEST_INSTRUCTIONS,
        help_text=_("Anything else that the agent should know. A skill without steps needs them."),
    )
    parameters = JsonField(
        label=_("Parameters, as a JSON Schema"),
        required=False,
        help_text=_("It follows the steps by itself: a new placeholder is added as a string."),
    )

    def __init__(self, data: Any, *, start: Content | None, **options: Any) -> None:
        super().__init__(data, **options)
        self.start = start
        self.fields["name"].widget.attrs["autofocus"] = True
        if start:
            written = start.model_dump(mode="json")
            self.initial = written | {"cautions": "\n".join(start.cautions)} | dict(self.initial)
            for name in ("steps", "parameters"):
                self.initial[name] = json.dumps(written[name], indent=2, ensure_ascii=False)

    def clean_cautions(self) -> list[str]:
        lines = [line for line in self.cleaned_data["cautions"].splitlines() if line.strip()]
        if len(lines) > limits.MOST_CAUTIONS or any(len(line) > limits.LONGEST_REMARK for line in lines):
            words = gettext("Give at most %(count)d, of up to %(length)d characters each.")
            raise ValidationError(words % {"count": limits.MOST_CAUTIONS, "length": limits.LONGEST_REMARK})
        return lines

    def clean(self) -> None:
        if self.errors:
            return
        fields = {name: self.cleaned_data[name] for name in Content.model_fields}
        fields |= {"steps": fields["steps"] or [], "parameters": fields["parameters"] or {}}
        if not fields["steps"] and not fields["instructions"]:
            raise ValidationError({"steps": gettext("A skill needs steps or instructions.")})
        if self.start and fields["parameters"] == self.start.parameters:
            del fields["parameters"]
        try:
            self.cleaned_data["content"] = self.start.changed(fields) if self.start else Content.checked(fields)
        except InvalidInput as error:
            name, number, *_rest = [*error.field.split("."), ""]
            words = str(error)
            if name == "steps" and number.isdecimal():
                words = gettext("Step %(number)d: %(problem)s") % {"number": int(number) + 1, "problem": error}
            self.add_error(name if name in self.fields else None, words)
