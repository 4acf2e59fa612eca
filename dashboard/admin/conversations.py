from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from dashboard import filters
from dashboard.admin.base import ScopedAdmin
from dashboard.links import anchor, list_url
from dashboard.site import console
from layers.core.models import Trace
from layers.working.models import Conversation, Message

MESSAGES_A_PAGE = 100


@admin.register(Conversation, site=console)
class ConversationAdmin(ScopedAdmin[Conversation]):
    slug = "conversations"
    workspace_path = "subject__workspace"
    purpose = _("Each end user's conversations, the most recently active first.")
    when_empty = _("A conversation begins with the first message that names it.")
    example = "messages"
    detail_template = "console/conversation.html"
    list_display = ["external_id", "subject", "messages_link", "created_at", "last_message_at"]
    list_select_related = ["subject"]
    ordering = ["-last_message_at"]
    sortable_by = ["messages_link", "created_at", "last_message_at"]
    search_fields = ["external_id"]
    search_help_text = _("Part of a conversation id")
    filters = [filters.end_user(), *filters.days("last_message_at")]
    facts = ["subject", "messages_link", "turns_link", "created_at", "last_message_at"]

    def detail_context(self, request: HttpRequest, row: Conversation) -> dict[str, Any]:
        return {"page": Paginator(row.messages.order_by("position"), MESSAGES_A_PAGE).get_page(request.GET.get("p"))}

    @admin.display(description=_("messages"), ordering="length")
    def messages_link(self, row: Conversation) -> str:
        url = list_url(Message, row.subject.workspace_id, user=row.subject, conversation=row)
        return anchor(url, f"{row.length:,}")

    @admin.display(description=_("turns"))
    def turns_link(self, row: Conversation) -> str:
        count = Trace.objects.filter(subject=row.subject, conversation_id=row.external_id).count()
        return anchor(list_url(Trace, row.subject.workspace_id, user=row.subject, conversation=row), f"{count:,}")
