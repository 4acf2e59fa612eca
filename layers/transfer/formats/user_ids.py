"""Ids as files write them, and whose a message is when it gives none."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from layers.transfer.formats.records import Role
from layers.transfer.formats.values import as_dict, as_text, first_of

USER_KEYS = ("user_id", "userId", "user")
CONVERSATIONS_REMEMBERED = 10_000
# What databases, scripts and spreadsheets write for a missing value. Taken as an id, it would make many people one.
_MISSING = re.compile(r"(?i:null|none|undefined|n/a|<na>|\(null\))|nan|NaN|\\N|-+|—|#[A-Z/0]+[!?]|#N/A|无|未知")
_ROUNDED = re.compile(
    r"-?\d(?:[.,]\d+[eE]\+?|[eE]\+)\d+"  # 1.23457E+17
    r"|\d{1,6}0{10,}"  # the same, written out again
    r"|\d{16,}\.0+"  # more digits than a float holds
)
# A spreadsheet keeps this many digits of a number, and writes zeros for the rest.
_DIGITS_KEPT = 15
# Intact ids end in so many zeros between them once in a thousand files.
_TELLING_ZEROS = 3


def is_rounded(value: Any) -> bool:
    """Say whether an id has been through a float, which gives different ids one value."""
    return bool(_ROUNDED.fullmatch(as_text(value)) or _ROUNDED.fullmatch(user_id_in(value)))


def lost_digits(user_id: str) -> str:
    """The digits of an id that a spreadsheet cannot hold. Empty if it is short enough, or no number."""
    return user_id[_DIGITS_KEPT:] if re.fullmatch(r"[1-9]\d*", user_id) else ""


def are_zeroed(user_ids: Iterable[str]) -> bool:
    """Say whether a spreadsheet has cut a column's long ids. Any one id may end in a zero, but not all of them."""
    digits = "".join(map(lost_digits, set(user_ids)))
    return len(digits) >= _TELLING_ZEROS and not digits.strip("0")


def user_id_in(value: Any) -> str:
    """Empty if the value names nobody."""
    if isinstance(value, dict):
        value = first_of(value, "id", "uuid", "user_id")
    if isinstance(value, bool | list):
        return ""
    text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
    return "" if _MISSING.fullmatch(text) else text


def user_of(fields: dict[str, Any]) -> Any:
    """The user that an object of JSON names, as it is written."""
    given = first_of(fields, *USER_KEYS)
    if given is None:
        given = first_of(as_dict(fields.get("metadata")), *USER_KEYS)
    return first_of(given, "id", "uuid", "user_id") if isinstance(given, dict) else given


@dataclass
class _Conversation:
    only_user: str | None = None
    """None until someone speaks, and empty once it has had several users or an unnamed one."""
    unanswered: str | None = None
    """Who waits for a reply. Empty if several do, or someone unnamed."""


class Owners:
    """Tells whose each message of a transcript is. A person's own words are never given to a neighbouring row's user.

    A reply that names nobody belongs to its conversation's only user, or else to the one user who is waiting for it.
    """

    def __init__(self, *, fills_down: bool) -> None:
        self._fills_down = fills_down
        self._conversations: dict[str, _Conversation] = {}
        self.above = ""
        """The last user who was named."""

    def owner(self, conversation_id: str, named: str, role: Role | None, *, ends_reply: bool = True) -> str:
        named = named or (self.above if self._fills_down else "")
        self.above = named or self.above
        conversation = self._conversation(conversation_id)
        is_reply = role not in ("user", None)
        if named or not is_reply:
            conversation.only_user = named if conversation.only_user in (None, named) else ""
        if not is_reply:
            conversation.unanswered = named if conversation.unanswered in (None, named) else ""
            return named
        # A system prompt opens the next exchange, and answers nobody.
        waiting = conversation.unanswered if role != "system" else None
        if role == "assistant" and ends_reply and (not waiting or named in ("", waiting)):
            conversation.unanswered = None
        return named or (conversation.only_user if conversation_id else "") or waiting or ""

    def lose_track(self) -> None:
        """After a row that could not be read, which may have been anyone's."""
        self.above = ""
        self.forget_who_waits()

    def forget_who_waits(self) -> None:
        self._conversation("").unanswered = None

    def _conversation(self, conversation_id: str) -> _Conversation:
        conversation = self._conversations.pop(conversation_id, None) or _Conversation()
        self._conversations[conversation_id] = conversation
        if len(self._conversations) > CONVERSATIONS_REMEMBERED:
            del self._conversations[next(iter(self._conversations))]
        return conversation
