"""Keys and values that an agent keeps for as long as a conversation is open."""

import json
from typing import Any

from django.db import transaction
from django.utils import timezone

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.models import EndUser
from layers.core.sensitive_data import in_the_clear
from layers.working.models import Conversation
from layers.working.window import defused

MOST_BYTES = 16_384


@transaction.atomic
def write_scratchpad(*, end_user: EndUser, conversation_id: str, changes: dict[str, Any], actor: str) -> Conversation:
    """Set keys of a scratchpad; None removes one. Like a message, this opens the conversation and keeps it open."""
    conversation, _ = Conversation.objects.select_for_update(no_key=True).get_or_create(
        end_user=end_user, external_id=conversation_id
    )
    changes = in_the_clear(changes, end_user.workspace)
    values = {key: value for key, value in (conversation.scratchpad | changes).items() if value is not None}
    if len(json.dumps(values, ensure_ascii=False).encode()) > MOST_BYTES:
        raise InvalidInput(
            "values", f"A scratchpad holds {MOST_BYTES:,} bytes of JSON. Remove a key by giving it null."
        )
    conversation.scratchpad, conversation.active_at, conversation.closed_at = values, timezone.now(), None
    conversation.save(update_fields=["scratchpad", "active_at", "closed_at"])
    audit.record(workspace_id=end_user.workspace_id, actor=actor, action="scratchpad.write", target=conversation)
    return conversation


def block_of(conversation: Conversation) -> str:
    """Return the scratchpad as a block for the system message, or "" if it is empty."""
    values = json.dumps(conversation.scratchpad, ensure_ascii=False, sort_keys=True)
    return f"<scratchpad>{defused(values)}</scratchpad>" if conversation.scratchpad else ""
