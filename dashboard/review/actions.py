"""Carrying out a reviewer's action on some items, and telling them what it did."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from dashboard.review.kinds import KINDS, ReviewEntry, Seen
from dashboard.review.queue import in_full
from layers.core import reviews
from layers.core.errors import AlreadyDecided
from layers.core.models import ReviewItem, Workspace

# --- Acting

UNDO, WAKE, NOTE, SUGGESTED = "undo", "wake", "note", "suggested"
SNOOZES = {
    "day": (_("For a day"), timedelta(days=1)),
    "week": (_("For a week"), timedelta(weeks=1)),
    "month": (_("For a month"), timedelta(days=30)),
}
# What a reviewer filled a choice's dialog with, or None if they were shown no dialog.
Given = Mapping[str, Any] | None


@dataclass
class ActionResult:
    done: list[ReviewEntry] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def names() -> list[str]:
    """Every action that a form may send: the inbox's own, and the choices of each kind."""
    return [UNDO, WAKE, NOTE, SUGGESTED, *SNOOZES, *(one.value for kind in KINDS.values() for one in kind.choices)]


def act(*, workspace: Workspace, action: str, items: list[Seen], actor: str, reason: str, given: Given) -> ActionResult:
    """Do one action to some items. Each is its own transaction, so one that is refused holds up no other."""
    outcome, owned = ActionResult(), in_full(ReviewItem.objects.filter(workspace=workspace))
    if action == UNDO:
        # A later decision may build on an earlier one.
        latest_first = owned.filter(pk__in=[seen.pk for seen in items]).order_by("-decided_at")
        place = {pk: number for number, pk in enumerate(latest_first.values_list("pk", flat=True))}
        items = sorted(items, key=lambda seen: place.get(seen.pk, 0))
    for seen in items:
        # Read one by one, since each decision can close the next item.
        if (item := owned.filter(pk=seen.pk).first()) is None:
            outcome.refusals.append(gettext("This item has been deleted."))
            continue
        try:
            _apply(ReviewEntry(item), seen, action, actor, reason, given)
        except AlreadyDecided as refusal:
            outcome.refusals.append(
                str(refusal) if reviews.stamp(item) == seen.stamp else _who_came_first(item, action)
            )
        else:
            outcome.done.append(ReviewEntry(item))
    return outcome


def _apply(entry: ReviewEntry, seen: Seen, action: str, actor: str, reason: str, given: Given) -> None:
    """Do the action to one item, or raise `AlreadyDecided` if it is no longer as the reviewer saw it."""
    item = entry.item
    if reviews.stamp(item) != seen.stamp:
        raise AlreadyDecided
    if action == UNDO:
        entry.kind.undo(item=item, actor=actor)
    elif action == WAKE:
        reviews.snooze(item=item, until=None, actor=actor)
    elif action in SNOOZES:
        reviews.snooze(item=item, until=timezone.now() + SNOOZES[action][1], actor=actor)
    else:
        value = seen.suggested if action == SUGGESTED else action
        choice = next((one for one in entry.offered if one.value == value), None)
        if choice is None or (choice.dialog and given is None):
            raise AlreadyDecided(gettext("That choice is not open for this item."))
        entry.kind.decide(item=item, choice=choice, actor=actor, reason=reason, given=given or {})


def _who_came_first(item: ReviewItem, action: str) -> str:
    """Say why an item that changed meanwhile was not acted on."""
    entry = ReviewEntry(item)
    if entry.taken:
        words = gettext("%(who)s decided this first: “%(what)s”. Your choice was not applied.")
        return words % {"who": entry.decider, "what": entry.taken.done}
    if item.state == ReviewItem.State.MOOT:
        return gettext("Newer evidence or another decision closed this first. Your choice was not applied.")
    if action == UNDO:
        return gettext("That decision has already been undone.")
    return gettext("This item has changed since you opened it. Your choice was not applied.")


# --- Forms

# One page of the list.
MOST_AT_ONCE = 50


class SeenField(forms.Field):
    """The selected items, each as the reviewer saw it."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[Seen]:
        if len(value or []) > MOST_AT_ONCE:
            raise ValidationError(gettext("Select at most %(count)d items.") % {"count": MOST_AT_ONCE})
        try:
            return [Seen.parse(text) for text in value or []]
        except ValueError:
            raise ValidationError(gettext("The selection cannot be read. Load the page again.")) from None


class NoteField(forms.CharField):
    def to_python(self, value: Any) -> str | None:
        """Normalise line breaks: a browser counts each as one character, and sends two."""
        return super().to_python(value and value.replace("\r\n", "\n"))


class ActionForm(forms.Form):
    """What a reviewer sends: an action, the items that it is for, and their reason."""

    action = forms.ChoiceField(choices=lambda: [(name, name) for name in names()])
    items = SeenField(error_messages={"required": _("Select at least one item.")})
    reason = forms.CharField(
        label=_("Reason (optional)"),
        required=False,
        max_length=reviews.LONGEST_REASON,
        widget=forms.TextInput({"data-key": "r", "data-enter-leaves": True, "autocomplete": "off"}),
    )


class ItemForm(ActionForm):
    # The hidden initial value keeps an untouched note from overwriting a colleague's newer one.
    note = NoteField(
        label=_("Note for other reviewers"),
        required=False,
        max_length=reviews.LONGEST_NOTE,
        show_hidden_initial=True,
        widget=forms.Textarea({"rows": 1, "data-key": "c", "data-enter-presses": "save-note"}),
    )


# --- The receipt

SESSION_KEY = "review_receipt"


def leave_receipt(request: HttpRequest, action: str, outcome: ActionResult, url: str) -> None:
    """Keep, for the reviewer's next page, what their action did and how to take it back.

    `url` is the page that was acted on, to which taking the action back returns.
    """
    is_bulk = len(outcome.done) + len(outcome.refusals) > 1
    for why, count in Counter(outcome.refusals).items():
        skipped = ngettext("%(count)d item was skipped. %(why)s", "%(count)d items were skipped. %(why)s", count)
        messages.warning(request, skipped % {"count": count, "why": why} if is_bulk else why)
    if outcome.done:
        request.session[SESSION_KEY] = {
            "url": url,
            "words": _receipt_text(action, outcome),
            "opposite": _opposite(action, outcome),
            "items": [str(entry.seen) for entry in outcome.done],
        }


def collect_receipt(request: HttpRequest) -> dict[str, Any] | None:
    """Take the receipt of the last action out of the session, if there is one."""
    receipt: dict[str, Any] | None = request.session.pop(SESSION_KEY, None)
    return receipt


def _opposite(action: str, outcome: ActionResult) -> str:
    """The action that takes this one back. Empty if none does."""
    if action in SNOOZES:
        return WAKE
    return UNDO if any(entry.can_undo for entry in outcome.done) else ""


def _receipt_text(action: str, outcome: ActionResult) -> str:
    count = len(outcome.done)
    if action == UNDO:
        words = ngettext("%(count)d decision is undone.", "%(count)d decisions are undone.", count)
    elif action == WAKE:
        words = ngettext("%(count)d item is waiting again.", "%(count)d items are waiting again.", count)
    elif action in SNOOZES:
        words = ngettext("%(count)d item is snoozed.", "%(count)d items are snoozed.", count)
    elif count == 1 and (taken := outcome.done[0].taken):
        return gettext("Last item: %(what)s.") % {"what": taken.done}
    else:
        words = ngettext("%(count)d item is decided.", "%(count)d items are decided.", count)
    return words % {"count": count}
