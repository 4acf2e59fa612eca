"""Streaming the items of a JSON file, and telling which product each comes from."""

import json
import re
from collections.abc import Generator, Iterator
from itertools import count
from typing import Any

from layers.language.text_files import UnreadableFile, gettext
from services.formats.records import SkippedRecords, as_dict, as_list, first_of

# --- Telling an item's product by its keys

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
    """Return an item's format, or "message" for a message that stands alone, or None if it is unknown."""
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
    """Return an object's list of messages, under whichever key it has them."""
    return next(filter(None, (as_list(fields.get(key)) for key in MESSAGE_LISTS)), [])


def is_exchange(fields: dict[str, Any]) -> bool:
    """Say whether one object holds a question and its answer, as in many Chinese ShareGPT sets."""
    return "human" in fields and "assistant" in fields


def _chat_shape(messages: list[Any]) -> str | None:
    for message in map(as_dict, messages[:20]):
        if _is_message(message):
            return "openai" if "role" in message else "sharegpt"
    return None


def _is_message(fields: dict[str, Any]) -> bool:
    said = not fields.keys().isdisjoint((*TEXT_KEYS, "tool_calls", "function_call"))
    return is_exchange(fields) or (said and first_of(fields, *ROLE_KEYS) is not None)


# --- Scanning a stream of JSON

LONGEST_ITEM = 50_000_000
# A number, a word or an escape that is cut off fails this close to the end.
_NEAR_END = 12
_GAP = re.compile(r"[\s,\ufeff\0\x1a]*")
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _name: None)


class BrokenJson(Exception):
    """The item in hand is not JSON."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line


class Cursor:
    """A place in a stream of JSON, of which only the item in hand is held.

    Event parsers such as ijson stop for good at a broken line, a control character or NaN, and put no bound on one
    value.
    """

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._text, self._at, self._start = pieces, "", 0, 0
        self.line = 1
        """Where the item in hand begins."""
        self._indent = ""

    def begin_item(self) -> str:
        """Let go of what came before, and return the next item's first character."""
        first = self.peek()
        if (newline := self._text.rfind("\n", self._start, self._at)) >= 0:
            self._indent = self._text[newline + 1 : self._at].strip(",\ufeff\0")
        self._release()
        return first

    def peek(self) -> str:
        """Return the next character past space and commas, or nothing at the end."""
        while (gap := _GAP.match(self._text, self._at)) and gap.end() == len(self._text) and self._more():
            pass
        self._at = gap.end() if gap else self._at
        return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        """Step over this character if it comes next, and say whether it did."""
        if found := self.peek() == mark:
            self._at += 1
        return found

    def value(self) -> Any:
        """Parse the next value and step over it, or raise `BrokenJson`."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _NEAR_END
                if not (unfinished and self._more()):
                    raise BrokenJson(self.line + self._text.count("\n", self._start, error.pos)) from None
            except (RecursionError, ValueError):
                raise BrokenJson(self.line) from None
            else:
                if not (isinstance(value, int | float) and end > len(self._text) - _NEAR_END and self._more()):
                    self._at = end
                    return value

    def first_in_array(self) -> Any:
        """Return the first value of the array that comes next, without moving. None if there is none."""
        offset = self._at - self._start
        first = self.value() if self.take("[") and self.peek() != "]" else None
        self._at = self._start + offset
        return first

    def recover(self) -> bool:
        """Go on to the next line that begins an item, at the broken one's depth. False if there is none."""
        opening = re.compile(rf"\n(?={re.escape(self._indent)}(?:\{{|\[\s*\{{))")
        self._at = self._start
        while not (found := opening.search(self._text, self._at)):
            self._at = max(self._at, len(self._text) - len(self._indent) - _NEAR_END)
            self._release()
            if not self._more():
                self._at = len(self._text)
                return False
        self._at = found.end()
        return True

    def _release(self) -> None:
        self.line += self._text.count("\n", self._start, self._at)
        self._start = self._at

    def _more(self) -> bool:
        """Read more text, and say whether there was any. It doubles, so a long item is parsed only a few times."""
        if (held := len(self._text) - self._start) > LONGEST_ITEM:
            raise UnreadableFile(
                gettext("Line %(line)s: one conversation or memory may have %(most)s characters.")
                % {"line": f"{self.line:,}", "most": f"{LONGEST_ITEM:,}"}
            )
        pieces, added = [], 0
        for piece in self._pieces:
            pieces.append(piece)
            if (added := added + len(piece)) > min(held, LONGEST_ITEM - held):
                break
        if added:
            self._text = "".join([self._text[self._start :], *pieces])
            self._at, self._start = self._at - self._start, 0
        return bool(added)


# --- The items of a file

Item = tuple[str, Any] | SkippedRecords
"""A value with its place in the file, or what was skipped there."""
LISTS = {"results", "memories", "data", "conversations", "items", "chats", "records", "entities", "relations"}
DEEPEST_LIST = 2


def values_in(text: str) -> Iterator[tuple[int, Any]]:
    """Give each value of a text with its line, or each of an array's with its place. Raise `BrokenJson` at a fault."""
    cursor = Cursor(iter([text]))
    while cursor.begin_item():
        value = cursor.value()
        yield from enumerate(value, start=1) if isinstance(value, list) else [(cursor.line, value)]


def items_in(text: Iterator[str]) -> Iterator[Item]:
    """Give the conversations and memories of a file of any size, and go on after one that is broken.

    They may be in an array, one after another, or listed under a key such as `results`.
    """
    cursor = Cursor(text)
    while first := cursor.begin_item():
        where = gettext("line %(number)d") % {"number": cursor.line}
        try:
            if first == "{":
                yield from _object(cursor, where)
            elif first != "[":
                raise BrokenJson(cursor.line)
            elif _opens_a_chat(cursor.first_in_array()):
                yield where, cursor.value()
            else:
                yield from _array(cursor, {})
        except BrokenJson:
            lost = not cursor.recover() and first in "{["
            yield SkippedRecords(where, "cut_off" if lost else "malformed")


def _opens_a_chat(first: Any) -> bool:
    """Say whether an array that begins so is one chat. Messages that name their user or chat are of many."""
    return shape_of(first) == "message" and first.keys().isdisjoint((*CONVERSATION_KEYS, "user_id", "userId"))


def _opens_a_list_of_items(first: Any) -> bool:
    return bool(shape_of(first)) and not _opens_a_chat(first)


def _object(cursor: Cursor, where: str) -> Iterator[Item]:
    fields, listed = yield from _fields(cursor, depth=0)
    if not listed or shape_of(fields):
        yield where, fields


def _fields(cursor: Cursor, depth: int) -> Generator[Item, None, tuple[dict[str, Any], bool]]:
    """Give the items that an object lists, and return its other fields and whether there were such items."""
    fields: dict[str, Any] = {}
    listed = False
    cursor.take("{")
    while not cursor.take("}"):
        if not isinstance(key := cursor.value(), str) or not cursor.take(":"):
            raise BrokenJson(cursor.line)
        if key in LISTS and cursor.peek() == "{" and depth < DEEPEST_LIST:
            fields[key], within = yield from _fields(cursor, depth + 1)
            listed |= within
        elif key in LISTS and _opens_a_list_of_items(cursor.first_in_array()):
            listed = True
            yield from _array(cursor, {name: fields[name] for name in ("user_id", "agent_id") if name in fields})
            if not cursor.peek():
                break
        else:
            fields[key] = cursor.value()
    return fields, listed


def _array(cursor: Cursor, inherited: dict[str, Any]) -> Iterator[Item]:
    cursor.take("[")
    for number in count(1):
        cursor.begin_item()
        if cursor.take("]"):
            return
        try:
            value = cursor.value()
        except BrokenJson:
            goes_on = cursor.recover()
            yield SkippedRecords(f"item {number}", "malformed" if goes_on else "cut_off")
            if not goes_on:
                return
        else:
            yield f"item {number}", inherited | value if isinstance(value, dict) else value
