"""What the readers share while one file is read: its zone, what was left out, and what has been seen."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from typing import Any

from layers.language.text import mended_json
from layers.language.written_times import UnclearDate, is_day_first, written_moment
from layers.transfer.formats.records import Note, Reason, Skipped, Talk, Turn, Unreadable
from layers.transfer.formats.translation import gettext
from layers.transfer.formats.values import as_label, as_text, digest

TURNS_IN_A_TALK = 500
LONGEST_TEXT = 500_000
MOST_TOOL_CALLS = 128
LONGEST_USER_ID = 255
DEEPEST_METADATA = 32
NO_TIME = {"", "0", "0.0", "-", "null", "none", "nan", "nat", "n/a"}


class Reading:
    def __init__(self, zone: tzinfo) -> None:
        self.zone = zone
        self.where = ""
        self.day_first: bool | None = None
        self._skipped = Counter[Reason]()
        # A temporary database spills to disk, where a set would grow with the file. It holds only digests.
        self._seen = sqlite3.connect("", check_same_thread=False)
        self._seen.execute("CREATE TABLE seen (key TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def close(self) -> None:
        self._seen.close()

    def skip(self, reason: Reason, count: int = 1) -> None:
        self._skipped[reason] += count

    def skipped(self) -> list[Skipped]:
        """Since it was last asked."""
        counts, self._skipped = self._skipped, Counter()
        return [Skipped(self.where, reason, count) for reason, count in counts.items() if count]

    def times_seen(self, *parts: object) -> int:
        """Counting this one."""
        key = (digest(*parts),)
        self._seen.execute("INSERT INTO seen VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET times = times + 1", key)
        return int(self._seen.execute("SELECT times FROM seen WHERE key = ?", key).fetchone()[0])

    def moment(self, value: Any) -> datetime | None:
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
            raise Unreadable(fault % {"place": self.where.capitalize()}) from None
        except ValueError:
            self.skip("bad_time")
            return None

    def keeps(self, turn: Turn) -> bool:
        size = len(turn.text) + sum(len(part) for call in turn.tool_calls for part in call["function"].values())
        if not size:
            self.skip("empty")
        elif size > LONGEST_TEXT or len(turn.tool_calls) > MOST_TOOL_CALLS:
            self.skip("too_large")
        else:
            return True
        return False

    def talks(self, talk_id: Any, turns: Iterable[Turn], *, user_id: Any = "", title: Any = "") -> Iterator[Talk]:
        kept = tuple(filter(self.keeps, turns))
        if (user := self._user(user_id, len(kept))) is not None:
            for start in range(0, len(kept), TURNS_IN_A_TALK):
                piece = kept[start : start + TURNS_IN_A_TALK]
                yield Talk(as_label(talk_id), user, as_text(title)[:LONGEST_USER_ID], piece)

    def notes(
        self, product: str, text: Any, *, user_id: Any = "", agent_id: Any = "", at: Any = None, **metadata: Any
    ) -> Iterator[Note]:
        """One or none. Its id follows its text, so a memory that was edited since the last export arrives anew."""
        if not (said := as_text(text)) or len(said) > LONGEST_TEXT:
            self.skip("too_large" if said else "empty")
        elif (user := self._user(user_id, 1)) is not None:
            agent, given = as_label(agent_id), metadata.pop("metadata", {}) | metadata
            kept = {key: value for key, value in given.items() if value not in (None, "", [], {})}
            note_id = f"{product}-{digest(user, agent, as_label(metadata.get('source_id')), said)}"
            yield Note(note_id, said, user, agent, self.moment(at), mended_json(kept, DEEPEST_METADATA))

    def _user(self, value: Any, records: int) -> str | None:
        """A shortened id would name someone whom nobody could ask for, or erase."""
        user = as_text(value) if isinstance(value, str) else as_label(value)
        if len(user) > LONGEST_USER_ID:
            self.skip("too_large", records)
            return None
        return user
