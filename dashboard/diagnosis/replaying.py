"""A turn beside what its query would be given today."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from dashboard.diagnosis.forms import DRAFT, ReplayForm, searching
from dashboard.memories.diff import marked_diff
from dashboard.site import console
from dashboard.turns.reasons import reason
from layers.core.drafts import draft_of
from layers.core.models import Memory, Trace
from layers.core.models.memories import CURRENT_STATES
from layers.recall.inspection import Inspection
from layers.recall.replay import Change, Replay, replay
from layers.recall.tracing import TracedCandidate

KINDS = {
    "added": (_("Added"), "good"),
    "dropped": (_("Dropped"), "bad"),
    "changed": (_("Changed"), "warning"),
    "same": (_("Same"), "neutral"),
}


@dataclass(frozen=True)
class Line:
    change: Change
    label: str
    tone: str
    words: str
    then: str
    now: str
    by_the_draft: bool
    """The live policy would do otherwise with it today."""


def replay_page(request: HttpRequest, trace: Trace) -> HttpResponse:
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


def _lines(shown: Replay, live: Replay) -> list[Line]:
    memories = Memory.objects.in_bulk([change.memory_id for change in shown.changes])
    drafted = set(shown.after.trace.loaded) ^ set(live.after.trace.loaded)
    lines = []
    for change in shown.changes:
        memory, (label, tone) = memories.get(change.memory_id), KINDS[change.kind]
        old, words = shown.before.records.get(change.memory_id), change.record.text if change.record else ""
        then = _fate(change.before, shown.before) or _absent_then(memory, shown.before.trace)
        now = _fate(change.after, shown.after) or _absent_now(memory)
        words = marked_diff(old.text, words) if old and old.text != words else words
        lines.append(Line(change, str(label), tone, words, then, now, change.memory_id in drafted))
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
