"""What a person can do to a memory, and the forms that ask for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard import access
from dashboard.admin.base import posted, refusals_shown
from dashboard.display import in_words, labelled, list_url, url_of
from dashboard.memories.details import marked_diff
from dashboard.site import console
from layers.core.errors import InvalidInput
from layers.core.models import Layer, Memory
from layers.core.models.memories import CURRENT_STATES, ITEM_KIND
from layers.core.reviews import LONGEST_REASON
from layers.core.workspaces import lock_owner
from layers.semantic import editing
from layers.semantic.knowledge import FORMS
from services.forgetting.deleting import delete_memory, preview_deletion

# --- Editing


class Prose(forms.CharField):
    """A field for text of several lines."""

    widget = forms.Textarea({"rows": 3})

    def to_python(self, value: Any) -> str:
        """Normalise line breaks, each of which a browser sends as two characters."""
        return str(super().to_python(value)).replace("\r\n", "\n")


class EditForm(forms.Form):
    version = forms.IntegerField(widget=forms.HiddenInput)
    reason = forms.CharField(
        label=_("Reason (optional)"), required=False, max_length=LONGEST_REASON, help_text=_("Kept in its history.")
    )

    @contextmanager
    def unless_stale(self, memory: Memory) -> Iterator[None]:
        """Hold the memory for a write, or raise `InvalidInput` if it has changed since the form was shown."""
        with transaction.atomic():
            lock_owner(memory.workspace_id, memory.end_user_id)
            memory.refresh_from_db()
            if memory.version != self.cleaned_data["version"]:
                # Having seen the memory as it is now, the person may send the same again.
                self.data = {**dict(self.data.items()), "version": memory.version}
                raise InvalidInput(
                    "", gettext("It has changed since you opened it, so nothing was saved. This is how it stands now.")
                )
            yield


class CorrectionForm(EditForm):
    text = Prose(label=_("Text"), max_length=editing.LONGEST_TEXT)
    field_order = ["text"]


@dataclass(frozen=True)
class MemoryEdit:
    """One thing that a person can do to a memory: its words on the page, its service and its form."""

    name: str
    label: StrOrPromise
    effect: StrOrPromise
    done: StrOrPromise
    service: Callable[..., None]
    form: type[EditForm] = EditForm

    def form_for(self, memory: Memory, data: Any = None) -> EditForm:
        form = self.form(data, initial={"version": memory.version, "text": memory.text}, auto_id=f"{self.name}_%s")
        form.visible_fields()[0].field.widget.attrs["autofocus"] = True
        return form


CORRECT = MemoryEdit(
    "correct",
    _("Correct"),
    _("Agents get the new text, and no message, reply or summary gives them the old one. That stays in the history."),
    _("The memory is corrected."),
    editing.correct,
    CorrectionForm,
)
PIN = MemoryEdit(
    "pin",
    _("Pin"),
    _("A pinned memory is loaded whatever the question, as far as the budget allows, until it no longer holds."),
    _("The memory is pinned."),
    partial(editing.pin, pinned=True),
)
UNPIN = MemoryEdit(
    "unpin",
    _("Unpin"),
    _("It will be recalled like any other memory of its kind."),
    _("The memory is no longer pinned."),
    partial(editing.pin, pinned=False),
)
ARCHIVE = MemoryEdit(
    "archive",
    _("Archive"),
    _("No agent gets its statement, from any message, reply or summary. Nothing is deleted, and it can be restored."),
    _("The memory is archived."),
    editing.archive,
)
RESTORE = MemoryEdit(
    "restore",
    _("Restore"),
    _(
        "It will be current again, unless it had been replaced before the user asked to forget it. "
        "If it contradicts a current card, the two go to review."
    ),
    _("The memory is restored."),
    editing.restore,
)
EDITS = [CORRECT, PIN, UNPIN, ARCHIVE, RESTORE]


def moves_of(memory: Memory) -> list[MemoryEdit]:
    """What can be done to a memory as it stands, apart from correcting it."""
    return [UNPIN if memory.pinned else PIN, ARCHIVE] if memory.state in CURRENT_STATES else [RESTORE]


def offered(memory: Memory) -> list[tuple[MemoryEdit, EditForm]]:
    """The edits that a memory's page offers, each with its form. A skill has its own, on the skill's page."""
    if memory.layer == Layer.PROCEDURAL:
        return []
    correction = [] if has_fields(memory) or memory.kind == ITEM_KIND else [CORRECT]
    return [(edit, edit.form_for(memory)) for edit in (*correction, *moves_of(memory))]


def has_fields(memory: Memory) -> bool:
    """Whether it is a rule, case or expert. Their text follows from their fields, so those are what is edited."""
    return memory.end_user_id is None and memory.kind in FORMS


def editor_url(memory: Memory) -> str:
    return reverse("admin:knowledge_edit", args=[memory.pk]) if has_fields(memory) else url_of(memory, CORRECT.name)


def carry_out(request: HttpRequest, memory: Memory, edit: MemoryEdit) -> HttpResponse:
    """Apply an edit that was posted, or else show its form."""
    if memory.layer == Layer.PROCEDURAL:
        return redirect(url_of(memory.skill))
    if edit is CORRECT and has_fields(memory):
        return redirect(editor_url(memory))
    form = edit.form_for(memory, posted(request))
    if form.is_valid():
        with refusals_shown(form), form.unless_stale(memory):
            arguments = {name: value for name, value in form.cleaned_data.items() if name != "version"}
            edit.service(memory=memory, actor=access.actor_of(request), **arguments)
            messages.success(request, str(edit.done))
            back = request.POST.get("next", "")
            return redirect(back if back.startswith(reverse("admin:index")) and back.isprintable() else url_of(memory))
    context = {"title": edit.label, "row": memory, "edit": edit, "form": form}
    return console.render(request, "console/memory/edit.html", context)


# --- Deleting

SHOWN = 30
# Comparing two texts takes quadratic time.
LONGEST_DIFF = 4000


def delete_view(request: HttpRequest, memory: Memory) -> HttpResponse:
    """Show all that would go with a memory, and delete it on a POST."""
    if memory.layer == Layer.PROCEDURAL:
        return redirect(url_of(memory.skill))
    if request.method == "POST":
        counts = delete_memory(memory=memory, actor=access.actor_of(request), also=_ticked_ids(request))
        messages.success(request, gettext("The memory is deleted. %(counts)s") % {"counts": in_words(counts)})
        return redirect(url_of(memory.end_user) if memory.end_user else list_url(Memory, memory.workspace_id))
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


def _ticked_ids(request: HttpRequest) -> list[UUID]:
    try:
        return [UUID(pk) for pk in request.POST.getlist("also")]
    except ValueError:
        raise BadRequest from None


def _difference(before: str, after: str) -> str:
    """The marked difference between two texts. Of a long one, only the stretch from just before its first cut."""
    if len(before) <= LONGEST_DIFF:
        return marked_diff(before, after)
    same = next((place for place, character in enumerate(after) if not before.startswith(character, place)), len(after))
    start = max(same - LONGEST_DIFF // 10, 0)
    end = start + LONGEST_DIFF
    return marked_diff(f"…{before[start:end]}…", f"…{after[start : max(end - len(before) + len(after), same)]}…")
