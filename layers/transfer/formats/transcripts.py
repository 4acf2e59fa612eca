"""Messages that come one to a row or line, gathered into their conversations."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from layers.transfer.formats.chats import TIME_KEYS, calls_a_tool, speaker_in, turns_of
from layers.transfer.formats.reading import TURNS_IN_A_TALK, Reading, talks_of
from layers.transfer.formats.records import Record, Turn
from layers.transfer.formats.shapes import CONVERSATION_KEYS, ROLE_KEYS, TEXT_KEYS
from layers.transfer.formats.speakers import Speaker
from layers.transfer.formats.user_ids import is_rounded, user_of
from layers.transfer.formats.values import as_label, as_text, digest, first_of

MOST_HELD = 2_000_000


class Transcript:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._owners = reading, reading.owners()
        self._held: dict[tuple[str, str], list[Turn]] = {}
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


def _in_order(turns: list[Turn]) -> list[Turn]:
    """Some tools list the newest first."""
    times = [turn.at for turn in turns if turn.at]
    if len(times) < len(turns):
        return turns
    return sorted(reversed(turns) if times[0] > times[-1] else turns, key=lambda turn: turn.at or times[0])
