"""Telling a reviewer, on their next page, what their action did and how to take it back."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext, ngettext

from dashboard.review.actions import SNOOZES, UNDO, WAKE, Outcome

SESSION_KEY = "review_receipt"


def leave(request: HttpRequest, action: str, outcome: Outcome, url: str) -> None:
    """`url` is the page that was acted on, to which taking the action back returns."""
    is_bulk = len(outcome.done) + len(outcome.refusals) > 1
    for why, count in Counter(outcome.refusals).items():
        skipped = ngettext("%(count)d item was skipped. %(why)s", "%(count)d items were skipped. %(why)s", count)
        messages.warning(request, skipped % {"count": count, "why": why} if is_bulk else why)
    if outcome.done:
        request.session[SESSION_KEY] = {
            "url": url,
            "words": _words(action, outcome),
            "opposite": _opposite(action, outcome),
            "items": [str(entry.seen) for entry in outcome.done],
        }


def collect(request: HttpRequest) -> dict[str, Any] | None:
    receipt: dict[str, Any] | None = request.session.pop(SESSION_KEY, None)
    return receipt


def _opposite(action: str, outcome: Outcome) -> str:
    if action in SNOOZES:
        return WAKE
    return UNDO if any(entry.can_undo for entry in outcome.done) else ""


def _words(action: str, outcome: Outcome) -> str:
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
