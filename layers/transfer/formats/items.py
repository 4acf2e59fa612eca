"""The items of a JSON file: in an array, one after another, or listed under a key such as `results`."""

from collections.abc import Generator, Iterator
from itertools import count
from typing import Any

from layers.transfer.formats.cursor import Broken, Cursor
from layers.transfer.formats.records import Skipped
from layers.transfer.formats.shapes import CONVERSATION_KEYS, shape_of
from layers.transfer.formats.translation import gettext

Item = tuple[str, Any] | Skipped
"""With where it is."""
LISTS = {"results", "memories", "data", "conversations", "items", "chats", "records", "entities", "relations"}
DEEPEST_LIST = 2


def items_in(text: Iterator[str]) -> Iterator[Item]:
    cursor = Cursor(text)
    while first := cursor.begin_item():
        where = gettext("line %(number)d") % {"number": cursor.line}
        try:
            if first == "{":
                yield from _object(cursor, where)
            elif first != "[":
                raise Broken
            elif _opens_a_chat(cursor.first_in_array()):
                yield where, cursor.value()
            else:
                yield from _array(cursor, {})
        except Broken:
            lost = not cursor.recover() and first in "{["
            yield Skipped(where, "cut_off" if lost else "malformed")


def _opens_a_chat(first: Any) -> bool:
    """Messages that name their own user or conversation are a transcript of many."""
    return shape_of(first) == "message" and first.keys().isdisjoint((*CONVERSATION_KEYS, "user_id", "userId"))


def _object(cursor: Cursor, where: str) -> Iterator[Item]:
    fields, listed = yield from _fields(cursor, depth=0)
    if not listed or shape_of(fields):
        yield where, fields


def _fields(cursor: Cursor, depth: int) -> Generator[Item, None, tuple[dict[str, Any], bool]]:
    """Gives the items that the object lists, and returns its other fields and whether there were such items."""
    fields: dict[str, Any] = {}
    listed = False
    cursor.take("{")
    while not cursor.take("}"):
        if not isinstance(key := cursor.value(), str) or not cursor.take(":"):
            raise Broken
        if key in LISTS and cursor.peek() == "{" and depth < DEEPEST_LIST:
            fields[key], within = yield from _fields(cursor, depth + 1)
            listed |= within
        elif key in LISTS and shape_of(first := cursor.first_in_array()) and not _opens_a_chat(first):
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
        except Broken:
            goes_on = cursor.recover()
            yield Skipped(f"item {number}", "malformed" if goes_on else "cut_off")
            if not goes_on:
                return
        else:
            yield f"item {number}", inherited | value if isinstance(value, dict) else value
