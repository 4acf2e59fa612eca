"""Reading conversations that come as lists of messages, or as one message to a row or line."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from services.formats.json_items import CONVERSATION_KEYS, ROLE_KEYS, TEXT_KEYS, is_exchange, messages_of
from services.formats.records import (
    ImportedMessage,
    Owners,
    Record,
    Role,
    as_dict,
    as_label,
    as_list,
    as_text,
    digest,
    first_of,
    is_rounded,
    role_named,
    user_id_in,
    user_of,
)
from services.formats.session import MESSAGES_IN_A_TALK, ReadingSession, messages_in, talks_of, tool_call
from services.formats.speakers import TRUTH, Sign, Speaker, kind_of, speaker_of

# --- A list of messages

TIME_KEYS = ("at", "timestamp", "created_at", "createdAt", "create_time", "created", "time", "date")


def read(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
    """Read one conversation in OpenAI's chat format, ShareGPT or one of their many relatives."""
    details = as_dict(item.get("metadata")) | item
    own_id = as_label(first_of(details, *CONVERSATION_KEYS, "id"))
    owners, talks = reading.owners(), dict[tuple[str, str], list[ImportedMessage]]()
    at, chain, call_ids = reading.moment(first_of(details, *TIME_KEYS)), "", list[str]()
    for message in _messages(item):
        # Each id follows from all that came before, so it holds when the conversation has grown.
        said_by = first_of(message, *ROLE_KEYS)
        chain = digest(chain, _canonical([role_named(said_by) or said_by, first_of(message, *TEXT_KEYS)]))
        at = reading.moment(first_of(message, *TIME_KEYS)) or at
        talk_id = as_label(first_of(message, *CONVERSATION_KEYS))
        user, role = _whose(message, user_of(details), talk_id or own_id, owners, reading)
        for imported in imported_messages(message, role, _own_id(message) or chain, at, reading) if role else []:
            if imported.role == "tool" and not imported.tool_call_id and call_ids:
                imported = replace(imported, tool_call_id=call_ids.pop(0))
            call_ids = [call["id"] for call in imported.tool_calls] or call_ids
            talks.setdefault((talk_id, user), []).append(imported)
    for (talk_id, user), messages in talks.items():
        named = talk_id or own_id or _by_opening(messages, user, reading)
        yield from reading.talks(named, _distinct(messages), user_id=user, title=item.get("title"))


def speaker_in(message: dict[str, Any], user_id: str) -> Speaker:
    """Say who speaks in a message of JSON."""
    said_by = _said_by(message)
    sender = first_of(message, *ROLE_KEYS)
    signs = [
        Sign(kind, key, as_text(value))
        for key, value in (*message.items(), *as_dict(sender).items())
        if value is not None and (kind := kind_of(key)) and key != "role"
    ]
    role, name = (said_by, None) if "role" in message else (None, said_by)
    return speaker_of(role=role, name=name, user_id=user_id, signs=signs)


def imported_messages(
    message: dict[str, Any], role: Role, message_id: str, at: datetime | None, reading: ReadingSession
) -> list[ImportedMessage]:
    """Read a message of JSON. It becomes several if tools' results are among its parts."""
    said_by, content = _said_by(message), first_of(message, *TEXT_KEYS, "refusal")
    calls = [*as_list(message.get("tool_calls")), message.get("function_call")]
    if said_by in ("function_call", "tool_call") and (written := _calls_in(content)):
        calls, content = written, None
    made = tuple(tool_call(call, f"{message_id}#{n}") for n, call in enumerate(map(as_dict, calls)) if call)
    # A sender that is no role is the speaker's name.
    name = as_label(message.get("name") if "role" in message or role_named(said_by) else said_by)
    own_words = TRUTH.get(as_text(message.get("own_words")).casefold(), True)
    blank = ImportedMessage(message_id, role, "", name, at, made, as_label(message.get("tool_call_id")), own_words)
    if role == "tool" and not all(map(_is_part, as_list(content))):
        content = as_text(content)
    elif role != "tool" and isinstance(content, dict):
        content = content.get("parts", [content])
    return messages_in(content, blank, reading)


def calls_a_tool(message: dict[str, Any]) -> bool:
    uses_one = any(as_dict(part).get("type") == "tool_use" for part in as_list(message.get("content")))
    is_call = _said_by(message) in ("function_call", "tool_call")
    return uses_one or is_call or bool(message.get("tool_calls") or message.get("function_call"))


def _whose(
    message: dict[str, Any], talks_user: Any, talk_id: str, owners: Owners, reading: ReadingSession
) -> tuple[str, Role | None]:
    """Return the message's user and its role, which is None if it is left out."""
    if not message:
        reading.skip("malformed")
        return "", None
    own_user = user_of(message)
    named = reading.user(own_user if user_id_in(own_user) else talks_user, 1)
    role = None if named is None else reading.role_of(speaker_in(message, named), named)
    if named and role not in ("user", None) and not is_rounded(talks_user):
        named = user_id_in(talks_user) or named  # an assistant's message may carry the assistant's own id
    user = owners.owner(talk_id, named or "", role, ends_reply=not calls_a_tool(message))
    if role and not user and owners.above:
        reading.note_unnamed(below_a_user=True)
    return user, role


def _said_by(message: dict[str, Any]) -> str:
    said_by = first_of(message, *ROLE_KEYS)
    return as_text(first_of(said_by, "role", "name", "id") if isinstance(said_by, dict) else said_by)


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
    """Return a message's id, unless it is a bare number, which would mark another file's message as a duplicate."""
    given = as_label(first_of(message, "id", "message_id"))
    return "" if given.isdigit() or is_rounded(given) else given


def _distinct(messages: list[ImportedMessage]) -> Iterator[ImportedMessage]:
    """Give each message of a conversation an id of its own."""
    seen = set[str]()
    for place, message in enumerate(messages):
        yield replace(message, id=f"{message.id}~{place}") if message.id in seen else message
        seen.add(message.id)


def _by_opening(messages: list[ImportedMessage], user_id: Any, reading: ReadingSession) -> str:
    """Make a conversation's id from its first words, which stay as it grows. Those that open alike are numbered."""
    spoken = [message.text for message in messages if message.role != "system"]
    opening = digest(user_id, messages[0].at and messages[0].at.replace(tzinfo=None), *spoken[:2])
    times = reading.times_seen("opening", opening)
    return f"chat-{opening}" if times == 1 else f"chat-{opening}-{times}"


def _calls_in(content: Any) -> list[Any]:
    """Return the tool calls that a message's content spells out, if that is all it is."""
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


# --- One message to a row or line

MOST_HELD = 2_000_000


class Transcript:
    """Gathers messages that come one to a row or line into their conversations."""

    def __init__(self, reading: ReadingSession) -> None:
        self._reading, self._owners = reading, reading.owners()
        self._held: dict[tuple[str, str], list[ImportedMessage]] = {}
        self._titles: dict[tuple[str, str], str] = {}
        self._count = self._characters = 0
        self._untitled = ""
        self._last_at: datetime | None = None

    def add(self, message: dict[str, Any], speaker: Speaker | None = None) -> Iterator[Record]:
        """Take the next message. Once many are held, give their conversations."""
        reading = self._reading
        at = reading.moment(first_of(message, *TIME_KEYS))
        # To the minute and as written, since a spreadsheet drops the rest when it saves.
        minute = f"{at:%Y-%m-%d %H:%M}" if at else ""
        said = digest(minute, *(as_text(first_of(message, *keys)).casefold() for keys in (ROLE_KEYS, TEXT_KEYS)))
        self._untitled = self._untitled or said
        named_talk = _label(first_of(message, *CONVERSATION_KEYS))
        named_user = reading.user(user_of(message), 1)
        if named_user is None:
            self.lose_track()
        role = None if named_user is None else reading.role_of(speaker or speaker_in(message, named_user), named_user)
        # Where the newest comes first, a reply stands above its question.
        if at and self._last_at and at < self._last_at and not named_user:
            self._owners.forget_who_waits()
        self._last_at = at or self._last_at
        user = self._owners.owner(named_talk, named_user or "", role, ends_reply=not calls_a_tool(message))
        if role is None:
            return
        talk_id = named_talk or f"transcript-{minute[:10] or self._untitled}"
        message_id = self._message_id(_label(first_of(message, "id", "message_id")), said, user, talk_id)
        for imported in filter(reading.keeps, imported_messages(message, role, message_id, at, reading)):
            self._held.setdefault((user, talk_id), []).append(imported)
            self._count += 1
            self._characters += len(imported.text) + len(str(imported.tool_calls))
            self._titles[user, talk_id] = self._titles.get((user, talk_id)) or as_text(message.get("title"))
            if not user:
                reading.note_unnamed(below_a_user=bool(self._owners.above))
        if self._count >= MESSAGES_IN_A_TALK or self._characters >= MOST_HELD:
            yield from self.flush()

    def lose_track(self) -> None:
        """Forget who spoke last. Call it for a row or line that could not be read."""
        self._owners.lose_track()

    def flush(self) -> Iterator[Record]:
        """Give the conversations that are held. Call it at the end of the file."""
        for (user, talk_id), messages in self._held.items():
            yield from talks_of(talk_id, _in_order(messages), user, self._titles[user, talk_id])
        self._held, self._titles, self._count, self._characters = {}, {}, 0, 0

    def _message_id(self, given: str, said: str, *conversation: str) -> str:
        """Return the given id, or `said` for a bare number, which is only a place. Repeats are numbered."""
        base = said if not given or given.replace(".", "").isdigit() else given
        times = self._reading.times_seen("message", base, *conversation)
        return base if times == 1 else f"{base}~{times}"


def _label(given: Any) -> str:
    """Return an id, unless it was rounded: that would join conversations, or mark a message as a duplicate."""
    return "" if is_rounded(given) else as_label(given)


def _in_order(messages: list[ImportedMessage]) -> list[ImportedMessage]:
    """Sort messages by time if all have one, since some tools list the newest first."""
    times = [message.at for message in messages if message.at]
    if len(times) < len(messages):
        return messages
    oldest_first = reversed(messages) if times[0] > times[-1] else messages
    return sorted(oldest_first, key=lambda message: message.at or times[0])
