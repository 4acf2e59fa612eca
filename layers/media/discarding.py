"""Taking files away from messages that stay. Call these under their owner's lock."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q, QuerySet

from layers.core.models import Memory
from layers.media.models import Attachment, Extract
from layers.working.models import Message


def discard(attachments: QuerySet[Attachment]) -> int:
    """Return how many went. Their captions go too, and their memories stay."""
    doomed = list(attachments.distinct())
    for attachment in doomed:
        message = Message.objects.select_related("conversation").get(pk=attachment.message_id)
        if attachment.position < len(message.attachments):
            message.attachments[attachment.position] = {"type": attachment.kind, "fingerprint": ""}
            message.save(update_fields=["attachments"])
    Attachment.objects.filter(pk__in=[attachment.pk for attachment in doomed]).delete()
    return len(doomed)


def of_the_same_file(memory: Memory) -> set[UUID]:
    """Empty for a memory that was not read from a file."""
    return set(Extract.objects.filter(attachment__extracts__memory=memory).values_list("memory", flat=True))


def behind(memories: Collection[UUID]) -> QuerySet[Attachment]:
    return Attachment.objects.filter(pk__in=Extract.objects.filter(memory__in=memories).values("attachment"))


def only_behind(memories: Collection[UUID]) -> QuerySet[Attachment]:
    """Those that no other memory was read from."""
    others = Extract.objects.filter(~Q(memory__in=memories), attachment__in=behind(memories))
    return behind(memories).exclude(pk__in=others.values("attachment"))
