"""A rule's condition as a person types it: one fact to a line, such as `plan = gold, platinum`."""

import json
import re

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext

_BARE = r'[^=＝,，、"\n\r]+'
_ITEM = re.compile(rf'\s*+("(?:[^"\\]|\\.)*"|{_BARE})\s*+')
_LINE = re.compile(rf"(?>{_ITEM.pattern})[=＝](?>{_ITEM.pattern})(?:[,，、](?>{_ITEM.pattern}))*")


class ConditionField(forms.Field):
    widget = forms.Textarea({"rows": 2, "placeholder": "plan = gold, platinum", "spellcheck": "false"})

    def prepare_value(self, value: dict[str, list[str]] | str | None) -> str:
        if not isinstance(value, dict):
            return value or ""
        return "\n".join(f"{_written(name)} = {', '.join(map(_written, value[name]))}" for name in sorted(value))

    def to_python(self, value: str | None) -> dict[str, list[str]]:
        condition: dict[str, list[str]] = {}
        for number, line in enumerate((value or "").split("\n"), start=1):
            if not line.strip():
                continue
            try:
                name, *values = _items(line)
            except ValueError as error:
                advice = gettext("Line %(number)d is not of the form “fact = value, another value”.")
                raise ValidationError(advice % {"number": number}) from error
            condition.setdefault(name, []).extend(values)
        return condition


def _items(line: str) -> list[str]:
    if not _LINE.fullmatch(line):
        raise ValueError
    return [json.loads(item) if item.startswith('"') else item.strip() for item in _ITEM.findall(line)]


def _written(item: str) -> str:
    return item if re.fullmatch(_BARE, item) else json.dumps(item, ensure_ascii=False)
