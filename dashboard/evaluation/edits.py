"""Writing, extending and deleting golden questions in the console."""

from collections.abc import Sequence

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.text import Truncator
from django.utils.translation import gettext, ngettext

from dashboard import scope
from dashboard.admin.base import ScopedAdmin, posted, refusals_shown
from dashboard.evaluation.forms import AnswersForm, QuestionForm
from dashboard.links import list_url, url_of
from dashboard.site import console
from layers.core.errors import InvalidInput
from layers.evaluation import golden
from layers.evaluation.asking import Manner
from layers.evaluation.models import GoldenQuestion, GoldenSet
from layers.evaluation.sheets.answers import Named
from layers.evaluation.sheets.importing import add_by_names, subject_named


def write_question(pages: ScopedAdmin[GoldenQuestion], request: HttpRequest) -> HttpResponse:
    workspace = scope.workspace_of(request)
    form = QuestionForm(posted(request), initial={"user_id": request.GET.get("user"), "set": request.GET.get("set")})
    if form.is_valid():
        with refusals_shown(form):
            given = form.cleaned_data
            question, guesses = add_by_names(
                subject=subject_named(workspace, given["user_id"]),
                query=given["query"],
                should=given["should"],
                must_not=given["must_not"],
                actor=scope.actor_of(request),
                set_name=given["set"],
            )
            return _saved(request, question, guesses)
    return pages.form_page(request, form, title=gettext("New golden question"), submit=gettext("Save"))


def add_answers(pages: ScopedAdmin[GoldenQuestion], request: HttpRequest, question: GoldenQuestion) -> HttpResponse:
    if (form := AnswersForm(request.POST)).is_valid():
        with refusals_shown(form):
            _question, guesses = add_by_names(
                subject=question.subject,
                query=question.query,
                actor=scope.actor_of(request),
                set_name=question.golden_set.name,
                manner=Manner.model_validate(question.asked),
                **form.cleaned_data,
            )
            return _saved(request, question, guesses)
    return pages.form_page(request, form, title=str(question), submit=gettext("Add"))


def remove_answer(request: HttpRequest, question: GoldenQuestion) -> HttpResponse:
    """One that another tab has removed is no error."""
    named = request.POST.get("expectation")
    try:
        if expectation := next((one for one in question.expectations.all() if str(one.pk) == named), None):
            golden.remove_expectation(expectation=expectation, actor=scope.actor_of(request))
    except InvalidInput as error:
        messages.warning(request, str(error))
    return redirect(url_of(question))


def delete_question(request: HttpRequest, question: GoldenQuestion) -> HttpResponse:
    if request.method != "POST":
        return _confirm(request, gettext("Delete this golden question?"), str(question), url_of(question))
    golden.delete_question(question=question, actor=scope.actor_of(request))
    messages.success(request, gettext("The question is deleted."))
    return redirect(list_url(GoldenQuestion, question.workspace_id))


def delete_set(request: HttpRequest, pk: int) -> HttpResponse:
    golden_set = get_object_or_404(GoldenSet, pk=pk)
    scope.enter(request, golden_set.workspace)
    if request.method != "POST":
        count = golden_set.questions.count()
        title = ngettext(
            "Delete this set and its %(count)d question?", "Delete this set and its %(count)d questions?", count
        )
        back = list_url(GoldenQuestion, golden_set.workspace_id, set=golden_set)
        return _confirm(request, title % {"count": count}, golden_set.name, back)
    golden.delete_set(golden_set=golden_set, actor=scope.actor_of(request))
    messages.success(request, gettext("The set is deleted."))
    return redirect(list_url(GoldenQuestion, golden_set.workspace_id))


def _confirm(request: HttpRequest, title: str, name: str, back: str) -> HttpResponse:
    return console.render(request, "console/evaluation/delete.html", {"title": title, "name": name, "back": back})


def _saved(request: HttpRequest, question: GoldenQuestion, guesses: Sequence[Named]) -> HttpResponse:
    messages.success(request, gettext("The question is saved."))
    for guess in guesses:
        both = {"given": Truncator(guess.given).chars(80), "found": guess.row}
        messages.info(request, gettext("“%(given)s” was taken to mean “%(found)s”.") % both)
    return redirect(url_of(question))
