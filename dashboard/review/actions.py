"""Doing one thing to some items. Each is its own transaction, so one that is refused holds up no other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.review.entries import Entry, Seen
from dashboard.review.kinds import KINDS
from dashboard.review.queue import in_full
from layers.core import reviews
from layers.core.errors import AlreadyDecided
from layers.core.models import ReviewItem, Workspace

UNDO, WAKE, NOTE, SUGGESTED = "undo", "wake", "note", "suggested"
SNOOZES = {
    "day": (_("For a day"), timedelta(days=1)),
    "week": (_("For a week"), timedelta(weeks=1)),
    "month": (_("For a month"), timedelta(days=30)),
}
# What a reviewer filled a choice's dialog with, or None if they were shown no dialog.
Given = Mapping[str, Any] | None


@dataclass
class Outcome:
    done: list[Entry] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def names() -> list[str]:
    return [UNDO, WAKE, NOTE, SUGGESTED, *SNOOZES, *(one.value for kind in KINDS.values() for one in kind.choices)]


def act(*, workspace: Workspace, action: str, items: list[Seen], actor: str, reason: str, given: Given) -> Outcome:
    outcome, owned = Outcome(), in_full(ReviewItem.objects.filter(workspace=workspace))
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
            _apply(Entry(item), seen, action, actor, reason, given)
        except AlreadyDecided as refusal:
            outcome.refusals.append(
                str(refusal) if reviews.stamp(item) == seen.stamp else _who_came_first(item, action)
            )
        else:
            outcome.done.append(Entry(item))
    return outcome


def _apply(entry: Entry, seen: Seen, action: str, actor: str, reason: str, given: Given) -> None:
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
    entry = Entry(item)
    if entry.taken:
        words = gettext("%(who)s decided this first: “%(what)s”. Your choice was not applied.")
        return words % {"who": entry.decider, "what": entry.taken.done}
    if item.state == ReviewItem.State.MOOT:
        return gettext("Newer evidence or another decision closed this first. Your choice was not applied.")
    if action == UNDO:
        return gettext("That decision has already been undone.")
    return gettext("This item has changed since you opened it. Your choice was not applied.")
