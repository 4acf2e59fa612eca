"""Doing one thing to some items. Each is its own transaction, so one that is refused holds up no other."""

from dataclasses import dataclass, field
from datetime import timedelta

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


@dataclass
class Outcome:
    done: list[Entry] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def names() -> list[str]:
    return [UNDO, WAKE, NOTE, SUGGESTED, *SNOOZES, *(one.value for kind in KINDS.values() for one in kind.choices)]


def act(*, workspace: Workspace, action: str, items: list[Seen], actor: str, reason: str, text: str = "") -> Outcome:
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
            _apply(Entry(item), seen, action, actor, reason, text)
        except AlreadyDecided as refusal:
            outcome.refusals.append(str(refusal) if reviews.stamp(item) == seen.stamp else _who_came_first(item))
        else:
            outcome.done.append(Entry(item))
    return outcome


def _apply(entry: Entry, seen: Seen, action: str, actor: str, reason: str, text: str) -> None:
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
        if (choice := next((one for one in entry.offered if one.value == value), None)) is None:
            raise AlreadyDecided(gettext("That choice is not open for this item."))
        entry.kind.decide(item=item, choice=choice, actor=actor, reason=reason, text=text)


def _who_came_first(item: ReviewItem) -> str:
    entry = Entry(item)
    if entry.taken:
        words = gettext("%(who)s decided this first: “%(what)s”. Your choice was not applied.")
        return words % {"who": entry.decider, "what": entry.taken.done}
    if item.state == ReviewItem.State.MOOT:
        return gettext("Newer evidence or another decision closed this first. Your choice was not applied.")
    return gettext("That decision has already been undone.")
