"""A place in a stream of JSON, of which only the item in hand is held.

Event parsers such as ijson stop for good at a broken line, a control character or NaN, and put no bound on one value.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from layers.transfer.formats.records import Unreadable
from layers.transfer.formats.translation import gettext

LONGEST_ITEM = 50_000_000
# A number, a word or an escape that is cut off fails this close to the end.
_NEAR_END = 12
_GAP = re.compile(r"[\s,\ufeff\0\x1a]*")
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _name: None)


class Broken(Exception):
    """The item in hand is not JSON."""


class Cursor:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._text, self._at, self._start = pieces, "", 0, 0
        self.line = 1
        """Where the item in hand begins."""
        self._indent = ""

    def begin_item(self) -> str:
        """Lets go of what came before, and gives the item's first character."""
        first = self.peek()
        if (newline := self._text.rfind("\n", self._start, self._at)) >= 0:
            self._indent = self._text[newline + 1 : self._at].strip(",\ufeff\0")
        self._release()
        return first

    def peek(self) -> str:
        """Past space and commas; empty at the end."""
        while (gap := _GAP.match(self._text, self._at)) and gap.end() == len(self._text) and self._more():
            pass
        self._at = gap.end() if gap else self._at
        return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        if found := self.peek() == mark:
            self._at += 1
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _NEAR_END
                if not (unfinished and self._more()):
                    raise Broken from None
            except (RecursionError, ValueError):
                raise Broken from None
            else:
                if not (isinstance(value, int | float) and end > len(self._text) - _NEAR_END and self._more()):
                    self._at = end
                    return value

    def first_in_array(self) -> Any:
        """Without moving. None if it is no array, or an empty one."""
        offset = self._at - self._start
        first = self.value() if self.take("[") and self.peek() != "]" else None
        self._at = self._start + offset
        return first

    def recover(self) -> bool:
        """Goes on to the next line that begins an item, at the broken one's depth. False if there is none."""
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
        """Doubles what is held, so that a long item is parsed only a few times."""
        if (held := len(self._text) - self._start) > LONGEST_ITEM:
            raise Unreadable(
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
