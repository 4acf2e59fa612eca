"""Naming what a posted message holds that the hub does not read, so that the reply can say so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from layers.working.models import TOOL_ROLES
from layers.working.posting import Incoming, is_reasoning

LONGEST_TYPE = 80
EMPTY = "The message has no text, tool call or file in `content` or `tool_calls`."
REASONING = "A model's reasoning is not remembered."
UNKNOWN = "The hub does not read this type of part. To have it remembered, send its text in a `text` part."

Part = dict[str, Any]


@dataclass(frozen=True)
class Unread:
    message: int
    """Its place in the post."""
    type: str | None
    """None for a message with nothing in it."""
    reason: str


def why_unread(part: Part) -> str:
    return REASONING if is_reasoning(part) else UNKNOWN


def unread_in(messages: Sequence[Incoming], why: Callable[[Part], str | None] = why_unread) -> list[Unread]:
    """List the parts that are not text, but for those of which `why` gives no reason, and the empty messages."""
    unread = []
    for place, message in enumerate(messages):
        for turn in message.turns:
            if turn.is_empty and turn.role not in TOOL_ROLES:  # a tool may well have nothing to say
                unread.append(Unread(place, None, EMPTY))
            for part in turn.attachments:
                if reason := why(part):
                    unread.append(Unread(place, part["type"][:LONGEST_TYPE], reason))
    return unread
