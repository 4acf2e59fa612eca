from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.admin.base import ScopedAdmin
from dashboard.display import badge, show
from dashboard.labels import layer_label
from dashboard.site import console
from dashboard.turns.signals import signal_named
from layers.core.models import PolicyVersion
from layers.core.policy import Policy

SECTIONS = {
    "budget": _("Budget in tokens"),
    "threshold": _("Threshold"),
    "": _("General"),
    "cards": _("Cards"),
    "skills": _("Skills"),
    "weights": _("Weights of the signals"),
}
MEANINGS = {
    "agents_share_memories": _("Whether an agent can recall what another agent wrote."),
    "threshold.floor": _("Nothing is loaded unless a leading candidate is this relevant."),
    "threshold.rise": _("What each tenfold of a user's memories adds to the floor."),
    "threshold.least_relevance": _("The relevance that each memory needs in order to be loaded."),
    "threshold.margin": _("How far below the best score a loaded memory may be."),
    "cards.least_probability": _("How sure the classifier must be that a sentence is a lasting statement."),
    "cards.drift_after_days": _("After this many days, a new value replaces a changeable one without a conflict."),
    "cards.most_by_domain": _("How many cards may load only because they share a life domain with the query."),
    "skills.least_successes": _("How many runs must succeed by a path before it is proposed."),
    "skills.least_success_rate": _("The share of a path's runs that must have succeeded."),
    "skills.same_task": _("How alike two runs' tasks must be to count as one kind of task."),
    "skills.least_similarity": _("How near a query must be to a skill's trigger to load it."),
    "skills.return_after": _("The fewest new successes that bring back a path which a person turned down."),
    "skills.ignored_tools": _("Bookkeeping tools, which are no part of a path."),
}


@dataclass(frozen=True)
class Setting:
    section: StrOrPromise
    name: str
    meaning: StrOrPromise
    value: str
    default: str


@admin.register(PolicyVersion, site=console)
class PolicyAdmin(ScopedAdmin[PolicyVersion]):
    slug = "policy"
    purpose = _("The budgets, weights and thresholds of recall. Each turn names the version that it ran under.")
    detail_template = "console/policy.html"
    list_display = ["name", "status", "changes", "actor", "reason", "created_at"]
    list_select_related = ["workspace"]
    ordering = ["-version"]
    search_fields = ["reason", "actor"]
    search_help_text = _("A reason or an actor")
    facts = ["status", "actor", "reason", "created_at"]

    def detail_context(self, request: HttpRequest, row: PolicyVersion) -> dict[str, Any]:
        return {"title": self.name(row), "settings": _settings(row)}

    @admin.display(description=_("version"))
    def name(self, row: PolicyVersion) -> str:
        return gettext("Policy version %(number)d") % {"number": row.version}

    @admin.display(description=_("state"))
    def status(self, row: PolicyVersion) -> str:
        in_force = row.version == row.workspace.policy_version
        return badge("active", gettext("In force")) if in_force else badge("", gettext("Superseded"))

    @admin.display(description=_("changes from the defaults"))
    def changes(self, row: PolicyVersion) -> int:
        return len(dict(_flattened(row.overrides)))


def _settings(row: PolicyVersion) -> list[Setting]:
    """The defaults with this version's changes. It is not validated, so that an old version stays readable."""
    defaults = {key: _in_full(value) for key, value in _flattened(Policy().model_dump())}
    values = defaults | {key: _in_full(value) for key, value in _flattened(row.overrides)}
    order = list(dict.fromkeys([*SECTIONS, *(section for section, _name in values)]))
    return [
        Setting(SECTIONS.get(section, section), name, _meaning(section, name), value, defaults.get((section, name), ""))
        for (section, name), value in sorted(values.items(), key=lambda item: order.index(item[0][0]))
    ]


def _flattened(policy: dict[str, Any]) -> Iterator[tuple[tuple[str, str], object]]:
    for key, value in policy.items():
        if isinstance(value, dict):
            yield from (((key, name), inner) for name, inner in value.items())
        else:
            yield ("", key), value


def _in_full(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return show(list(value) if isinstance(value, tuple) else value)


def _meaning(section: str, name: str) -> StrOrPromise:
    if section == "weights":
        return signal_named(name).explanation
    if section == "budget":
        return layer_label(name)
    return MEANINGS.get(f"{section}.{name}" if section else name, "")
