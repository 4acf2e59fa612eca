"""Storing the bytes of attachments, and taking them away."""

from collections.abc import Collection
from functools import partial
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet

from layers.core.errors import HubError
from layers.core.models import Memory
from layers.core.models.encryption import decrypt_bytes, encrypt_bytes
from layers.working.models import Message
from services.media.models import Attachment, Extract

FOLDER = "media"


class FileMissing(HubError):
    def __init__(self) -> None:
        super().__init__("Its file is not in the folder `files` of MEMORYHUB_HOME. Restore that folder from a backup.")


def write(attachment: Attachment, data: bytes) -> None:
    """Store an attachment's bytes, always encrypted, because the guard can mask nothing in a picture."""
    default_storage.save(_name(attachment), ContentFile(encrypt_bytes(data, attachment.end_user_id)))


def read(attachment: Attachment) -> bytes:
    try:
        with default_storage.open(_name(attachment)) as stored:
            return decrypt_bytes(stored.read(), attachment.end_user_id)
    except FileNotFoundError:
        raise FileMissing from None


def remove(attachment: Attachment) -> None:
    """Delete a file whose row was never committed. Deleting a row removes its file by itself."""
    default_storage.delete(_name(attachment))


def remove_on_commit(instance: Attachment, **_: object) -> None:
    """Delete a deleted attachment's file, once the transaction has committed."""
    name = _name(instance)  # now, since a deleted row loses its id
    transaction.on_commit(partial(default_storage.delete, name))


def _name(attachment: Attachment) -> str:
    return f"{FOLDER}/{attachment.pk.hex[-2:]}/{attachment.pk.hex}"


# --- Taking files away from messages that stay


def discard(attachments: QuerySet[Attachment]) -> int:
    """Delete attachments and their captions, and return how many went.

    Their messages and memories stay. Call it under their owner's lock.
    """
    doomed = list(attachments.distinct())
    for attachment in doomed:
        message = Message.objects.select_related("conversation").get(pk=attachment.message_id)
        if attachment.position < len(message.attachments):
            message.attachments[attachment.position] = {"type": attachment.kind, "fingerprint": ""}
            message.save(update_fields=["attachments"])
    Attachment.objects.filter(pk__in=[attachment.pk for attachment in doomed]).delete()
    return len(doomed)


def memories_of_same_file(memory: Memory) -> set[UUID]:
    """Return the ids of all memories that were read from the same file as this one. Empty if it came from none."""
    return set(Extract.objects.filter(attachment__extracts__memory=memory).values_list("memory", flat=True))


def behind(memories: Collection[UUID]) -> QuerySet[Attachment]:
    """Return the attachments that these memories were read from."""
    return Attachment.objects.filter(pk__in=Extract.objects.filter(memory__in=memories).values("attachment"))


def attachments_only_of(memories: Collection[UUID]) -> QuerySet[Attachment]:
    """Return the attachments that these memories, and no others, were read from."""
    others = Extract.objects.filter(~Q(memory__in=memories), attachment__in=behind(memories))
    return behind(memories).exclude(pk__in=others.values("attachment"))
