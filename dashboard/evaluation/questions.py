"""The golden questions' list, and each question's page."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import access, filters, scope
from dashboard.admin.base import ScopedAdmin
from dashboard.display import badge, code, show
from dashboard.evaluation import edits, exchange
from dashboard.evaluation.forms import AnswersForm
from dashboard.evaluation.outcomes import outcomes_of
from dashboard.labels import actor_label
from dashboard.links import anchor, list_url
from dashboard.site import console
from layers.core.models import Memory
from layers.evaluation import golden
from layers.evaluation.models import Expectation, GoldenQuestion, GoldenSet, Result

RUNS_SHOWN = 12
LAST_RESULT = {
    "passed": (_("Passed"), Q(passed=True)),
    "failed": (_("Failed"), Q(passed=False)),
    "unasked": (_("Not yet asked"), Q(passed=None)),
}
PASSED = Q(leaked=[]) & (Q(scores__in_prompt=1) | ~Q(scores__has_key="in_prompt"))


@admin.register(GoldenQuestion, site=console)
class QuestionAdmin(ScopedAdmin[GoldenQuestion]):
    slug = "golden"
    purpose = _("Questions whose answers are known. Every evaluation asks them again.")
    when_empty = _("Make one from any turn or diagnosis, write one here, or upload a spreadsheet of them.")
    add_label = _("New question")
    change_list_template = "console/evaluation/questions.html"
    detail_template = "console/evaluation/question.html"
    list_display = ["words", "last_result", "subject", "set_link", "answers", "created_at"]
    list_select_related = ["subject", "golden_set"]
    ordering = ["-created_at", "-id"]
    sortable_by = ["created_at"]
    search_fields = ["query"]
    search_help_text = _("Words of the question, or its id")
    filters = [
        filters.end_user(),
        filters.exact("set", _("golden set"), "golden_set__name"),
        filters.cases("result", _("Last run"), LAST_RESULT),
    ]
    facts = ["subject", "set_link", "trace", "asked_at", "manner", "added_by", "created_at", "identifier"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[GoldenQuestion]:
        live = Result.objects.filter(question=OuterRef("pk"), revision=OuterRef("revision"), evaluation__trial=False)
        passed = live.order_by("-evaluation__at").annotate(passed=PASSED).values("passed")[:1]
        expected = Expectation.objects.filter(question=OuterRef("pk")).order_by().values("question")
        count = expected.annotate(count=Count("pk")).values("count")
        return super().get_queryset(request).annotate(passed=Subquery(passed), answer_count=Subquery(count))

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("new/", partial(edits.write_question, self), "add", access.REVIEWERS),
            self.route("upload/", exchange.upload, "upload", access.REVIEWERS),
            self.route("template.csv", exchange.template, "template"),
            self.route("export.csv", partial(self.export_view, write=exchange.as_csv), "csv"),
            self.route("export.jsonl", partial(self.export_view, write=exchange.as_json_lines), "jsonl"),
            self.route("sets/<int:pk>/delete/", edits.delete_set, "delete_set", access.REVIEWERS),
            self.route("<pk>/answers/", require_POST(self.answers_view), "answers"),
            self.route("<pk>/remove/", require_POST(partial(self.about, view=edits.remove_answer)), "remove"),
            self.route("<pk>/delete/", partial(self.about, view=edits.delete_question), "delete", access.REVIEWERS),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        sets = GoldenSet.objects.filter(workspace=scope.workspace_of(request)).annotate(size=Count("questions"))
        shown = list(sets.order_by("name"))
        chosen = next((one for one in shown if one.name == request.GET.get("set")), None)
        return super().changelist_view(request, {"sets": shown, "chosen_set": chosen})

    def detail_context(self, request: HttpRequest, row: GoldenQuestion) -> dict[str, Any]:
        answers = golden.answers_of(row)
        standing = Memory.objects.filter(pk__in=frozenset().union(*answers.expected)).order_by("-layer", "-at")
        expected = [
            (one, [memory for memory in standing if memory.pk in answers.should.get(one, ()) and memory != one.memory])
            for one in row.expectations.select_related("memory", "message").order_by("forbidden", "pk")
        ]
        asked = row.results.filter(evaluation__trial=False).exclude(evaluation__finished_at=None)
        results = list(asked.select_related("evaluation").order_by("-evaluation__at")[:RUNS_SHOWN])
        latest = [result for result in results[:1] if result.revision == row.revision]
        return {"expected": expected, "results": results, "outcomes": outcomes_of(latest, {}), "form": AnswersForm()}

    def about(
        self, request: HttpRequest, pk: str, view: Callable[[HttpRequest, GoldenQuestion], HttpResponse]
    ) -> HttpResponse:
        return view(request, self.find(request, pk))

    def answers_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        return edits.add_answers(self, request, self.find(request, pk))

    def export_view(
        self, request: HttpRequest, write: Callable[[QuerySet[GoldenQuestion]], HttpResponse]
    ) -> HttpResponse:
        """What the list shows under the same filters, on all its pages."""
        return write(self.get_changelist_instance(request).queryset)

    @admin.display(description=_("question"))
    def words(self, question: GoldenQuestion) -> str:
        return Truncator(question.query).chars(140)

    @admin.display(description=_("Last run"))
    def last_result(self, question: GoldenQuestion) -> str:
        if (passed := vars(question)["passed"]) is None:
            return badge("", gettext("Not yet asked"))
        return badge("success", gettext("Passed")) if passed else badge("failed", gettext("Failed"))

    @admin.display(description=_("golden set"))
    def set_link(self, question: GoldenQuestion) -> str:
        return anchor(list_url(GoldenQuestion, question.workspace_id, set=question.golden_set), question.golden_set)

    @admin.display(description=_("Answers"))
    def answers(self, question: GoldenQuestion) -> str:
        return show(vars(question)["answer_count"])

    @admin.display(description=_("asked at"))
    def asked_at(self, question: GoldenQuestion) -> object:
        return golden.ask_for(question).at

    @admin.display(description=_("Asked with"))
    def manner(self, question: GoldenQuestion) -> object:
        return {name: value for name, value in question.asked.items() if name != "at"}

    @admin.display(description=_("added by"))
    def added_by(self, question: GoldenQuestion) -> str:
        return actor_label(question.created_by)

    @admin.display(description=_("id"))
    def identifier(self, question: GoldenQuestion) -> str:
        return code(question.pk)
