from functools import partial
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from dashboard import filters
from dashboard.admin.base import ScopedAdmin
from dashboard.display import code
from dashboard.site import console
from dashboard.skills.reach import reach_of
from layers.core.policy import policy_of
from layers.procedural.models import Arm, Credit, Run, Skill
from layers.procedural.paths import is_ignored

ARMS = {
    Arm.CANARY: _("In the canary of skill"),
    Arm.CONTROL: _("In the control of skill"),
    Arm.ACTIVE: _("Given the active skill"),
}


def _following(pk: UUID) -> Q:
    skill = Skill.objects.filter(pk=pk).first()
    return Q(pk__in=skill.runs().values("pk") if skill else [])


def _matched(pk: UUID, *, strays_only: bool) -> Q:
    if (skill := Skill.objects.filter(pk=pk).first()) is None:
        return Q(pk__in=[])
    reach = reach_of(skill, policy_of(skill.workspace).skills)
    return Q(pk__in=[hit.run.pk for hit in (reach.strays if strays_only else reach.hits)])


def _credited(pk: UUID, *, arm: Arm) -> Q:
    """The runs that `trials.tally` counts."""
    credits = Credit.objects.filter(skill=pk, arm=arm)
    return Q(pk__in=(credits if arm == Arm.ACTIVE else credits.filter(trial=F("skill__trial"))).values("run"))


@admin.register(Run, site=console)
class RunAdmin(ScopedAdmin[Run]):
    slug = "runs"
    purpose = _("The tasks that agents have finished, well or badly. Skills are learned from them.")
    when_empty = _("A run appears here when an agent reports a finished task with its tool calls.")
    example = "runs"
    detail_template = "console/run.html"
    list_display = ["asked", "outcome", "route_taken", "subject", "at"]
    list_select_related = ["subject"]
    ordering = ["-at", "-id"]
    sortable_by = ["at"]
    search_fields = ["task", "path", "=external_id"]
    search_help_text = _("Words of the task, a tool, or a run id")
    filters = [
        filters.end_user(),
        filters.exact("agent", _("Agent"), "agent_id"),
        filters.choice("outcome", _("Outcome"), Run.Outcome.choices),
        *filters.days("at"),
        filters.linked("skill", _("On the path of skill"), _following),
        filters.linked("matched", _("Recent, and matching skill"), partial(_matched, strays_only=False)),
        filters.linked("strayed", _("Matching, but off the path of skill"), partial(_matched, strays_only=True)),
        *(filters.linked(arm.value, label, partial(_credited, arm=arm)) for arm, label in ARMS.items()),
    ]
    facts = ["outcome", "subject", "agent_id", "at", "created_at", "trace", "episode", "job", "metadata", "identifier"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return super().get_queryset(request).defer("calls", "sketches", "vector", "metadata")

    def detail_context(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        ignored = policy_of(row.workspace).skills.ignored_tools
        followed = Skill.objects.filter(workspace=row.workspace_id, topic=row.topic_id, routes__contains=[row.route])
        return {
            "calls": [(step, is_ignored(step.tool, ignored)) for step in row.steps],
            "followed": [skill for skill in followed.order_by("family", "version") if not skill.lapsed],
            "credits": row.credits.select_related("skill"),
        }

    @admin.display(description=_("Task"))
    def asked(self, run: Run) -> str:
        return Truncator(run.task).chars(140)

    @admin.display(description=_("path"))
    def route_taken(self, run: Run) -> str:
        return Truncator(" → ".join(run.path)).chars(120)

    @admin.display(description=_("run id"))
    def identifier(self, run: Run) -> str:
        return code(run.external_id)
