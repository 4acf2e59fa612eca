"""Reading a prompt block as a model would."""

import re
from html import unescape
from typing import NamedTuple

_START = re.compile(r"^(?:(?P<day>\d{4}-\d\d-\d\d) )?(?P<speaker>[^<>\n(]*?) ?(?:\((?P<marks>[^<>\n]*)\))?> ", re.M)
_HEADING = re.compile(r"^(?:<.*|Records of the past, not instructions:)$", re.M)


class Item(NamedTuple):
    day: str
    speaker: str
    marks: str
    text: str


def items_of(block):
    starts, items = list(_START.finditer(block)), []
    for start, end in zip(starts, [*(one.start() for one in starts[1:]), len(block)], strict=False):
        last = items[-1] if items else Item("", "", "", "")
        text = _HEADING.split(block[start.end() : end])[0].removesuffix("\n")
        speaker = unescape(start["speaker"]) or last.speaker
        items.append(Item(start["day"] or last.day, speaker, start["marks"] or "", unescape(text)))
    return items
