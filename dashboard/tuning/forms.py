"""The policy's settings as a person reads and edits them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from django import forms
from django.core.validators import ProhibitNullCharactersValidator
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from dashboard.display import show
from dashboard.turns.signals import factor_named, signal_named
from layers.core.policy import Policy
from layers.core.policy_drafts import LONGEST_REASON, ChangedMeanwhile, Settings, nested, settings_of

# --- Describing the settings

SECTIONS = {
    "budget": _("Budget in tokens"),
    "threshold": _("Threshold"),
    "": _("General"),
    "cards": _("Cards"),
    "skills": _("Skills"),
    "window": _("Working memory"),
    "forgetting": _("Forgetting"),
    "fading": _("Fading within a conversation"),
    "privacy": _("Privacy"),
    "llm": _("LLM"),
    "odds": _("Factors of the odds"),
    "weights": _("Weights of the signals"),
}
CHOICES = {"normal": _("Normal"), "medium": _("Medium"), "high": _("High")}
MEANINGS = {
    "agents_share_memories": _("Whether an agent can recall what another agent wrote."),
    "spot_check_size": _("How many memories a week are drawn at random for a person to check. 0 draws none."),
    "budget.episodic": _("Tokens for what was said and done. What one layer leaves, the others use."),
    "budget.semantic": _("Tokens for cards and the workspace's knowledge."),
    "budget.procedural": _("Tokens for skills."),
    "budget.standing_share": _("The share that pins, instructions and rules are sure of. They may use what is left."),
    "threshold.least_odds": _(
        "The odds of being of use from which a memory loads. Lower odds find more, for more tokens."
    ),
    "threshold.silent_below": _("With lower odds that any memory helps a request, it gets only what always loads."),
    "cards.least_probability": _("How sure the reader must be that a sentence is a lasting statement or a request."),
    "cards.replace_at": _("How sure the judge must be that a new statement replaces an old one."),
    "cards.end_vital_at": _("How sure the judge must be before an allergy, a medication or a hard rule is ended."),
    "cards.dispute_at": _("From these odds that two statements cannot both hold, they are disputed."),
    "cards.merge_at": _("How sure the judge must be that a new statement repeats an old one."),
    "cards.forget_last_at": _("How sure the reader must be of a bare “forget that” before the last message goes."),
    "cards.drift_after_days": _("After this many days, a new value replaces a changeable one without a conflict."),
    "skills.least_successes": _("How many runs must succeed by a path before it is proposed."),
    "skills.least_success_rate": _("The share of a path's runs that must have succeeded."),
    "skills.same_task": _("How alike two runs' tasks must be to count as one kind of task."),
    "skills.least_similarity": _("How near a query must be to a skill's trigger to load it."),
    "skills.return_after": _("The fewest new successes that bring back a path which a person turned down."),
    "skills.ignored_tools": _("Bookkeeping tools, which are no part of a path. One to a line; * stands for anything."),
    "forgetting.enabled": _("Whether the nightly sweep forgets and purges memories. Messages and turns age anyway."),
    "forgetting.importance": _("What a memory's importance counts for in its retention."),
    "forgetting.time": _("What freshness counts for. It halves with every half-life that the memory lies idle."),
    "forgetting.use": _("What being loaded counts for."),
    "forgetting.full_use": _("How many loads count as full use."),
    "forgetting.line": _("A memory whose retention is below this is forgotten, once it has been idle long enough."),
    "forgetting.important": _("An episode of at least this importance stays."),
    "forgetting.project_half_life": _("The half-life in days of decisions, plans and states. With 0 they stay."),
    "forgetting.project_idle_days": _("The fewest idle days before a decision, plan or state goes. With 0 they stay."),
    "forgetting.experience_half_life": _("The half-life in days of episodes. With 0 they stay."),
    "forgetting.experience_idle_days": _("The fewest idle days before an episode goes. With 0 they stay."),
    "forgetting.attribute_half_lives": _("Attributes with a half-life of their own, one to a line: address = 180."),
    "forgetting.wake_relevance": _("The relevance at which a query brings a forgotten memory back."),
    "forgetting.grace_days": _("How many days a forgotten memory can come back before it is purged. 0 never purges."),
    "forgetting.purge_line": _("Only a memory forgotten with less retention than this is purged. 1 purges them all."),
    "forgetting.undo_days": _("After this many days, what a user asked to have forgotten is deleted for good."),
    "forgetting.message_days": _("After this many days, a message's words are deleted. 0 keeps them."),
    "forgetting.trace_days": _("After this many days, a turn is deleted. 0 keeps it."),
    "fading.enabled": _("Whether a conversation is spared memories that it has had often, or has understood."),
    "fading.after_turns": _("A memory fades once this many of the conversation's recent turns have loaded it."),
    "fading.within_turns": _("How many turns count as recent. Small talk is not counted."),
    "fading.asked_relevance": _("At this relevance a query asks for a memory, which then loads though it has faded."),
    "fading.important": _("A memory of this importance never fades. Safety and “remember this” have 0.9."),
    "privacy.phone": _("The level of a text that holds a phone number. Medium masks it, high encrypts the text."),
    "privacy.email": _("The level of a text that holds an e-mail address."),
    "privacy.national_id": _("The level of a text that holds a national id, a passport number or an IBAN."),
    "privacy.health": _("The level of a text that names an illness or a treatment. Only high hides the words."),
    "privacy.least": _("The lowest level of any text. Credentials are removed at every level."),
    "llm.enabled": _("Whether this workspace's text may be sent to the hub's LLM, if it has one."),
    "llm.daily_tokens": _("Once this many tokens are used, the LLM's work waits for the next day. 0 sets no cap."),
    "window.system": _("The share of a /context budget expected for the system prompt, which is never cut."),
    "window.task": _("The share for the query, the scratchpad and turns that settled something. It may take more."),
    "window.memory": _("The largest share that long-term memory may take from a conversation that does not fit."),
    "window.recent": _("The share for the last turns. What one zone leaves, the others use."),
    "window.tools": _("The share for tool results. Larger ones are cut."),
    "window.recent_turns": _("How many of the last turns stay whole before older ones are given a line."),
    "window.idle_minutes": _("A conversation closes when nothing has been written to it for this many minutes."),
}


@dataclass(frozen=True)
class Setting:
    """One field of the policy. If `MEANINGS` does not describe it, its own docstring does."""

    name: str
    """Dotted."""
    info: FieldInfo

    @property
    def section(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def key(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def heading(self) -> StrOrPromise:
        return SECTIONS.get(self.section) or str(capfirst(self.section.replace("_", " ")))

    @property
    def meaning(self) -> StrOrPromise:
        if self.section == "weights":
            return signal_named(self.key).explanation
        if self.section == "odds":
            return factor_named(self.key).explanation
        return MEANINGS.get(self.name) or self.info.description or ""


@dataclass(frozen=True)
class SettingDifference:
    setting: Setting
    old: str
    new: str


def all_settings() -> list[Setting]:
    """Every setting of the policy, section by section, with the long list of weights last."""
    found = list(_settings_in(Policy, ""))
    order = list(dict.fromkeys([*SECTIONS, *(setting.section for setting in found)]))
    return sorted(found, key=lambda setting: (setting.section == "weights", order.index(setting.section)))


def differences(old: Settings, new: Settings) -> list[SettingDifference]:
    changed = [setting for setting in all_settings() if old[setting.name] != new[setting.name]]
    return [SettingDifference(setting, in_full(old[setting.name]), in_full(new[setting.name])) for setting in changed]


def pairs(mapping: dict[str, Any]) -> list[str]:
    return [f"{name} = {value}" for name, value in sorted(mapping.items())]


def in_full(value: Any) -> str:
    """A setting's value as HTML, without the rounding of `show`."""
    if isinstance(value, dict):
        return show(pairs(value))
    return f"{value:.10g}".replace("-", "−") if isinstance(value, float) else show(value)


def _settings_in(model: type[BaseModel], prefix: str) -> Iterator[Setting]:
    for key, info in model.model_fields.items():
        if isinstance(info.annotation, type) and issubclass(info.annotation, BaseModel):
            yield from _settings_in(info.annotation, f"{prefix}{key}.")
        else:
            yield Setting(prefix + key, info)


# --- Editing them


class ListField(forms.Field):
    """A list of strings, one to a line."""

    widget = forms.Textarea(attrs={"rows": 3, "spellcheck": "false"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        ProhibitNullCharactersValidator()(value or "")
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


class NamedNumbers(ListField):
    """Whole numbers by name, one `name = number` to a line."""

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
class SettingRow:
    setting: Setting
    field: forms.BoundField
    live: str
    default: str
    drafted: bool


class DraftForm(forms.Form):
    """The draft's form. It is built from the policy's own fields, so a new setting needs nothing here.

    It remembers the values that it showed, and saves only those that were edited.
    """

    seen = forms.JSONField(widget=forms.HiddenInput, required=False)

    def __init__(self, data: Any, *, draft: Policy, live: Policy) -> None:
        self._draft, self._live = settings_of(draft), settings_of(live)
        super().__init__(data and data.copy(), initial=self._draft | {"seen": self._draft})
        self.fields |= {setting.name: field_for(setting) for setting in all_settings()}

    def rows(self) -> Iterator[SettingRow]:
        defaults = settings_of(Policy())
        for setting in all_settings():
            live, default = self._live[setting.name], defaults[setting.name]
            yield SettingRow(
                setting, self[setting.name], in_full(live), in_full(default), self._draft[setting.name] != live
            )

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
        """The settings whose values differ from those that the form showed."""
        given, seen = self.cleaned_data, self.cleaned_data["seen"]
        return {
            name: given[name]
            for name, now in self._draft.items()
            if name in given and given[name] != seen.get(name, now)
        }

    def show_clashes(self, clash: ChangedMeanwhile) -> None:
        """Mark the settings that someone else has changed meanwhile. Having been told, the person may save again."""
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
    """The form field that suits a setting's type and limits."""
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
            field = ListField(required=False)
        case {"type": "object", "additionalProperties": {"type": "integer"}}:
            field = NamedNumbers(required=False)
        case _:
            field = forms.JSONField(required=False)
    field.help_text = setting.meaning
    return field
