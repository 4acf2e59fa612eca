"""The lists of skills and of the runs that they are learned from."""

from functools import partial
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import JSONObject
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.html import format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin
from dashboard.display import anchor, code, list_url, skill_badge, url_of
from dashboard.site import console
from dashboard.skills import edits, page
from dashboard.skills.evidence import reach_of
from layers.core.models import Trace
from layers.core.policy import policy_of
from layers.procedural.models import Arm, Credit, Run, Skill
from layers.procedural.paths import is_ignored

State = Skill.State
LAPSED = Q(state=State.RETIRED, curated=False)
FAMILY = Skill.objects.filter(family=OuterRef("family"))
# The version that stands for its family in the list.
PRECEDENCE = Case(
    When(state=State.ACTIVE, then=0),
    When(state=State.CANARY, then=1),
    When(state=State.CANDIDATE, then=2),
    When(LAPSED, then=4),
    default=3,
)
STATES = {
    **{state.value: (state.label, Q(Exists(FAMILY.filter(~LAPSED, state=state)))) for state in State},
    "lapsed": (_("Lapsed"), LAPSED),
}


@admin.register(Skill, site=console)
class SkillAdmin(ScopedAdmin[Skill]):
    slug = "skills"
    purpose = _("The procedures that agents have learned or been taught, and who gets each.")
    when_empty = _("A skill is proposed once several runs of a task succeed by the same steps. You can also write one.")
    example = "runs"
    add_label = _("Write a skill")
    change_list_template = "console/skill/list.html"
    detail_template = "console/skill/page.html"
    list_display = ["name", "versions", "evidence", "loads", "origin", "created_at"]
    list_select_related = ["memory__usage"]
    ordering = [PRECEDENCE.asc(), "-created_at"]
    search_fields = ["memory__text"]
    search_help_text = _("Words of its name, trigger or steps")
    filters = [lists.cases("state", _("State"), STATES), lists.choice("origin", _("Origin"), Skill.Origin.choices)]
    facts = ["version", "origin", "created_at", "wording", "identifier"]

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("new/", edits.write, "add", access.REVIEWERS),
            self.route("import/", edits.upload, "import", access.REVIEWERS),
            self.route("export/", self.export_active_view, "export_active"),
            self.route("<pk>/export/", self.export_view, "export"),
            self.route("<pk>/edit/", self.edit_view, "edit", access.REVIEWERS),
            self.route("<pk>/next/", self.next_view, "next", access.REVIEWERS),
            *(
                self.route(f"<pk>/{move.name}/", require_POST(partial(self.move_view, move=move)), move.name)
                for move in edits.MOVES
            ),
            *super().get_urls(),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Skill]:
        """One version for each family of skills, with a summary of the family's open versions."""
        foremost = FAMILY.order_by(PRECEDENCE, "-version").values("pk")[:1]
        summary = JSONObject(pk="pk", version="version", state="state", canary_percent="canary_percent")
        open_versions = FAMILY.exclude(state__in=Skill.CLOSED).order_by("version").values(summary=summary)
        rows = super().get_queryset(request).filter(pk=Subquery(foremost))
        rows = rows.annotate(open_versions=ArraySubquery(open_versions))
        return rows if request.GET.get("state") == "lapsed" else rows.exclude(LAPSED)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(request, {"has_active": _active(request).exists()})

    def detail_context(self, request: HttpRequest, row: Skill) -> dict[str, Any]:
        return page.standing_of(row) | page.evidence_for(row) | page.history_of(row) | {"moves": edits.offered(row)}

    def export_active_view(self, request: HttpRequest) -> HttpResponse:
        return edits.download(list(_active(request)), f"{access.workspace_of(request).name} skills")

    def export_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        skill = self.find(request, pk)
        return edits.download([skill], f"{skill.name} v{skill.version}")

    def edit_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        return edits.edit(request, self.find(request, pk))

    def next_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        return edits.write(request, after=self.find(request, pk))

    def move_view(self, request: HttpRequest, pk: str, move: edits.SkillMove) -> HttpResponse:
        return edits.carry_out(request, self.find(request, pk), move)

    @admin.display(description=_("Versions"))
    def versions(self, skill: Skill) -> str:
        shown = [Skill(**fields) for fields in vars(skill)["open_versions"]] or [skill]
        return format_html_join(" ", "{}", ([anchor(url_of(one), skill_badge(one))] for one in shown))

    @admin.display(description=_("Runs on its path"))
    def evidence(self, skill: Skill) -> str:
        if not (runs := skill.successes + skill.failures):
            return ""
        words = gettext("%(won)s of %(runs)s succeeded") % {"won": f"{skill.successes:,}", "runs": f"{runs:,}"}
        return anchor(list_url(Run, skill.workspace_id, skill=skill.pk), words)

    @admin.display(description=_("loads"))
    def loads(self, skill: Skill) -> str:
        if not hasattr(skill.memory, "usage"):
            return "0"
        url = list_url(Trace, skill.workspace_id, memory=skill.pk, origin=Trace.Origin.API)
        return anchor(url, f"{skill.memory.usage.loads:,}")

    @admin.display(description=_("As an agent reads it"))
    def wording(self, skill: Skill) -> str:
        return anchor(url_of(skill.memory), gettext("See the memory"))

    @admin.display(description=_("id"))
    def identifier(self, skill: Skill) -> str:
        return code(skill.pk)


def _active(request: HttpRequest) -> QuerySet[Skill]:
    return Skill.objects.filter(workspace=access.workspace_of(request), state=State.ACTIVE).order_by("pk")


# --- Runs

ARMS = {
    Arm.CANARY: _("In the canary of skill"),
    Arm.CONTROL: _("In the control of skill"),
    Arm.ACTIVE: _("Given the active skill"),
}


def _following(pk: UUID) -> Q:
    """The condition for the runs that followed a skill's path."""
    skill = Skill.objects.filter(pk=pk).first()
    return Q(pk__in=skill.runs().values("pk") if skill else [])


def _matched(pk: UUID, *, strays_only: bool) -> Q:
    """The condition for the recent runs that a skill would have been loaded for."""
    if (skill := Skill.objects.filter(pk=pk).first()) is None:
        return Q(pk__in=[])
    reach = reach_of(skill, policy_of(skill.workspace).skills)
    return Q(pk__in=[hit.run.pk for hit in (reach.strays if strays_only else reach.hits)])


def _credited(pk: UUID, *, arm: Arm) -> Q:
    """The condition for the runs in one arm of a skill's trial, as `release.tally` counts them."""
    credits = Credit.objects.filter(skill=pk, arm=arm)
    return Q(pk__in=(credits if arm == Arm.ACTIVE else credits.filter(trial=F("skill__trial"))).values("run"))


@admin.register(Run, site=console)
class RunAdmin(ScopedAdmin[Run]):
    slug = "runs"
    purpose = _("The tasks that agents have finished, well or badly. Skills are learned from them.")
    when_empty = _("A run appears here when an agent reports a finished task with its tool calls.")
    example = "runs"
    detail_template = "console/run.html"
    list_display = ["asked", "outcome", "route_taken", "end_user", "at"]
    list_select_related = ["end_user"]
    ordering = ["-at", "-id"]
    sortable_by = ["at"]
    search_fields = ["task", "path", "=external_id"]
    search_help_text = _("Words of the task, a tool, or a run id")
    filters = [
        lists.end_user(),
        lists.exact("agent", _("Agent"), "agent_id"),
        lists.choice("outcome", _("Outcome"), Run.Outcome.choices),
        *lists.days("at"),
        lists.linked("skill", _("On the path of skill"), _following),
        lists.linked("matched", _("Recent, and matching skill"), partial(_matched, strays_only=False)),
        lists.linked("strayed", _("Matching, but off the path of skill"), partial(_matched, strays_only=True)),
        *(lists.linked(arm.value, label, partial(_credited, arm=arm)) for arm, label in ARMS.items()),
    ]
    facts = ["outcome", "end_user", "agent_id", "at", "created_at", "trace", "episode", "job", "metadata", "identifier"]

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
