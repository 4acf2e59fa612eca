"""What every reader gives: conversations, notes, what was skipped, and questions about whose words they are.

A record's ids are the same each time a file, or a later and longer export, is read.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, get_args

from layers.language.text import storable

# --- Values that may be missing, or of any type

LONGEST_LABEL = 200


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def first_of(fields: dict[str, Any], *keys: str) -> Any:
    """Return the value of the first of these keys that has one."""
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)


def as_text(value: Any) -> str:
    """Return any value as text that can be stored."""
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return storable(text).strip()


def as_label(value: Any) -> str:
    """Return a value as an id or a name. One that is too long is shortened so that it stays distinct."""
    text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 25]}~{digest(text)}"


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:24]


# --- Records

Role = Literal["user", "assistant", "system", "tool"]
Reason = Literal[
    "empty",  # no text and no tool call
    "other_branch",  # an edited or regenerated message that was not kept
    "hidden",  # the assistant's reasoning, or the product's own bookkeeping
    "attachment",  # an image, sound or file, which is not imported
    "unknown_role",
    "not_wanted",  # a person said to leave this speaker out
    "open_quote",  # a quotation mark is left open, so it is unclear where the row ends
    "rounded_id",  # the user's id has been through a float
    "malformed",  # not valid JSON, or not of the file's format
    "too_large",
    "cut_off",  # the file ends, or is broken, here: what follows is lost
    "bad_time",  # the message or note is kept, without its time
    "deleted",  # marked as deleted or expired by the product it came from
    "other_file",  # in an archive, but not conversations or memories
]


@dataclass(frozen=True)
class ImportedMessage:
    id: str
    """Unique within its conversation."""
    role: Role
    text: str
    name: str = ""
    at: datetime | None = None
    tool_calls: tuple[dict[str, Any], ...] = ()
    """In OpenAI's shape."""
    tool_call_id: str = ""
    own_words: bool = True


@dataclass(frozen=True)
class Talk:
    """One user's conversation. A very long one comes as several of one id, in order."""

    id: str
    user_id: str
    title: str
    turns: tuple[ImportedMessage, ...]
    """Its messages. The files of a waiting import hold them under this key."""


@dataclass(frozen=True)
class ImportedMemory:
    """A memory that another product had already made."""

    id: str
    text: str
    user_id: str = ""
    agent_id: str = ""
    at: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    stand_in: str = ""
    """Whose it becomes if it names no user, and none is chosen."""


@dataclass(frozen=True)
class SkippedRecords:
    """What was left out at one place in the file, and why."""

    where: str
    """Such as "line 7" or "item 3"; never users' text."""
    reason: Reason
    count: int = 1


Record = Talk | ImportedMemory | SkippedRecords


# --- What files call the four roles

NAMES: dict[Role, str] = {
    "user": "user enduser human humanmessage usermessage customer client visitor guest prompter prompt me you q "
    "用户 用戶 使用者 客户 客戶 顾客 顧客 访客 訪客 买家 買家 人类 人類 我 问 問",
    "assistant": "assistant gpt chatgpt claude bard bing gemini copilot llm model ai aimessage bot chatbot robot agent "
    "operator support customersupport customerservice response functioncall toolcall "
    "助手 助理 机器人 機器人 客服 坐席 座席 模型 智能体 智能體 答",
    "system": "system systemmessage developer 系统 系統 系统消息 系統訊息",
    "tool": "tool toolmessage function observation ipython functionresponse toolresponse toolresult 工具",
}
_ROLES = {name: role for role, names in NAMES.items() for name in names.split()}
# "AI Assistant", "Support Agent", "GPT-4o" or "人工客服". A "Travel Agent" may be the customer, and is not guessed at.
_ASSISTANT = re.compile(
    r"(?:ai|virtual|chat|support|service|live|human)(?:assistant|agent|bot|operator)|(?:chat)?gpt\d.*"
    r"|(?:ai|智能|人工|在线|在線|虚拟|虛擬|聊天|客服|小)(?:助手|助理|客服|坐席|机器人|機器人)"
)


def role_named(name: Any) -> Role | None:
    """Return the role that a file means by this name, or None if it is no role's."""
    plain = re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", as_text(name)[:100]).casefold().rstrip(":.。"))
    return _ROLES.get(plain) or ("assistant" if _ASSISTANT.fullmatch(plain) else None)


# --- Questions about a file, and a person's answers

RoleAnswer = Literal["user", "assistant", "system", "tool", "skip"]
BlankUsers = Literal["nobody", "above"]
ROLE_ANSWERS: tuple[RoleAnswer, ...] = get_args(RoleAnswer)
BLANK_USERS: tuple[BlankUsers, ...] = get_args(BlankUsers)
EVERYONE_ELSE = "*"
MOST_SPEAKERS = 20
MOST_PLACES = 5


@dataclass(frozen=True)
class ImportAnswers:
    """What a person has said of how to read a file. `earlier | later` merges two."""

    roles: dict[str, RoleAnswer] = field(default_factory=dict)
    """By the speaker's label, in any case."""
    blank_users: BlankUsers | None = None
    """Whose a row without a user is. Merged cells are saved with their value in the first row alone."""
    encoding: str = ""
    """If it is empty, the encoding is guessed."""

    def __bool__(self) -> bool:
        return bool(self.roles or self.blank_users or self.encoding)

    def __or__(self, later: "ImportAnswers") -> "ImportAnswers":
        roles = {label.strip().casefold(): role for label, role in (*self.roles.items(), *later.roles.items())}
        return ImportAnswers(roles, later.blank_users or self.blank_users, later.encoding or self.encoding)

    def role_for(self, label: str, shown: Role | None) -> RoleAnswer | None:
        """Return a speaker's role: the answer for them, or what the file shows, or the answer for the rest."""
        return self.roles.get(label.casefold()) or shown or self.roles.get(EVERYONE_ELSE)


@dataclass
class UnknownSpeaker:
    label: str
    place: str
    """Of their first message, as `user_id` is."""
    user_id: str
    count: int = 0


@dataclass
class Questions:
    """What a file leaves unclear. It quotes the file, and so is kept only where the file is."""

    speakers: dict[str, UnknownSpeaker] = field(default_factory=dict)
    blank_users: int = 0
    """How many rows have no user, below one that has."""

    def __bool__(self) -> bool:
        return bool(self.speakers or self.blank_users)

    def ask_about(self, label: str, place: str, user_id: str) -> None:
        """Count a message of an unknown speaker. Past `MOST_SPEAKERS`, the rest are asked about together."""
        if not label or (label.casefold() not in self.speakers and len(self.speakers) >= MOST_SPEAKERS):
            label = EVERYONE_ELSE
        self.speakers.setdefault(label.casefold(), UnknownSpeaker(label, place, user_id)).count += 1


# --- Users' ids, and whose a message is when it gives none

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
    """Return the digits of an id that a spreadsheet cannot hold. Empty if it is short enough, or no number."""
    return user_id[_DIGITS_KEPT:] if re.fullmatch(r"[1-9]\d*", user_id) else ""


def are_zeroed(user_ids: Iterable[str]) -> bool:
    """Say whether a spreadsheet has cut a column's long ids. Any one id may end in a zero, but not all of them."""
    digits = "".join(map(lost_digits, set(user_ids)))
    return len(digits) >= _TELLING_ZEROS and not digits.strip("0")


def user_id_in(value: Any) -> str:
    """Return the user id in a value, which is empty if it names nobody."""
    if isinstance(value, dict):
        value = first_of(value, "id", "uuid", "user_id")
    if isinstance(value, bool | list):
        return ""
    text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
    return "" if _MISSING.fullmatch(text) else text


def user_of(fields: dict[str, Any]) -> Any:
    """Return the user that an object of JSON names, as it is written."""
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
        """Return whose the next message is, or nothing if that is unclear. `named` is the user that it names."""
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
        """Forget who spoke last, after a row that could not be read and may have been anyone's."""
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
