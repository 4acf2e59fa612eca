"""Deleting a memory, after a page that shows what will go."""

from uuid import UUID

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext

from dashboard import scope
from dashboard.links import list_url, url_of
from dashboard.memories.diff import marked_diff
from dashboard.removals import in_words, labelled
from dashboard.site import console
from layers.core.models import Layer, Memory
from layers.lifecycle.deleting import delete_memory, preview_deletion

SHOWN = 30
# Comparing two texts takes quadratic time.
LONGEST_DIFF = 4000


def delete_view(request: HttpRequest, memory: Memory) -> HttpResponse:
    if memory.layer == Layer.PROCEDURAL:
        return redirect(url_of(memory.skill))
    if request.method == "POST":
        counts = delete_memory(memory=memory, actor=scope.actor_of(request), also=_ticked(request))
        messages.success(request, gettext("The memory is deleted. %(counts)s") % {"counts": in_words(counts)})
        return redirect(url_of(memory.subject) if memory.subject else list_url(Memory, memory.workspace_id))
    deletion, mentions = preview_deletion(memory)
    if deletion is None:
        raise Http404
    others = [one for one in deletion.removed if one != memory]
    context = {
        "title": gettext("Delete this memory?"),
        "row": memory,
        "counts": labelled(deletion.counts),
        "removed": others[:SHOWN],
        "cuts": [(cut.row, _difference(cut.before, cut.after)) for cut in deletion.cuts[:SHOWN]],
        "has_more": max(len(others), len(deletion.cuts)) > SHOWN,
        "mentions": [(one.memory, _difference(one.memory.text, one.left)) for one in mentions],
    }
    return console.render(request, "console/memory/delete.html", context)


def _ticked(request: HttpRequest) -> list[UUID]:
    try:
        return [UUID(pk) for pk in request.POST.getlist("also")]
    except ValueError:
        raise BadRequest from None


def _difference(before: str, after: str) -> str:
    """Of a long text, the stretch from just before its first cut."""
    if len(before) <= LONGEST_DIFF:
        return marked_diff(before, after)
    same = next((place for place, character in enumerate(after) if not before.startswith(character, place)), len(after))
    start = max(same - LONGEST_DIFF // 10, 0)
    end = start + LONGEST_DIFF
    return marked_diff(f"…{before[start:end]}…", f"…{after[start : max(end - len(before) + len(after), same)]}…")
