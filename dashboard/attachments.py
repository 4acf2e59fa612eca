"""Images and clips, under the messages that hold them."""

from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from dashboard import scope
from dashboard.site import console
from layers.media import files, parts
from layers.media.formats import Unreadable, format_of
from layers.media.models import Attachment
from layers.working.models import Message

# Should a browser ever take the file for a page, that page can do nothing.
INERT = "default-src 'none'; media-src 'self'; style-src 'unsafe-inline'; sandbox"


@console.page("media/<uuid:pk>/", name="attachment")
def file_view(request: HttpRequest, pk: UUID) -> HttpResponse:
    attachment = get_object_or_404(Attachment.objects.select_related("workspace"), pk=pk)
    scope.enter(request, attachment.workspace)
    return file_response(attachment)


def file_response(attachment: Attachment) -> HttpResponse:
    """Its type is read from its bytes again, since its row may have come from an imported file."""
    try:
        found = format_of(data := files.read(attachment))
    except (files.FileMissing, Unreadable) as error:
        raise Http404(str(error)) from None
    disposition = content_disposition_header(False, f"{attachment.pk}.{found.extension}")
    headers = {"Content-Disposition": disposition, "Content-Security-Policy": INERT, "Content-Length": len(data)}
    return HttpResponse(data, found.content_type, headers=headers)


def shown_with(message: Message) -> dict[str, Any]:
    """Only a message that has files costs a query."""
    media = [part for part in message.attachments if parts.is_media(part)]
    stand_ins = sum(map(parts.is_stand_in, media))
    kept = list(message.files.order_by("position")) if stand_ins else []
    return {"attachments": kept, "deleted": stand_ins - len(kept), "not_kept": len(media) - stand_ins}
