"""The review inbox's list, where several items are decided at once, and the page of one item."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext

from dashboard import access
from dashboard.admin.base import posted
from dashboard.lists import CappedPaginator
from dashboard.review import actions
from dashboard.review.actions import MOST_AT_ONCE, ActionForm, ItemForm
from dashboard.review.kinds import ReviewEntry, Seen
from dashboard.review.queue import Queue, in_full
from dashboard.site import console
from layers.core import reviews
from layers.core.errors import InvalidInput
from layers.core.models import ReviewItem
from services.writing import spot_checks


@console.page("review/", name="review")
def list_view(request: HttpRequest) -> HttpResponse:
    queue = Queue(access.workspace_of(request), request.GET)
    spot_checks.close_overtaken(queue.workspace.pk)
    form, here = ActionForm(posted(request)), queue.url(p=request.GET.get("p"))
    if form.is_valid() and _act(request, form, here):
        return redirect(here)
    page = CappedPaginator(in_full(queue.items()), MOST_AT_ONCE).get_page(request.GET.get("p"))
    entries = [ReviewEntry(item) for item in page]
    choices = {choice for entry in entries for choice in entry.offered if not choice.dialog}
    kinds = dict.fromkeys(entry.kind for entry in entries)
    context = {
        "title": gettext("Review"),
        "page": page,
        "here": here,
        "rows": [(entry, queue.url(entry.item.pk), queue.url(user=entry.item.end_user)) for entry in entries],
        "selected": [*request.GET.getlist("selected"), *(str(seen.pk) for seen in _sent_items(form))],
        "everyone_url": queue.url(user=None),
        "cleared_url": queue.url(user=None, q=None, kind=None),
        "choices": list(dict.fromkeys(choice for kind in kinds for choice in kind.choices if choice in choices)),
        "can": {
            ability: any(getattr(entry, ability) for entry in entries)
            for ability in ("suggestion", "is_open", "is_snoozed", "can_undo")
        },
    }
    return _render(request, "list", queue, form, context)


@console.page("review/<uuid:pk>/", name="review_item")
def item_view(request: HttpRequest, pk: UUID) -> HttpResponse:
    """Show one item. A POST saves its note, applies the action and goes on to the next item."""
    access.enter(request, get_object_or_404(ReviewItem, pk=pk).workspace)
    spot_checks.close_overtaken(access.workspace_of(request).pk)
    item = get_object_or_404(in_full(ReviewItem.objects.select_related("workspace")), pk=pk)
    entry, queue = ReviewEntry(item), Queue(item.workspace, request.GET)
    ids = queue.ids()
    place = ids.index(pk) if pk in ids else None
    earlier, later = ([], ids) if place is None else (ids[:place], ids[place + 1 :])
    form, action = ItemForm(posted(request), initial={"note": item.note}), request.POST.get("action")
    dialogs = [
        (choice, entry.kind.form_for(item, choice, request.POST if choice.value == action else None))
        for choice in entry.offered
        if choice.dialog
    ]
    filled = next((dialog for _choice, dialog in dialogs if dialog.is_bound), None)
    # A form that is sent back for mending still stands for what its reviewer first saw.
    seen = next(iter(_sent_items(form)), entry.seen)
    if form.is_valid() and (filled is None or filled.is_valid()):
        if "note" in form.changed_data:
            reviews.annotate(item=item, note=form.cleaned_data["note"], actor=access.actor_of(request))
            messages.success(request, gettext("The note is saved."))
        if form.cleaned_data["action"] == actions.NOTE:
            return redirect(queue.url(pk))
        outcome = _act(request, form, queue.url(pk), filled)
        if outcome and outcome.refusals and filled and _is_as_read(item):
            # What was typed is kept, under the item as it now stands.
            seen = entry.seen
        elif outcome:
            return redirect(queue.url(_where_next(queue, pk, [*later, *earlier], form, outcome)))
    context = {
        "title": entry.kind.question,
        "entry": entry,
        "item": item,
        "seen": seen,
        "dialogs": dialogs,
        "number": None if place is None else place + 1,
        "total": len(ids),
        "previous_url": earlier and queue.url(earlier[-1]),
        "next_url": later and queue.url(later[0]),
        "choices": entry.offered,
    }
    return _render(request, "item", queue, form, entry.kind.context(item) | context, filled)


def _act(
    request: HttpRequest, form: ActionForm, url: str, filled: BaseForm | None = None
) -> actions.ActionResult | None:
    """Apply the form's action and leave a receipt. None if the form, or its dialog, has gained an error instead."""
    sent = form.cleaned_data
    try:
        outcome = actions.act(
            workspace=access.workspace_of(request),
            action=sent["action"],
            items=sent["items"],
            actor=access.actor_of(request),
            reason=sent["reason"],
            given=filled.cleaned_data if filled else None,
        )
    except InvalidInput as error:
        blamed = filled or form
        blamed.add_error(error.field if error.field in blamed.fields else None, str(error))
        return None
    actions.leave_receipt(request, sent["action"], outcome, url)
    return outcome


def _where_next(
    queue: Queue, pk: UUID, others: list[UUID], form: ActionForm, outcome: actions.ActionResult
) -> UUID | None:
    """The item to show next: this one if it was refused or brought back, or else the next that is still listed."""
    if outcome.refusals or form.cleaned_data["action"] in (actions.UNDO, actions.WAKE):
        return pk
    left = set(queue.ids())
    return next((other for other in others if other in left), None)


def _is_as_read(item: ReviewItem) -> bool:
    """Whether the stored item is unchanged since this request read it."""
    return reviews.stamp(item) in map(reviews.stamp, ReviewItem.objects.filter(pk=item.pk))


def _sent_items(form: ActionForm) -> list[Seen]:
    return list(form.cleaned_data["items"]) if form.is_bound and "items" not in form.errors else []


def _render(
    request: HttpRequest,
    page: str,
    queue: Queue,
    form: ActionForm,
    context: dict[str, Any],
    filled: BaseForm | None = None,
) -> HttpResponse:
    shared = {"queue": queue, "form": form, "receipt": actions.collect_receipt(request), "snoozes": actions.SNOOZES}
    status = 400 if form.errors or (filled and filled.errors) else 200
    return console.render(request, f"console/review/{page}.html", shared | context, status=status)
