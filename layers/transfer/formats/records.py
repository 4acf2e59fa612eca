"""What every reader gives. Ids are the same each time a file, or a later and longer export, is read."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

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


class Unreadable(Exception):
    """The message names the cause, and never quotes the file."""


@dataclass(frozen=True)
class Turn:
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
    """A very long conversation comes as several of one id, in order."""

    id: str
    user_id: str
    title: str
    turns: tuple[Turn, ...]


@dataclass(frozen=True)
class Note:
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
class Skipped:
    where: str
    """Such as "line 7" or "item 3"; never users' text."""
    reason: Reason
    count: int = 1


Record = Talk | Note | Skipped
