"""What a turn's page and a diagnosis write. Each goes back to the page that it was sent from."""

from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext

from dashboard import access, scope
from dashboard.admin.base import posted
from dashboard.diagnosis.forms import CardForm, FeedbackForm, GoldenForm, searching
from dashboard.links import anchor, url_of
from dashboard.site import console
from layers.core.errors import InvalidInput
from layers.core.models import Feedback, Memory, Trace
from layers.evaluation.golden import add_question
from layers.recall.diagnosis.mending import card_from_message
from layers.recall.feedback import give_feedback
from layers.working.models import Message


def judge(request: HttpRequest, trace: Trace) -> HttpResponse:
    if not (form := FeedbackForm(request.POST)).is_valid():
        raise Http404
    pk: UUID = form.cleaned_data["memory"]
    try:
        give_feedback(trace=trace, memory_id=pk, verdict=form.cleaned_data["verdict"], actor=scope.actor_of(request))
    except InvalidInput as error:
        messages.warning(request, str(error))
    return redirect(f"{_back(request, url_of(trace))}#memory-{pk}")


def make_golden(request: HttpRequest, trace: Trace) -> HttpResponse:
    if not (form := GoldenForm(request.POST)).is_valid():
        raise Http404
    should, must_not = _expected(trace, form.cleaned_data["memory"], form.cleaned_data["message"])
    try:
        question = add_question(
            subject=trace.subject,
            query=trace.query,
            actor=scope.actor_of(request),
            should=should,
            must_not=must_not,
            trace=trace,
        )
    except InvalidInput as error:
        messages.warning(request, str(error))
    else:
        link = anchor(url_of(question), gettext("See the question"))
        messages.success(request, format_html("{} {}", gettext("This turn is now a golden question."), link))
    return redirect(_back(request, url_of(trace)))


@console.page("diagnosis/card/<int:pk>/", name="card_from_message", needs=access.REVIEWERS)
def card_view(request: HttpRequest, pk: int) -> HttpResponse:
    message = get_object_or_404(Message.objects.select_related("conversation__subject__workspace"), pk=pk)
    scope.enter(request, message.conversation.subject.workspace)
    form = CardForm(posted(request), initial={"text": message.text})
    if form.is_valid():
        with searching(form):
            card = card_from_message(message=message, text=form.cleaned_data["text"], actor=scope.actor_of(request))
            link = anchor(url_of(card.memory), gettext("See the memory"))
            messages.success(request, format_html("{} {}", gettext("The card is made."), link))
            return redirect(_back(request, url_of(card.memory)))
    context = {"form": form, "title": gettext("Make a card"), "submit": gettext("Make a card")}
    return console.render(request, "console/form.html", context)


def _expected(trace: Trace, memory: UUID | None, message: int | None) -> tuple[list[Memory | Message], list[Memory]]:
    """What should load and what must not. Of a turn's own memories, the helpful ones should, if any is marked so."""
    memories = Memory.objects.filter(workspace=trace.workspace_id)
    if memory:
        return list(memories.filter(pk=memory)), []
    if message:
        return list(Message.objects.filter(conversation__subject=trace.subject_id, pk=message)), []
    verdicts = dict(trace.feedback.exclude(verdict=Feedback.Verdict.UNDERSTOOD).values_list("memory", "verdict"))
    loaded = list(memories.filter(pk__in=trace.loaded))
    helpful = [one for one in loaded if verdicts.get(one.pk) == Feedback.Verdict.HELPFUL]
    unjudged = [one for one in loaded if one.pk not in verdicts]
    return [*(helpful or unjudged)], [one for one in loaded if one not in helpful and one not in unjudged]


def _back(request: HttpRequest, otherwise: str) -> str:
    back = request.POST.get("next", "")
    return back if back.startswith(reverse("admin:index")) and back.isprintable() else otherwise
