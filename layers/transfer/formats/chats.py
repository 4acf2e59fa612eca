"""A conversation as a list of messages: OpenAI's chat format, ShareGPT, and their many relatives."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from layers.transfer.formats.content import tool_call, turns_in
from layers.transfer.formats.reading import Reading
from layers.transfer.formats.records import Record, Turn
from layers.transfer.formats.roles import role_named
from layers.transfer.formats.shapes import CONVERSATION_KEYS, ROLE_KEYS, TEXT_KEYS, is_exchange, messages_of
from layers.transfer.formats.values import as_dict, as_label, as_list, as_text, digest, first_of

TIME_KEYS = ("at", "timestamp", "created_at", "createdAt", "create_time", "created", "time", "date")
USER_KEYS = ("user_id", "userId", "user")


def read(item: dict[str, Any], reading: Reading) -> Iterator[Record]:
    details = as_dict(item.get("metadata")) | item
    user_id = first_of(details, *USER_KEYS)
    user_id = user_id.get("id") if isinstance(user_id, dict) else user_id
    user = as_text(user_id)
    talks: dict[tuple[str, str], list[Turn]] = {}
    at, chain, call_ids = reading.moment(first_of(details, *TIME_KEYS)), "", list[str]()
    for message in _messages(item):
        # Each id follows from all that came before, so it holds when the conversation has grown.
        said_by = first_of(message, *ROLE_KEYS)
        chain = digest(chain, _canonical([role_named(said_by) or said_by, first_of(message, *TEXT_KEYS)]))
        at = reading.moment(first_of(message, *TIME_KEYS)) or at
        user = as_text(user_id or message.get("user_id")) or user
        talk_id = as_label(first_of(message, *CONVERSATION_KEYS))
        for turn in turns_of(message, _own_id(message) or chain, at, reading):
            if turn.role == "tool" and not turn.tool_call_id and call_ids:
                turn = replace(turn, tool_call_id=call_ids.pop(0))
            call_ids = [call["id"] for call in turn.tool_calls] or call_ids
            talks.setdefault((talk_id, user), []).append(turn)
    for (talk_id, user), turns in talks.items():
        named = talk_id or as_label(first_of(details, *CONVERSATION_KEYS, "id"))
        yield from reading.talks(
            named or _by_opening(turns, user, reading), _distinct(turns), user_id=user, title=item.get("title")
        )


def turns_of(message: dict[str, Any], turn_id: str, at: datetime | None, reading: Reading) -> list[Turn]:
    said_by, content = first_of(message, *ROLE_KEYS), first_of(message, *TEXT_KEYS, "refusal")
    said_by = as_text(said_by.get("role") if isinstance(said_by, dict) else said_by)
    role, name = role_named(said_by), as_label(message.get("name"))
    if role is None and (not said_by or "role" in message):
        reading.skip("unknown_role" if message else "malformed")
        return []
    calls = [*as_list(message.get("tool_calls")), message.get("function_call")]
    if said_by in ("function_call", "tool_call") and (written := _calls_in(content)):
        calls, content = written, None
    made = tuple(tool_call(call, f"{turn_id}#{n}") for n, call in enumerate(map(as_dict, calls)) if call)
    # Any other sender is a person's name.
    speaker = name if role else as_label(said_by)
    blank = Turn(turn_id, role or "user", "", speaker, at, made, as_label(message.get("tool_call_id")))
    if role == "tool" and not all(map(_is_part, as_list(content))):
        content = as_text(content)
    elif role != "tool" and isinstance(content, dict):
        content = content.get("parts", [content])
    return turns_in(content, blank, reading)


def _messages(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if system := first_of(item, "system", "system_prompt"):
        yield {"role": "system", "content": system}
    for message in map(as_dict, messages_of(item)):
        if is_exchange(message):
            yield {"role": "user", "content": message["human"]}
            yield {"role": "assistant", "content": message["assistant"]}
        else:
            yield message
    # A logged request has the reply beside it, and a preference set the reply that was chosen.
    choices = as_list((as_dict(item.get("response")) or item).get("choices"))
    if reply := as_dict(as_dict(choices[0]).get("message") if choices else item.get("chosen")):
        yield reply


def _own_id(message: dict[str, Any]) -> str:
    """A bare number is a place in one file, and would mark another file's message as a duplicate."""
    given = as_label(first_of(message, "id", "message_id"))
    return "" if given.isdigit() else given


def _distinct(turns: list[Turn]) -> Iterator[Turn]:
    seen = set[str]()
    for place, turn in enumerate(turns):
        yield replace(turn, id=f"{turn.id}~{place}") if turn.id in seen else turn
        seen.add(turn.id)


def _by_opening(turns: list[Turn], user_id: Any, reading: Reading) -> str:
    """Its first words do not change as it grows. Conversations that open alike are numbered."""
    spoken = [turn.text for turn in turns if turn.role != "system"]
    opening = digest(user_id, turns[0].at and turns[0].at.replace(tzinfo=None), *spoken[:2])
    times = reading.times_seen("opening", opening)
    return f"chat-{opening}" if times == 1 else f"chat-{opening}-{times}"


def _calls_in(content: Any) -> list[Any]:
    try:
        parsed = json.loads(content) if isinstance(content, str) else content
    except ValueError:
        return []
    calls = parsed if isinstance(parsed, list) else [parsed]
    return calls if all("name" in as_dict(call) for call in calls) else []


def _is_part(part: Any) -> bool:
    return as_dict(part).get("type") in ("text", "image", "image_url", "tool_result")


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
