"""The list of background jobs, the page of one, and retrying those that failed."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.text import Truncator
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin
from dashboard.display import anchor, code, list_url, url_of
from dashboard.site import console
from layers.core import llm
from layers.core.jobs import retry
from layers.core.models import Job
from layers.episodic.summaries import SUMMARISE_TASK
from layers.procedural.runs import LEARN_TASK
from layers.working.models import Message
from layers.working.posting import REMEMBER_TASK
from services.evaluation import alerts, runs
from services.evaluation.tuning import jobs
from services.forgetting import sweep
from services.llm import llm_tasks
from services.media import job
from services.transfer.imports import lifecycle
from services.writing import distilling, expiring

TASKS = {
    REMEMBER_TASK: _("Remember messages"),
    job.TASK: _("Read images and audio"),
    LEARN_TASK: _("Learn from a run"),
    distilling.TASK: _("Distil episodes into cards"),
    expiring.TASK: _("Expire cards"),
    jobs.TASK: _("Fit the ranking weights"),
    SUMMARISE_TASK: _("Summarise closed conversations"),
    llm_tasks.TASK: _("Refine with the LLM"),
    sweep.TASK: _("Forget and clean up"),
    runs.TASK: _("Evaluate the golden questions"),
    lifecycle.TASK: _("Import a file"),
    alerts.TASK: _("Call the webhook"),
}
STATES = {
    "unfinished": (_("Unfinished"), Q(state__in=Job.OPEN_STATES)),
    **{state.value: (state.label, Q(state=state)) for state in Job.State},
}
# As many as one request can queue again without keeping its caller waiting.
RETRIED_AT_ONCE = 500


@admin.register(Job, site=console)
class JobAdmin(ScopedAdmin[Job]):
    slug = "jobs"
    purpose = _("The background work that turns messages and runs into memories.")
    when_empty = _("Each post of new messages queues a job.")
    example = "messages"
    change_list_template = "console/jobs.html"
    detail_template = "console/job.html"
    list_display = ["task_name", "state", "end_user", "problem", "created_at", "finished_at"]
    list_select_related = ["end_user"]
    ordering = ["-created_at"]
    sortable_by = ["created_at"]
    search_fields = ["error", "task"]
    search_help_text = _("Words of the error, or a job id")
    filters = [
        lists.end_user(),
        lists.cases("state", _("State"), STATES),
        lists.choice("lane", _("Lane"), Job.Lane.choices),
        *lists.days("created_at"),
    ]
    facts = [
        "state",
        "end_user",
        "messages_link",
        "run_link",
        "failures",
        "created_at",
        "due_at",
        "lease_until",
        "finished_at",
        "counts",
        "identifier",
    ]

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("retry/", require_POST(self.retry_failed_view), "retry_failed"),
            self.route("<pk>/retry/", require_POST(self.retry_view), "retry"),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(request, {"failed": self._failed(request).count()})

    def facts_of(self, row: Job) -> Sequence[str]:
        links = {"messages_link": REMEMBER_TASK, "run_link": LEARN_TASK}
        return [name for name in self.facts if links.get(name, row.task) == row.task]

    def detail_context(self, request: HttpRequest, row: Job) -> dict[str, Any]:
        return {
            "title": self.task_name(row),
            "left": row.errands.values("purpose", "error").annotate(count=Count("pk")).order_by("purpose", "error"),
            "llm_is_on": llm.is_on(row.workspace),
            "llm_is_configured": llm.is_configured(),
        }

    def retry_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        job = self.find(request, pk)
        if retry(job=job, actor=access.actor_of(request)):
            messages.success(request, _queued_again(1))
        else:
            messages.warning(request, gettext("Only a failed job can be retried."))
        return redirect(url_of(job))

    def retry_failed_view(self, request: HttpRequest) -> HttpResponse:
        failed = self._failed(request).order_by("created_at")[:RETRIED_AT_ONCE]
        messages.success(request, _queued_again(sum(retry(job=job, actor=access.actor_of(request)) for job in failed)))
        return redirect("admin:core_job_changelist")

    def _failed(self, request: HttpRequest) -> QuerySet[Job]:
        """The workspace's failed jobs, of the lane that the URL names if it names one."""
        lanes = [lane for lane in Job.Lane if request.GET.get("lane", "") in ("", lane)]
        return self.get_queryset(request).filter(state=Job.State.FAILED, lane__in=lanes)

    @admin.display(description=_("task"))
    def task_name(self, job: Job) -> str:
        return str(TASKS.get(job.task, job.task))

    @admin.display(description=_("error"))
    def problem(self, job: Job) -> str:
        return Truncator(job.error).chars(120)

    @admin.display(description=_("messages"))
    def messages_link(self, job: Job) -> str:
        return anchor(list_url(Message, job.workspace_id, job=job.pk), f"{job.messages.count():,}")

    @admin.display(description=_("run"))
    def run_link(self, job: Job) -> object:
        return job.runs.only("task", "job").first()

    @admin.display(description=_("id"))
    def identifier(self, job: Job) -> str:
        return code(job.pk)


def _queued_again(count: int) -> str:
    return ngettext("%(count)d job is queued again.", "%(count)d jobs are queued again.", count) % {"count": count}
