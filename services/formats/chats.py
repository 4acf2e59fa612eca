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
from services.formats.session import TURNS_IN_A_TALK, ReadingSession, talks_of, tool_call, turns_in
from services.formats.speakers import TRUTH, Sign, Speaker, kind_of, speaker_of

# --- A conversation as a list of messages: OpenAI's chat format, ShareGPT, and their many relatives.

TIME_KEYS = ("at", "timestamp", "created_at", "createdAt", "create_time", "created", "time", "date")


def read(item: dict[str, Any], reading: ReadingSession) -> Iterator[Record]:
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
        for turn in turns_of(message, role, _own_id(message) or chain, at, reading) if role else []:
            if turn.role == "tool" and not turn.tool_call_id and call_ids:
                turn = replace(turn, tool_call_id=call_ids.pop(0))
            call_ids = [call["id"] for call in turn.tool_calls] or call_ids
            talks.setdefault((talk_id, user), []).append(turn)
    for (talk_id, user), turns in talks.items():
        named = talk_id or own_id or _by_opening(turns, user, reading)
        yield from reading.talks(named, _distinct(turns), user_id=user, title=item.get("title"))


def speaker_in(message: dict[str, Any], user_id: str) -> Speaker:
    said_by = _said_by(message)
    sender = first_of(message, *ROLE_KEYS)
    signs = [
        Sign(kind, key, as_text(value))
        for key, value in (*message.items(), *as_dict(sender).items())
        if value is not None and (kind := kind_of(key)) and key != "role"
    ]
    role, name = (said_by, None) if "role" in message else (None, said_by)
    return speaker_of(role=role, name=name, user_id=user_id, signs=signs)


def turns_of(
    message: dict[str, Any], role: Role, turn_id: str, at: datetime | None, reading: ReadingSession
) -> list[ImportedMessage]:
    said_by, content = _said_by(message), first_of(message, *TEXT_KEYS, "refusal")
    calls = [*as_list(message.get("tool_calls")), message.get("function_call")]
    if said_by in ("function_call", "tool_call") and (written := _calls_in(content)):
        calls, content = written, None
    made = tuple(tool_call(call, f"{turn_id}#{n}") for n, call in enumerate(map(as_dict, calls)) if call)
    # A sender that is no role is the speaker's name.
    name = as_label(message.get("name") if "role" in message or role_named(said_by) else said_by)
    own_words = TRUTH.get(as_text(message.get("own_words")).casefold(), True)
    blank = ImportedMessage(turn_id, role, "", name, at, made, as_label(message.get("tool_call_id")), own_words)
    if role == "tool" and not all(map(_is_part, as_list(content))):
        content = as_text(content)
    elif role != "tool" and isinstance(content, dict):
        content = content.get("parts", [content])
    return turns_in(content, blank, reading)


def calls_a_tool(message: dict[str, Any]) -> bool:
    uses_one = any(as_dict(part).get("type") == "tool_use" for part in as_list(message.get("content")))
    is_call = _said_by(message) in ("function_call", "tool_call")
    return uses_one or is_call or bool(message.get("tool_calls") or message.get("function_call"))


def _whose(
    message: dict[str, Any], talks_user: Any, talk_id: str, owners: Owners, reading: ReadingSession
) -> tuple[str, Role | None]:
    """The message's user and its role, which is None if it is left out."""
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
    """A bare number is a place in one file, and would mark another file's message as a duplicate."""
    given = as_label(first_of(message, "id", "message_id"))
    return "" if given.isdigit() or is_rounded(given) else given


def _distinct(turns: list[ImportedMessage]) -> Iterator[ImportedMessage]:
    seen = set[str]()
    for place, turn in enumerate(turns):
        yield replace(turn, id=f"{turn.id}~{place}") if turn.id in seen else turn
        seen.add(turn.id)


def _by_opening(turns: list[ImportedMessage], user_id: Any, reading: ReadingSession) -> str:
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


# --- Messages that come one to a row or line, gathered into their conversations.

MOST_HELD = 2_000_000


class Transcript:
    def __init__(self, reading: ReadingSession) -> None:
        self._reading, self._owners = reading, reading.owners()
        self._held: dict[tuple[str, str], list[ImportedMessage]] = {}
        self._titles: dict[tuple[str, str], str] = {}
        self._turns = self._characters = 0
        self._untitled = ""
        self._last_at: datetime | None = None

    def add(self, message: dict[str, Any], speaker: Speaker | None = None) -> Iterator[Record]:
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
        turn_id = self._turn_id(_label(first_of(message, "id", "message_id")), said, user, talk_id)
        for turn in filter(reading.keeps, turns_of(message, role, turn_id, at, reading)):
            self._held.setdefault((user, talk_id), []).append(turn)
            self._turns += 1
            self._characters += len(turn.text) + len(str(turn.tool_calls))
            self._titles[user, talk_id] = self._titles.get((user, talk_id)) or as_text(message.get("title"))
            if not user:
                reading.note_unnamed(below_a_user=bool(self._owners.above))
        if self._turns >= TURNS_IN_A_TALK or self._characters >= MOST_HELD:
            yield from self.flush()

    def lose_track(self) -> None:
        """Call it for a row or line that could not be read."""
        self._owners.lose_track()

    def flush(self) -> Iterator[Record]:
        for (user, talk_id), turns in self._held.items():
            yield from talks_of(talk_id, _in_order(turns), user, self._titles[user, talk_id])
        self._held, self._titles, self._turns, self._characters = {}, {}, 0, 0

    def _turn_id(self, given: str, said: str, *conversation: str) -> str:
        """A bare number is a place in one file. The same words said again are numbered."""
        base = said if not given or given.replace(".", "").isdigit() else given
        times = self._reading.times_seen("turn", base, *conversation)
        return base if times == 1 else f"{base}~{times}"


def _label(given: Any) -> str:
    """A rounded id would join conversations, or mark another file's message as a duplicate."""
    return "" if is_rounded(given) else as_label(given)


def _in_order(turns: list[ImportedMessage]) -> list[ImportedMessage]:
    """Some tools list the newest first."""
    times = [turn.at for turn in turns if turn.at]
    if len(times) < len(turns):
        return turns
    return sorted(reversed(turns) if times[0] > times[-1] else turns, key=lambda turn: turn.at or times[0])
