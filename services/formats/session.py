"""What the readers share while one file is read: its zone, its messages' content, and what was left out."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any

from layers.language.text import as_failure, mended_json
from layers.language.text_files import UnreadableFile, gettext
from layers.language.timestamps import UnclearDate, is_day_first, written_moment
from services.formats.records import (
    MOST_PLACES,
    ImportAnswers,
    ImportedMemory,
    ImportedMessage,
    Owners,
    Questions,
    Reason,
    Role,
    SkippedRecords,
    Talk,
    as_dict,
    as_label,
    as_text,
    digest,
    first_of,
    is_rounded,
    lost_digits,
    user_id_in,
)
from services.formats.speakers import Speaker

MESSAGES_IN_A_TALK = 500
LONGEST_TEXT = 500_000
MOST_TOOL_CALLS = 128
LONGEST_USER_ID = 255
DEEPEST_METADATA = 32
NO_TIME = {"", "0", "0.0", "-", "null", "none", "nan", "nat", "n/a"}


class ReadingSession:
    """The state of one pass over a file: what was left out, what is unclear, and what has been seen."""

    def __init__(self, zone: tzinfo, answers: ImportAnswers) -> None:
        self.zone, self.answers, self.questions = zone, answers, Questions()
        self.where = self.file = ""
        """The item in hand, and before it the file's number if an archive has several."""
        self.unnamed_at: list[str] = []
        """The first few places that name no user."""
        self.skipped_users = set[str]()
        """Those who have a message that was left out for its speaker or their id. The file is theirs too."""
        self.day_first: bool | None = None
        self.has_zeroed_ids = False
        """Whether a spreadsheet has cut the long user ids of the file in hand."""
        self._skipped = Counter[Reason]()
        # A temporary database spills to disk, where a set would grow with the file. It holds only digests.
        self._seen = sqlite3.connect("", check_same_thread=False)
        self._seen.execute("CREATE TABLE seen (key TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def close(self) -> None:
        self._seen.close()

    def skip(self, reason: Reason, count: int = 1) -> None:
        self._skipped[reason] += count

    def skipped(self) -> list[SkippedRecords]:
        """Return what has been skipped since this was last asked."""
        counts, self._skipped = self._skipped, Counter()
        return [SkippedRecords(self.where, reason, count) for reason, count in counts.items() if count]

    def times_seen(self, *parts: object) -> int:
        """Count one more sight of these values, and return how many there have been."""
        key = (digest(*parts),)
        self._seen.execute("INSERT INTO seen VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET times = times + 1", key)
        return int(self._seen.execute("SELECT times FROM seen WHERE key = ?", key).fetchone()[0])

    def moment(self, value: Any) -> datetime | None:
        """Read a time. None if it is missing or bad; a date that could be read two ways stops the import."""
        if (written := as_text(value)).casefold() in NO_TIME:
            return None
        day_first = is_day_first([written]) if self.day_first is None else self.day_first
        try:
            return written_moment(written, self.zone, day_first=day_first)
        except UnclearDate:
            fault = gettext(
                "%(place)s: a date could have its day or its month first. Import the file again and say which: in the "
                "form, or by giving `dates` (--dates for the command) as day-first or month-first."
            )
            raise UnreadableFile(fault % {"place": self.where.capitalize()}) from None
        except ValueError:
            self.skip("bad_time")
            return None

    def role_of(self, speaker: Speaker, user_id: str) -> Role | None:
        """Return a speaker's role, or None to leave the message out. An unknown speaker is asked about."""
        role = self.answers.role_for(as_label(speaker.label), speaker.role)
        if role is None:
            self.questions.ask_about(as_label(speaker.label), self.file + self.where, user_id)
        if role is None or role == "skip":
            self.skip("not_wanted" if role else "unknown_role")
            self.skipped_users |= {user_id} - {""}
            return None
        return role

    def owners(self) -> Owners:
        return Owners(fills_down=self.answers.blank_users == "above")

    def note_unnamed(self, *, below_a_user: bool = False) -> None:
        """Note that the item in hand names no user."""
        if len(self.unnamed_at) < MOST_PLACES and self.file + self.where not in self.unnamed_at:
            self.unnamed_at.append(self.file + self.where)
        if below_a_user and not self.answers.blank_users:
            self.questions.blank_users += 1

    def keeps(self, message: ImportedMessage) -> bool:
        """Say whether a message is imported. One that is empty or too large is counted as skipped."""
        size = len(message.text) + sum(len(part) for call in message.tool_calls for part in call["function"].values())
        if not size:
            self.skip("empty")
        elif size > LONGEST_TEXT or len(message.tool_calls) > MOST_TOOL_CALLS:
            self.skip("too_large")
        else:
            return True
        return False

    def talks(
        self, talk_id: Any, messages: Iterable[ImportedMessage], *, user_id: Any = "", title: Any = ""
    ) -> Iterator[Talk]:
        """Give a conversation's records, without the messages that cannot be imported."""
        kept = tuple(filter(self.keeps, messages))
        if (user := self.user(user_id, len(kept))) is not None:
            if kept and not user:
                self.note_unnamed()
            yield from talks_of(talk_id, kept, user, title)

    def notes(
        self, product: str, text: Any, *, user_id: Any = "", agent_id: Any = "", at: Any = None, **metadata: Any
    ) -> Iterator[ImportedMemory]:
        """Give this text as a note, if it can be one. Its id follows its text, so an edited one arrives anew."""
        if not (said := as_text(text)) or len(said) > LONGEST_TEXT:
            self.skip("too_large" if said else "empty")
        elif (user := self.user(user_id, 1)) is not None:
            agent, given = as_label(agent_id), metadata.pop("metadata", {}) | metadata
            kept = {key: value for key, value in given.items() if value not in (None, "", [], {})}
            known_as = note_id(product, said, user, agent, as_label(metadata.get("source_id")))
            if not user and not agent:
                self.note_unnamed()
            yield ImportedMemory(known_as, said, user, agent, self.moment(at), mended_json(kept, DEEPEST_METADATA))

    def user(self, value: Any, records: int) -> str | None:
        """Return a user's id, empty for nobody. None if it cannot be used, and its `records` are skipped."""
        user = user_id_in(value)
        if is_rounded(value) or (self.has_zeroed_ids and set(lost_digits(user)) == {"0"}):
            self.skip("rounded_id", records)
            self.skipped_users.add(user)
        elif len(user) > LONGEST_USER_ID:  # a shortened id would name someone whom nobody could ask for, or erase
            self.skip("too_large", records)
        else:
            return user
        return None


def note_id(product: str, text: str, user_id: str = "", agent_id: str = "", source_id: str = "") -> str:
    return f"{product}-{digest(user_id, agent_id, source_id, text)}"


def talks_of(talk_id: Any, messages: Sequence[ImportedMessage], user_id: str, title: Any) -> Iterator[Talk]:
    """Cut a conversation into records of a bounded length."""
    for start in range(0, len(messages), MESSAGES_IN_A_TALK):
        piece = tuple(messages[start : start + MESSAGES_IN_A_TALK])
        yield Talk(as_label(talk_id), user_id, as_text(title)[:LONGEST_USER_ID], piece)


# --- A message's content

HIDDEN_PARTS = {"thinking", "redacted_thinking", "reasoning", "token_budget", "flag"}


def tool_call(fields: dict[str, Any], fallback_id: str) -> dict[str, Any]:
    """Return a tool call in OpenAI's shape."""
    function = as_dict(fields.get("function")) or fields
    arguments = as_text(first_of(function, "arguments", "input", "args", "parameters")) or "{}"
    return {
        "id": as_label(first_of(fields, "call_id", "id")) or fallback_id,
        "type": "function",
        "function": {"name": as_label(function.get("name")) or "unnamed", "arguments": arguments},
    }


def text_in(content: Any, reading: ReadingSession) -> str:
    """Return the text of a message's content, which may be a list of parts."""
    if not isinstance(content, list):
        return as_text(content)
    return "\n".join(filter(None, (_part_text(part, reading) for part in content)))


def messages_in(content: Any, blank: ImportedMessage, reading: ReadingSession) -> list[ImportedMessage]:
    """Read a message's content: plain text, or OpenAI's or Anthropic's list of parts.

    `blank` has all but the text. A tool's result among the parts is a message of its own, and splits this one.
    """
    if not isinstance(content, list):
        return [replace(blank, text=as_text(content))]
    messages, call_id = [blank], ""
    for place, part in enumerate(content):
        fields, last = as_dict(part), messages[-1]
        if fields.get("type") == "tool_use":
            call = tool_call(fields, f"{blank.id}#{place}")
            messages[-1], call_id = replace(last, tool_calls=(*last.tool_calls, call)), call["id"]
        elif fields.get("type") == "tool_result":
            result, name = text_in(fields.get("content"), reading), as_label(fields.get("name"))
            result = as_failure(result) if fields.get("is_error") is True else result
            answers = as_label(fields.get("tool_use_id")) or call_id
            messages.append(
                ImportedMessage(f"{blank.id}#{place}", "tool", result, name, blank.at, tool_call_id=answers)
            )
            messages.append(replace(blank, id=f"{blank.id}#{place}+", tool_calls=()))
        elif text := _part_text(part, reading):
            messages[-1] = replace(last, text=f"{last.text}\n{text}" if last.text else text)
    return [message for message in messages if message.text or message.tool_calls] or [blank]


def _part_text(part: Any, reading: ReadingSession) -> str:
    if not isinstance(part, dict):
        return as_text(part)
    if as_text(part.get("type")) in HIDDEN_PARTS:
        reading.skip("hidden")
        return ""
    if part.keys().isdisjoint(("text", "refusal")):
        reading.skip("attachment")
    text = first_of(part, "text", "refusal")
    return as_text(text.get("value") if isinstance(text, dict) else text)


# --- mem0's four ids, on which its API and its exports must agree

IDS = ("user_id", "run_id", "agent_id", "app_id")
IN_METADATA = {"run_id": "mem0_run_id", "app_id": "mem0_app_id"}
# What is added for no user is kept under a user who stands in, since the workspace's own memories reach every user.
STAND_IN = "mem0:"


def owner_of(ids: Mapping[str, str]) -> str:
    """Return the user among mem0's ids, or a stand-in named after the narrowest of the others."""
    if "user_id" in ids:
        return ids["user_id"]
    named = (f"{name.removesuffix('_id')}:{ids[name]}" for name in IDS if name in ids)
    return f"{STAND_IN}{next(named, 'anyone')}"[:LONGEST_USER_ID]
