"""The list of messages, the page of one, and the images and clips that they hold."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.utils.text import Truncator
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from dashboard import access, lists
from dashboard.admin.base import ScopedAdmin
from dashboard.display import badge, code
from dashboard.site import console
from dashboard.transcripts import excerpts, lost_words, readings_of
from layers.core.models import EndUser, Memory, Sensitivity
from layers.working.models import Message, Role, Source
from services.media import files, posting
from services.media.file_types import UnreadableMedia, format_of
from services.media.models import Attachment

# Should a browser ever take the file for a page, that page can do nothing.
INERT = "default-src 'none'; media-src 'self'; style-src 'unsafe-inline'; sandbox"


Outcome = Message.Outcome
WHY = {
    Outcome.PENDING.value: _("It is stored, and its job has not read it yet."),
    Outcome.FAILED.value: _("It is still stored. Retrying its job reads it again."),
    Outcome.SMALL_TALK.value: _("Greetings, thanks and the like say nothing worth remembering."),
    Outcome.SYSTEM_PROMPT.value: _("Instructions to the model are not something that was said or done."),
    Outcome.RECALLED_BLOCK.value: _("It held only memories that the hub had recalled, which it has already."),
    Outcome.BLOB.value: _("It held only encoded data, such as base64, which cannot be searched."),
    Outcome.NO_TEXT.value: _("It held no words to remember."),
    Outcome.OFF_THE_RECORD.value: _(
        "The user asked that it not be remembered, or it answers such a request. Its words will be deleted."
    ),
    Outcome.FORGET_REQUEST.value: _("No agent gets it, and its words will be deleted with what it asks to forget."),
    Outcome.DELETED.value: _("Its words went with a memory that was deleted, or because the user asked."),
    Outcome.PURGED.value: _("Nobody asked for its memory again before the grace period ended."),
    Outcome.EXPIRED.value: _("The policy keeps a message's words for a limited time. What was remembered of it stays."),
}


@admin.register(Message, site=console)
class MessageAdmin(ScopedAdmin[Message]):
    slug = "messages"
    workspace_path = "conversation__end_user__workspace"
    purpose = _("Everything that agents posted, and what became of it.")
    when_empty = _("Messages appear here as soon as an agent posts them.")
    example = "messages"
    detail_template = "console/message.html"
    list_display = ["words", "role", "result", "end_user", "conversation", "at"]
    list_select_related = ["conversation__end_user"]
    ordering = ["-id"]
    sortable_by = ["at"]
    search_fields = ["text", "external_id__exact"]
    search_help_text = _("Words of the message, or its id")
    filters = [
        lists.end_user("conversation__end_user"),
        lists.exact("conversation", _("Conversation"), "conversation__external_id"),
        lists.exact("agent", _("Agent"), "agent_id"),
        lists.choice("role", _("Role"), Role.choices),
        lists.choice("outcome", _("Outcome"), Outcome.choices),
        lists.choice("sensitivity", _("Sensitivity"), Sensitivity.choices),
        *lists.days("at"),
        lists.linked("job", _("Job"), lambda pk: Q(job=pk)),
    ]
    facts = [
        *["end_user", "conversation", "role", "name", "own_words", "agent_id", "at", "created_at", "outcome", "job"],
        *["tries", "trace", "tool_call_id", "attachments", "metadata", "identifier"],
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Message]:
        # A subquery is run for the page's rows alone; a join would be grouped over the whole workspace.
        made = Source.objects.filter(message=OuterRef("pk")).values("message").annotate(count=Count("pk"))
        return super().get_queryset(request).annotate(made=Subquery(made.values("count")))

    def detail_context(self, request: HttpRequest, row: Message) -> dict[str, Any]:
        memories = list(Memory.objects.filter(sources__message=row).order_by("pk"))
        return {
            "headline": _outcome_in_words(row, len(memories)),
            "why": WHY.get(row.outcome, ""),
            "memories": memories,
            "readings": readings_of(row),
            "excerpts": excerpts([row]),
        }

    @admin.display(description=_("text"))
    def words(self, message: Message) -> str:
        without_text = gettext("(a tool call)") if message.tool_calls else gettext("(no text)")
        return Truncator(message.text.strip()).chars(160) or without_text

    @admin.display(description=_("outcome"))
    def result(self, message: Message) -> str:
        return badge(message.outcome, _outcome_in_words(message, vars(message)["made"] or 0))

    @admin.display(description=_("end user"))
    def end_user(self, message: Message) -> EndUser:
        return message.conversation.end_user

    @admin.display(description=_("message id"))
    def identifier(self, message: Message) -> str:
        return code(message.external_id)


@console.page("media/<uuid:pk>/", name="attachment")
def file_view(request: HttpRequest, pk: UUID) -> HttpResponse:
    attachment = get_object_or_404(Attachment.objects.select_related("workspace"), pk=pk)
    access.enter(request, attachment.workspace)
    return file_response(attachment)


def file_response(attachment: Attachment) -> HttpResponse:
    """Serve an image or a clip.

    Its type is read from its bytes again, since its row may have come from an imported file.
    """
    try:
        found = format_of(data := files.read(attachment))
    except (files.FileMissing, UnreadableMedia) as error:
        raise Http404(str(error)) from None
    disposition = content_disposition_header(False, f"{attachment.pk}.{found.extension}")
    headers = {"Content-Disposition": disposition, "Content-Security-Policy": INERT, "Content-Length": len(data)}
    return HttpResponse(data, found.content_type, headers=headers)


def shown_with(message: Message) -> dict[str, Any]:
    """The context of a message's attachments: its files, and how many were deleted or never kept.

    Only a message that has files costs a query.
    """
    media = [part for part in message.attachments if posting.is_media(part)]
    stand_ins = sum(map(posting.is_stand_in, media))
    kept = list(message.files.order_by("position")) if stand_ins else []
    return {"attachments": kept, "deleted": stand_ins - len(kept), "not_kept": len(media) - stand_ins}


def _outcome_in_words(message: Message, made: int) -> str:
    if not made or lost_words(message):
        return message.get_outcome_display()
    return ngettext("Made %(count)d memory", "Made %(count)d memories", made) % {"count": made}
