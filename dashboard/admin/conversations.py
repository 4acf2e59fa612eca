from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext, pgettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard import filters, scope
from dashboard.admin.base import ScopedAdmin
from dashboard.conversations.lens import lens_of
from dashboard.conversations.state import MESSAGES_A_PAGE, State
from dashboard.conversations.timeline import recalls_in, timeline_of
from dashboard.display import badge
from dashboard.links import anchor, list_url, url_of
from dashboard.site import console
from layers.consolidation.closing import close_conversation
from layers.core.models import Job, Trace
from layers.core.policy import policy_of
from layers.working.models import Conversation, Message


@admin.register(Conversation, site=console)
class ConversationAdmin(ScopedAdmin[Conversation]):
    slug = "conversations"
    workspace_path = "subject__workspace"
    purpose = _("Each end user's conversations, the most recently active first.")
    when_empty = _("A conversation begins with the first message that names it.")
    example = "messages"
    detail_template = "console/conversation.html"
    list_display = ["external_id", "subject", "standing", "messages_link", "created_at", "last_message_at"]
    list_select_related = ["subject"]
    ordering = [F("last_message_at").desc(nulls_last=True)]
    sortable_by = ["messages_link", "created_at", "last_message_at"]
    search_fields = ["external_id"]
    search_help_text = _("Part of a conversation id")
    filters = [filters.end_user(), *filters.days("last_message_at")]
    facts = ["subject", "standing", "messages_link", "turns_link", "created_at", "last_message_at"]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<pk>/close/", require_POST(self.close_view), "close"), *super().get_urls()]

    def detail_context(self, request: HttpRequest, row: Conversation) -> dict[str, Any]:
        lens, state, workspace = lens_of(row, request.GET), State(row), row.subject.workspace
        positions = lens.positions if lens and lens.only else range(row.length)
        page = Paginator(positions, MESSAGES_A_PAGE).get_page(request.GET.get("p"))
        return {
            "lens": lens,
            "state": state,
            "page": page,
            "timeline": timeline_of(state, list(page), lens),
            "idle_minutes": policy_of(workspace).window.idle_minutes,
            "recalls_url": _recalls_url(row),
            "jobs_url": list_url(Job, workspace.pk, user=row.subject),
        }

    def close_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        conversation = self.find(request, pk)
        if conversation.closed_at:
            messages.warning(request, gettext("This conversation was closed already."))
        else:
            close_conversation(conversation=conversation, actor=scope.actor_of(request))
            messages.success(request, gettext("The conversation is closed, and its summary is queued."))
        return redirect(url_of(conversation))

    @admin.display(description=_("state"))
    def standing(self, row: Conversation) -> str:
        if row.closed_at:
            return badge("", gettext("Closed"))
        return badge("active", pgettext("of a conversation", "Open"))

    @admin.display(description=_("messages"), ordering="length")
    def messages_link(self, row: Conversation) -> str:
        url = list_url(Message, row.subject.workspace_id, user=row.subject, conversation=row)
        return anchor(url, f"{row.length:,}")

    @admin.display(description=_("turns"))
    def turns_link(self, row: Conversation) -> str:
        return anchor(_recalls_url(row), f"{recalls_in(row).count():,}")


def _recalls_url(row: Conversation) -> str:
    return list_url(Trace, row.subject.workspace_id, user=row.subject, conversation=row)
