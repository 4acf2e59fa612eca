"""Keeping from agents the messages that are off the record: a request to forget, a secret, and the replies to them."""

from typing import Any

from django.db.models import Q

from layers.working.digests import drop_digests
from layers.working.models import OFF_RECORD, TOOL_ROLES, Conversation, Message, Role


def served_off_record(message: Message) -> dict[str, Any] | None:
    """Return the `served` of an off-record message: empty, or None for a call or result that is still in use."""
    if message.role in TOOL_ROLES or message.tool_calls:
        later = Message.objects.filter(conversation=message.conversation_id, position__gt=message.position)
        if not later.filter(Q(role=Role.USER) | Q(role=Role.ASSISTANT, tool_calls=[])).exists():
            return None
    return {"text": "", "tool_calls": []}


def withhold_off_record(conversation: Conversation) -> None:
    """Empty what is served of a conversation's off-record messages, and drop the digests that may quote them."""
    messages = list(conversation.messages.filter(outcome__in=OFF_RECORD, served__isnull=True).defer("attachments"))
    for message in messages:
        message.served = served_off_record(message)
        message.save(update_fields=["served"])
    drop_digests((conversation.pk, message.position) for message in messages)
