"""The pages that ask why something was not remembered, replay a turn, and write the fixes."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from dashboard import access
from dashboard.admin.base import posted
from dashboard.diagnosis.findings import (
    DRAFT,
    CardForm,
    ComplaintForm,
    FeedbackForm,
    GoldenForm,
    ReplayForm,
    ShownDiagnosis,
    WhyNotForm,
    searching,
)
from dashboard.display import anchor, url_of
from dashboard.memories.details import marked_diff
from dashboard.site import console
from dashboard.turns.reasons import reason
from layers.core.errors import InvalidInput
from layers.core.models import Feedback, Memory, Trace, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy_drafts import draft_of
from layers.core.workspaces import find_end_user
from layers.working.models import Message
from services.evaluation.golden import add_question
from services.recall.diagnosis.complaints import card_from_message, why_not_any, why_not_text, why_not_then, with_twins
from services.recall.feedback import give_feedback
from services.recall.replay import Replay, ReplayChange, replay
from services.recall.traces import Inspection, TracedCandidate

# --- Why something was not remembered


def why_not_context(request: HttpRequest, trace: Trace) -> dict[str, Any]:
    """The "why not?" form of a turn's page, and its diagnosis if the URL asks for one."""
    form = WhyNotForm(request.GET if request.GET.get("missing") else None)
    context: dict[str, Any] = {"why_not": form}
    if form.is_valid():
        with searching(form):
            memory, text = _picked_memory(form, trace.workspace), form.cleaned_data["missing"]
            found = why_not_any(trace, with_twins(memory)) if memory else why_not_text(trace, text)
            context["finding"] = ShownDiagnosis(found, trace.workspace, trace)
    return context


def complaint_context(request: HttpRequest, **fixed: str) -> dict[str, Any]:
    """The form and the diagnosis for a user's turns over some days. `fixed` overrides the URL's values."""
    workspace, form = access.workspace_of(request), ComplaintForm(request.GET.dict() | fixed)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        given = form.cleaned_data
        with searching(form):
            answer = why_not_then(
                workspace=workspace,
                user_id=given["user"],
                text=given["missing"],
                first=given["since"],
                last=given["until"],
                memory=_picked_memory(form, workspace),
            )
            context |= {
                "finding": ShownDiagnosis(answer.diagnosis, workspace, answer.turns[0][0] if answer.turns else None),
                "turns": answer.turns,
                "end_user": find_end_user(workspace=workspace, user_id=given["user"]),
            }
    return context


@console.page("diagnosis/", name="diagnosis")
def complaint_view(request: HttpRequest) -> HttpResponse:
    context = complaint_context(request) | {"title": gettext("Why didn't it remember?")}
    return console.render(request, "console/diagnosis/page.html", context)


def _picked_memory(form: WhyNotForm, workspace: Workspace) -> Memory | None:
    return Memory.objects.filter(workspace=workspace, pk=form.cleaned_data["memory"]).first()


# --- Replaying a turn

KINDS = {
    "added": (_("Added"), "good"),
    "dropped": (_("Dropped"), "bad"),
    "changed": (_("Changed"), "warning"),
    "same": (_("Same"), "neutral"),
}


@dataclass(frozen=True)
class ReplayLine:
    """One memory in a replay, with what became of it then and now."""

    change: ReplayChange
    label: str
    tone: str
    words: str
    then: str
    now: str
    by_the_draft: bool
    """The live policy would do otherwise with it today."""


def replay_page(request: HttpRequest, trace: Trace) -> HttpResponse:
    """Show a turn beside what its query would be given today, under the live policy or the draft."""
    form, draft = ReplayForm(request.GET), draft_of(trace.workspace)
    wants_draft = request.GET.get("policy") == DRAFT
    context: dict[str, Any] = {"trace": trace, "form": form, "draft": draft, "on_draft": wants_draft}
    if form.is_valid() and wants_draft and draft is None:
        form.add_error(None, gettext("There is no draft. It may have been published or discarded meanwhile."))
    if not form.errors:
        with searching(form):
            live = replay(trace, budget_tokens=form.cleaned_data["budget"])
            shown = replay(trace, draft, budget_tokens=form.cleaned_data["budget"]) if wants_draft else live
            context |= {"replay": shown, "lines": _lines(shown, live), "summary": _summary(shown)}
    return console.render(request, "console/diagnosis/replay.html", context | {"title": gettext("Replay")})


def _summary(shown: Replay) -> str:
    count = sum(change.kind != "same" for change in shown.changes)
    if not count:
        return gettext("It would load the same today") if shown.changes else gettext("It would still load nothing")
    return ngettext("%(count)d memory would differ", "%(count)d memories would differ", count) % {"count": count}


def _lines(shown: Replay, live: Replay) -> list[ReplayLine]:
    memories = Memory.objects.in_bulk([change.memory_id for change in shown.changes])
    drafted = set(shown.after.trace.loaded) ^ set(live.after.trace.loaded)
    lines = []
    for change in shown.changes:
        memory, (label, tone) = memories.get(change.memory_id), KINDS[change.kind]
        old, words = shown.before.records.get(change.memory_id), change.record.text if change.record else ""
        then = _fate(change.before, shown.before) or _absent_then(memory, shown.before.trace)
        now = _fate(change.after, shown.after) or _absent_now(memory)
        words = marked_diff(old.text, words) if old and old.text != words else words
        lines.append(ReplayLine(change, str(label), tone, words, then, now, change.memory_id in drafted))
    return lines


def _fate(candidate: TracedCandidate | None, side: Inspection) -> str:
    ranks = {one.memory_id: rank for rank, one in enumerate(side.candidates, start=1)}
    return f"#{ranks[candidate.memory_id]} · {reason(candidate, side.trace, ranks)}" if candidate else ""


def _absent_then(memory: Memory | None, trace: Trace) -> str:
    if memory and memory.created_at > trace.created_at:
        return gettext("It had not been written yet.")
    return gettext("It was not among the candidates.")


def _absent_now(memory: Memory | None) -> str:
    if memory is None:
        return gettext("This memory has been deleted since.")
    return gettext("It is not among the candidates.") if memory.state in CURRENT_STATES else memory.get_state_display()


# --- Feedback and fixes


def judge(request: HttpRequest, trace: Trace) -> HttpResponse:
    """Record a verdict on a loaded memory, and return to the page that sent it."""
    if not (form := FeedbackForm(request.POST)).is_valid():
        raise Http404
    pk: UUID = form.cleaned_data["memory"]
    try:
        give_feedback(trace=trace, memory_id=pk, verdict=form.cleaned_data["verdict"], actor=access.actor_of(request))
    except InvalidInput as error:
        messages.warning(request, str(error))
    return redirect(f"{_return_url(request, url_of(trace))}#memory-{pk}")


def make_golden(request: HttpRequest, trace: Trace) -> HttpResponse:
    """Make a golden question of a turn, and return to the page that asked."""
    if not (form := GoldenForm(request.POST)).is_valid():
        raise Http404
    should, must_not = _expected(trace, form.cleaned_data["memory"], form.cleaned_data["message"])
    try:
        question = add_question(
            end_user=trace.end_user,
            query=trace.query,
            actor=access.actor_of(request),
            should=should,
            must_not=must_not,
            trace=trace,
        )
    except InvalidInput as error:
        messages.warning(request, str(error))
    else:
        link = anchor(url_of(question), gettext("See the question"))
        messages.success(request, format_html("{} {}", gettext("This turn is now a golden question."), link))
    return redirect(_return_url(request, url_of(trace)))


@console.page("diagnosis/card/<int:pk>/", name="card_from_message", needs=access.REVIEWERS)
def card_view(request: HttpRequest, pk: int) -> HttpResponse:
    """Make a card by hand from a message that gave none."""
    message = get_object_or_404(Message.objects.select_related("conversation__end_user__workspace"), pk=pk)
    access.enter(request, message.conversation.end_user.workspace)
    form = CardForm(posted(request), initial={"text": message.text})
    if form.is_valid():
        with searching(form):
            card = card_from_message(message=message, text=form.cleaned_data["text"], actor=access.actor_of(request))
            link = anchor(url_of(card.memory), gettext("See the memory"))
            messages.success(request, format_html("{} {}", gettext("The card is made."), link))
            return redirect(_return_url(request, url_of(card.memory)))
    context = {"form": form, "title": gettext("Make a card"), "submit": gettext("Make a card")}
    return console.render(request, "console/form.html", context)


def _expected(trace: Trace, memory: UUID | None, message: int | None) -> tuple[list[Memory | Message], list[Memory]]:
    """What a turn's golden question should load, and what it must not.

    Of the turn's own memories, the helpful ones should, if any is marked so.
    """
    memories = Memory.objects.filter(workspace=trace.workspace_id)
    if memory:
        return list(memories.filter(pk=memory)), []
    if message:
        return list(Message.objects.filter(conversation__end_user=trace.end_user_id, pk=message)), []
    verdicts = dict(trace.feedback.exclude(verdict=Feedback.Verdict.UNDERSTOOD).values_list("memory", "verdict"))
    loaded = list(memories.filter(pk__in=trace.loaded))
    helpful = [one for one in loaded if verdicts.get(one.pk) == Feedback.Verdict.HELPFUL]
    unjudged = [one for one in loaded if one.pk not in verdicts]
    return [*(helpful or unjudged)], [one for one in loaded if one not in helpful and one not in unjudged]


def _return_url(request: HttpRequest, otherwise: str) -> str:
    """The console page that the form names as `next`, or else `otherwise`."""
    back = request.POST.get("next", "")
    return back if back.startswith(reverse("admin:index")) and back.isprintable() else otherwise
