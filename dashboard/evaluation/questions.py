"""The golden questions' pages: listing, writing, uploading and downloading them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.http import content_disposition_header
from django.utils.text import Truncator
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST
from django_stubs_ext import StrOrPromise

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin, posted, refusals_shown
from dashboard.display import anchor, badge, code, list_url, show, url_of
from dashboard.evaluation.scores import outcomes_of
from dashboard.labels import actor_label
from dashboard.lists import UserInput
from dashboard.site import console
from dashboard.uploads import encoding_field, within_body_limit
from layers.core.errors import InvalidInput
from layers.core.models import Memory
from layers.core.models.owners import ID_LENGTH
from services.evaluation import golden, sheets
from services.evaluation.golden import DEFAULT_SET, Manner
from services.evaluation.models import SET_NAME_LENGTH, Expectation, GoldenQuestion, GoldenSet, Result
from services.evaluation.sheets import NamedAnswer, add_by_names, end_user_named, import_questions
from services.recall.request import LONGEST_QUERY


class LinesField(forms.CharField):
    def __init__(self, label: StrOrPromise, help_text: StrOrPromise = "") -> None:
        super().__init__(
            label=label, help_text=help_text, required=False, max_length=20_000, widget=forms.Textarea({"rows": 2})
        )

    def clean(self, value: str | None) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


def _set_field(help_text: StrOrPromise = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": DEFAULT_SET})
    return forms.CharField(
        label=_("golden set"), help_text=help_text, required=False, max_length=SET_NAME_LENGTH, widget=widget
    )


class AnswersForm(forms.Form):
    should = LinesField(_("Should load"), _("One on each line: a memory's id, a message's id, or their words."))
    must_not = LinesField(_("Must not load"))


class QuestionForm(AnswersForm):
    user_id = forms.CharField(label=_("End user"), max_length=ID_LENGTH, strip=False, widget=UserInput)
    query = forms.CharField(label=_("question"), max_length=LONGEST_QUERY, widget=forms.Textarea({"rows": 1}))
    set = _set_field()

    field_order = ["user_id", "query", "should", "must_not", "set"]


class SheetUploadForm(forms.Form):
    file = forms.FileField(
        label=_("A CSV or JSON Lines file"),
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.jsonl,.ndjson,.json"}),
        validators=[within_body_limit],
    )
    set = _set_field(_("For the rows that name none."))
    encoding = encoding_field()


# --- Writing and deleting


def write_question(pages: ScopedAdmin[GoldenQuestion], request: HttpRequest) -> HttpResponse:
    workspace = access.workspace_of(request)
    form = QuestionForm(posted(request), initial={"user_id": request.GET.get("user"), "set": request.GET.get("set")})
    if form.is_valid():
        with refusals_shown(form):
            given = form.cleaned_data
            question, guesses = add_by_names(
                end_user=end_user_named(workspace, given["user_id"]),
                query=given["query"],
                should=given["should"],
                must_not=given["must_not"],
                actor=access.actor_of(request),
                set_name=given["set"],
            )
            return _saved(request, question, guesses)
    return pages.form_page(request, form, title=gettext("New golden question"), submit=gettext("Save"))


def add_answers(pages: ScopedAdmin[GoldenQuestion], request: HttpRequest, question: GoldenQuestion) -> HttpResponse:
    if (form := AnswersForm(request.POST)).is_valid():
        with refusals_shown(form):
            _question, guesses = add_by_names(
                end_user=question.end_user,
                query=question.query,
                actor=access.actor_of(request),
                set_name=question.golden_set.name,
                manner=Manner.model_validate(question.asked),
                **form.cleaned_data,
            )
            return _saved(request, question, guesses)
    return pages.form_page(request, form, title=str(question), submit=gettext("Add"))


def remove_answer(request: HttpRequest, question: GoldenQuestion) -> HttpResponse:
    """Remove one expected answer from a question. One that another tab has removed is no error."""
    named = request.POST.get("expectation")
    try:
        if expectation := next((one for one in question.expectations.all() if str(one.pk) == named), None):
            golden.remove_expectation(expectation=expectation, actor=access.actor_of(request))
    except InvalidInput as error:
        messages.warning(request, str(error))
    return redirect(url_of(question))


def delete_question(request: HttpRequest, question: GoldenQuestion) -> HttpResponse:
    if request.method != "POST":
        return _confirm(request, gettext("Delete this golden question?"), str(question), url_of(question))
    golden.delete_question(question=question, actor=access.actor_of(request))
    messages.success(request, gettext("The question is deleted."))
    return redirect(list_url(GoldenQuestion, question.workspace_id))


def delete_set(request: HttpRequest, pk: int) -> HttpResponse:
    golden_set = get_object_or_404(GoldenSet, pk=pk)
    access.enter(request, golden_set.workspace)
    if request.method != "POST":
        count = golden_set.questions.count()
        title = ngettext(
            "Delete this set and its %(count)d question?", "Delete this set and its %(count)d questions?", count
        )
        back = list_url(GoldenQuestion, golden_set.workspace_id, set=golden_set)
        return _confirm(request, title % {"count": count}, golden_set.name, back)
    golden.delete_set(golden_set=golden_set, actor=access.actor_of(request))
    messages.success(request, gettext("The set is deleted."))
    return redirect(list_url(GoldenQuestion, golden_set.workspace_id))


def _confirm(request: HttpRequest, title: str, name: str, back: str) -> HttpResponse:
    return console.render(request, "console/evaluation/delete.html", {"title": title, "name": name, "back": back})


def _saved(request: HttpRequest, question: GoldenQuestion, guesses: Sequence[NamedAnswer]) -> HttpResponse:
    """Go to the saved question, and say which memory or message each loosely named answer was taken for."""
    messages.success(request, gettext("The question is saved."))
    for guess in guesses:
        both = {"given": Truncator(guess.given).chars(80), "found": guess.row}
        messages.info(request, gettext("“%(given)s” was taken to mean “%(found)s”.") % both)
    return redirect(url_of(question))


# --- Uploading and downloading

CSV = "text/csv; charset=utf-8"


def upload(request: HttpRequest) -> HttpResponse:
    workspace, form, report = (
        access.workspace_of(request),
        SheetUploadForm(posted(request), request.FILES or None),
        None,
    )
    if form.is_valid():
        with refusals_shown(form):
            data, name = form.cleaned_data["file"].read(), form.cleaned_data["set"]
            actor, encoding = access.actor_of(request), form.cleaned_data["encoding"]
            report = import_questions(workspace=workspace, data=data, actor=actor, set_name=name, encoding=encoding)
    context = {"title": gettext("Upload golden questions"), "form": form, "report": report}
    return console.render(request, "console/evaluation/upload.html", context)


def template(request: HttpRequest) -> HttpResponse:
    """Download a spreadsheet to fill in."""
    return _download(sheets.template(), CSV, "golden-template.csv")


def as_csv(questions: QuerySet[GoldenQuestion]) -> HttpResponse:
    return _download(sheets.as_csv(questions), CSV, "golden.csv")


def as_json_lines(questions: QuerySet[GoldenQuestion]) -> HttpResponse:
    return _download(sheets.as_json_lines(questions), "application/jsonl", "golden.jsonl")


def _download(data: bytes, kind: str, name: str) -> HttpResponse:
    return HttpResponse(data, kind, headers={"Content-Disposition": content_disposition_header(True, name)})


# --- The list, and a question's page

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
    list_display = ["words", "last_result", "end_user", "set_link", "answers", "created_at"]
    list_select_related = ["end_user", "golden_set"]
    ordering = ["-created_at", "-id"]
    sortable_by = ["created_at"]
    search_fields = ["query"]
    search_help_text = _("Words of the question, or its id")
    filters = [
        lists.end_user(),
        lists.exact("set", _("golden set"), "golden_set__name"),
        lists.cases("result", _("Last run"), LAST_RESULT),
    ]
    facts = ["end_user", "set_link", "trace", "asked_at", "manner", "added_by", "created_at", "identifier"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[GoldenQuestion]:
        live = Result.objects.filter(question=OuterRef("pk"), revision=OuterRef("revision"), evaluation__trial=False)
        passed = live.order_by("-evaluation__at").annotate(passed=PASSED).values("passed")[:1]
        expected = Expectation.objects.filter(question=OuterRef("pk")).order_by().values("question")
        count = expected.annotate(count=Count("pk")).values("count")
        return super().get_queryset(request).annotate(passed=Subquery(passed), answer_count=Subquery(count))

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("new/", partial(write_question, self), "add", access.REVIEWERS),
            self.route("upload/", upload, "upload", access.REVIEWERS),
            self.route("template.csv", template, "template"),
            self.route("export.csv", partial(self.export_view, write=as_csv), "csv"),
            self.route("export.jsonl", partial(self.export_view, write=as_json_lines), "jsonl"),
            self.route("sets/<int:pk>/delete/", delete_set, "delete_set", access.REVIEWERS),
            self.route("<pk>/answers/", require_POST(self.answers_view), "answers"),
            self.route("<pk>/remove/", require_POST(partial(self.about, view=remove_answer)), "remove"),
            self.route("<pk>/delete/", partial(self.about, view=delete_question), "delete", access.REVIEWERS),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        sets = GoldenSet.objects.filter(workspace=access.workspace_of(request)).annotate(size=Count("questions"))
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
        """Call a view with the question that the URL names."""
        return view(request, self.find(request, pk))

    def answers_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        return add_answers(self, request, self.find(request, pk))

    def export_view(
        self, request: HttpRequest, write: Callable[[QuerySet[GoldenQuestion]], HttpResponse]
    ) -> HttpResponse:
        """Download what the list shows under the same filters, on all its pages."""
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
