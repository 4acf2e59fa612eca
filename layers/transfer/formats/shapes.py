"""Which product an item of JSON comes from, by its keys."""

from typing import Any

from layers.transfer.formats.values import as_dict, as_list, first_of

MESSAGE_LISTS = ("messages", "conversations", "conversation", "items", "chat", "dialog", "dialogue", "turns")
ROLE_KEYS = ("role", "from", "sender", "speaker", "author")
TEXT_KEYS = ("content", "value", "text", "message", "parts")
CONVERSATION_KEYS = ("conversation_id", "conversationId", "session_id", "thread_id", "chat_id")
# The first whose keys are all there decides.
SIGNS = [
    ("chatgpt", {"mapping"}),
    ("claude", {"chat_messages"}),
    ("claude", {"conversations_memory"}),
    ("claude", {"project_memories"}),
    ("mcp", {"name", "observations"}),
    ("mcp", {"name", "entityType"}),
    ("mcp", {"from", "to", "relationType"}),
    ("deerflow", {"facts"}),
    ("deerflow", {"user", "history", "version"}),
    ("mem0", {"source", "relationship"}),
    ("mem0", {"data", "hash"}),
    ("mem0", {"id", "memory", "user_id"}),
]


def shape_of(item: Any) -> str | None:
    """A format, or "message" for one that stands alone."""
    if isinstance(item, list):
        return _chat_shape(item)
    fields = as_dict(item)
    if fields.get("type") == "header" and str(fields.get("format")).startswith("memoryhub"):
        return "memoryhub"
    if "speaker_a" in fields or "speaker_a" in as_dict(fields.get("conversation")):
        return "locomo"
    if shape := next((shape for shape, keys in SIGNS if keys <= fields.keys()), None):
        return shape
    if shape := _chat_shape(messages_of(fields)):
        return shape
    if isinstance(fields.get("memory"), str) or "data" in as_dict(fields.get("payload")):
        return "mem0"
    if {"id", "content", "state"} <= fields.keys() or {"id", "text", "app_name"} <= fields.keys():
        return "mem0"
    return "message" if _is_message(fields) else None


def messages_of(fields: dict[str, Any]) -> list[Any]:
    return next(filter(None, (as_list(fields.get(key)) for key in MESSAGE_LISTS)), [])


def is_exchange(fields: dict[str, Any]) -> bool:
    """Chinese ShareGPT sets often hold a question and its answer in one object."""
    return "human" in fields and "assistant" in fields


def _chat_shape(messages: list[Any]) -> str | None:
    for message in map(as_dict, messages[:20]):
        if _is_message(message):
            return "openai" if "role" in message else "sharegpt"
    return None


def _is_message(fields: dict[str, Any]) -> bool:
    said = not fields.keys().isdisjoint((*TEXT_KEYS, "tool_calls", "function_call"))
    return is_exchange(fields) or (said and first_of(fields, *ROLE_KEYS) is not None)
