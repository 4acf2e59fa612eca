"""Messages that come one to a row or line, gathered into their conversations."""

from collections.abc import Iterator
from typing import Any

from layers.transfer.formats.chats import TIME_KEYS, turns_of
from layers.transfer.formats.reading import TURNS_IN_A_TALK, Reading
from layers.transfer.formats.records import Record, Turn
from layers.transfer.formats.shapes import CONVERSATION_KEYS, ROLE_KEYS, TEXT_KEYS
from layers.transfer.formats.values import as_label, as_text, digest, first_of

MOST_HELD = 2_000_000
USERS_REMEMBERED = 10_000


class Transcript:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._held: dict[tuple[str, str], list[Turn]] = {}
        self._titles: dict[str, str] = {}
        self._turns = self._characters = 0
        self._users: dict[str, str] = {}
        self._untitled = ""

    def add(self, message: dict[str, Any]) -> Iterator[Record]:
        at = self._reading.moment(first_of(message, *TIME_KEYS))
        # To the minute and as written, since a spreadsheet drops the rest when it saves.
        minute = f"{at:%Y-%m-%d %H:%M}" if at else ""
        said = digest(minute, *(as_text(first_of(message, *keys)).casefold() for keys in (ROLE_KEYS, TEXT_KEYS)))
        self._untitled = self._untitled or said
        named = as_label(first_of(message, *CONVERSATION_KEYS))
        user = self._user_of(named, as_text(first_of(message, "user_id", "userId")))
        talk_id = named or f"transcript-{minute[:10] or self._untitled}"
        turn_id = self._turn_id(as_label(first_of(message, "id", "message_id")), said, user, talk_id)
        for turn in filter(self._reading.keeps, turns_of(message, turn_id, at, self._reading)):
            self._held.setdefault((user, talk_id), []).append(turn)
            self._turns += 1
            self._characters += len(turn.text) + len(str(turn.tool_calls))
            self._titles[talk_id] = self._titles.get(talk_id) or as_text(message.get("title"))
        if self._turns >= TURNS_IN_A_TALK or self._characters >= MOST_HELD:
            yield from self.flush()

    def flush(self) -> Iterator[Record]:
        for (user, talk_id), turns in self._held.items():
            yield from self._reading.talks(talk_id, _in_order(turns), user_id=user, title=self._titles[talk_id])
        self._held, self._titles, self._turns, self._characters = {}, {}, 0, 0

    def _user_of(self, talk_id: str, given: str) -> str:
        """The assistant's rows often leave the user out."""
        known = self._users.pop(talk_id, "")
        user = self._users[talk_id] = given or known
        if len(self._users) > USERS_REMEMBERED:
            del self._users[next(iter(self._users))]
        return user

    def _turn_id(self, given: str, said: str, *conversation: str) -> str:
        """A bare number is a place in one file. The same words said again are numbered."""
        base = said if not given or given.replace(".", "").isdigit() else given
        times = self._reading.times_seen("turn", base, *conversation)
        return base if times == 1 else f"{base}~{times}"


def _in_order(turns: list[Turn]) -> list[Turn]:
    """Some tools list the newest first."""
    times = [turn.at for turn in turns if turn.at]
    if len(times) < len(turns):
        return turns
    return sorted(reversed(turns) if times[0] > times[-1] else turns, key=lambda turn: turn.at or times[0])
