"""The kinds of workspace knowledge, each with its tab and its form."""

import json
import re
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Count, Q, QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.display import page_url
from dashboard.memories.edits import Prose
from layers.core.models import Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.semantic.cards import cards_of
from layers.semantic.editing import LONGEST_TEXT
from layers.semantic.knowledge import FORMS, HIGHEST_PRIORITY, LONGEST_NAME, Knowhow
from layers.semantic.models import Attribute, Card, CardKind

# --- A rule's condition

_BARE = r'[^=＝,，、"\n\r]+'
_ITEM = re.compile(rf'\s*+("(?:[^"\\]|\\.)*"|{_BARE})\s*+')
_LINE = re.compile(rf"(?>{_ITEM.pattern})[=＝](?>{_ITEM.pattern})(?:[,，、](?>{_ITEM.pattern}))*")


class ConditionField(forms.Field):
    """A rule's condition as a person types it: one fact to a line, such as `plan = gold, platinum`."""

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
    """Split a line into its fact and its values, or raise `ValueError`."""
    if not _LINE.fullmatch(line):
        raise ValueError
    return [json.loads(item) if item.startswith('"') else item.strip() for item in _ITEM.findall(line)]


def _written(item: str) -> str:
    """A name or value as it is typed, in quotes if it needs them."""
    return item if re.fullmatch(_BARE, item) else json.dumps(item, ensure_ascii=False)


# --- The kinds of knowledge

CURRENT = Q(memory__state__in=CURRENT_STATES)
NOTE = "note"


class RuleForm(forms.Form):
    action = Prose(label=_("What the agent should do"), max_length=LONGEST_TEXT)
    when = forms.CharField(
        label=_("When (optional)"),
        required=False,
        max_length=LONGEST_TEXT,
        help_text=_("The situation in words, such as “a customer asks for a refund”."),
    )
    condition = ConditionField(
        label=_("Facts that must match (optional)"),
        required=False,
        help_text=_(
            "One fact to a line, with the values that it may have. A recall that passes matching facts always loads "
            "the rule. Put a value that holds a comma in double quotes."
        ),
    )
    priority = forms.IntegerField(
        label=_("Priority"),
        initial=0,
        min_value=-HIGHEST_PRIORITY,
        max_value=HIGHEST_PRIORITY,
        help_text=_("Higher loads first."),
    )


class CaseForm(forms.Form):
    problem = Prose(label=_("What went wrong"), max_length=LONGEST_TEXT)
    solution = Prose(label=_("How it was solved"), max_length=LONGEST_TEXT)
    outcome = Prose(label=_("How it turned out (optional)"), max_length=LONGEST_TEXT, required=False)


class ExpertiseForm(forms.Form):
    person = forms.CharField(label=_("Person"), max_length=LONGEST_NAME)
    topic = forms.CharField(label=_("What they know about"), max_length=LONGEST_NAME)


class NoteForm(forms.Form):
    text = Prose(label=_("Text"), max_length=LONGEST_TEXT)


@dataclass(frozen=True)
class Shelf:
    """One kind of knowledge, with its tab and its form."""

    kind: str
    label: StrOrPromise
    add_label: StrOrPromise
    purpose: StrOrPromise
    form: type[forms.Form]

    @property
    def holds(self) -> Q:
        """The condition for the cards of this kind."""
        return Q(memory__kind=self.kind) if self.kind in FORMS else ~Q(memory__kind__in=list(FORMS))

    def cards(self, workspace: Workspace) -> QuerySet[Card]:
        """The workspace's cards of this kind: rules by priority, and otherwise the newest first."""
        return cards_of(workspace.pk, None).filter(self.holds).order_by("-details__priority", "-pk")

    def knowhow(self, cleaned: dict[str, Any]) -> Knowhow:
        """The rule, case or expert that the form's cleaned data describes."""
        return FORMS[self.kind](**{name: cleaned[name] for name in self.form.base_fields})

    def url(self, workspace: Workspace) -> str:
        return page_url("knowledge", workspace.pk, kind=self.kind)


SHELVES = {
    shelf.kind: shelf
    for shelf in [
        Shelf(
            CardKind.RULE,
            _("Rules"),
            _("New rule"),
            _("A rule tells every agent what to do in a situation, such as who gets free returns."),
            RuleForm,
        ),
        Shelf(
            CardKind.CASE,
            _("Cases"),
            _("New case"),
            _("A case is a problem that was solved once. It is recalled when someone has a similar one."),
            CaseForm,
        ),
        Shelf(
            CardKind.EXPERTISE,
            CardKind.EXPERTISE.label,
            _("New expert"),
            _("Name who knows about a topic, so that an agent can send people to them."),
            ExpertiseForm,
        ),
        Shelf(
            NOTE,
            _("Other facts"),
            _("New fact"),
            _("Anything else that holds for every user, such as opening hours."),
            NoteForm,
        ),
    ]
}


def tabs(workspace: Workspace) -> list[tuple[str, StrOrPromise, int, str]]:
    """The knowledge page's tabs, each as its key, label, count and address."""
    current = cards_of(workspace.pk, None).filter(CURRENT)
    counts = current.aggregate(**{kind: Count("pk", filter=shelf.holds) for kind, shelf in SHELVES.items()})
    declared = Attribute.objects.filter(workspace=workspace).count()
    return [
        *((kind, shelf.label, counts[kind], shelf.url(workspace)) for kind, shelf in SHELVES.items()),
        ("attributes", gettext("Attributes"), declared, page_url("attributes", workspace.pk)),
    ]
