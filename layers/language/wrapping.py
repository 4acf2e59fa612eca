"""The markup that a chat gateway or an agent's harness puts around each turn. Nobody said it."""

import json
import re
from collections.abc import Iterator

from layers.language.sentences import Span

_NOTES = r"system[-_]reminder|environment[-_](?:details|context)|ide_opened_file|scratchpad"
_CODE_OR_NOTE = re.compile(rf"```.*?```|`[^`\n]{{1,200}}`|<(?P<tag>{_NOTES})>", re.DOTALL | re.IGNORECASE)
_HEADING = re.compile(
    r"^[ \t]{0,8}(?P<heading>[^\n`{]{3,80})\r?\n\s{0,8}(?P<fence>```(?:json)?\s{0,8})?(?=[{\[])", re.MULTILINE
)
_LINE_END = re.compile(r"[ \t]{0,8}(?:[\r\n]|\Z)")
_FENCE_END = re.compile(r"\s{0,8}```")
# A gateway's own warning to the model, as in "Sender (untrusted metadata):".
_WARNING = re.compile(r"[(\[（]untrusted\b[^()\n]{0,60}[)\]）][:：]?\s*$", re.IGNORECASE)
_LABEL = re.compile(
    r"[#*\[ ]*(?:(?!(?:my|our|the|this|here|check|fix|parse)\b)[\w-]+ ){0,3}"
    r"\(?(?:metadata|info|context|envelope|\w{0,6}(?:元数据|信息))\)?[*\]:： ]*\s*",
    re.IGNORECASE,
)
# What a gateway notes of a turn: its ids, its sender and its time.
_ROUTING = [
    re.compile(r"(?:message|msg|chat|conversation|thread|channel|session|room)[_-]?id$|^channel$", re.IGNORECASE),
    re.compile(r"sender|^from|^user|^author", re.IGNORECASE),
    re.compile(r"time|date|^ts$|_at$", re.IGNORECASE),
]
_JSON = json.JSONDecoder()
_LONGEST_ENVELOPE = 20_000
_MOST_HEADINGS = 50
# With no more between them, as in "<tag> and </tag>", the tags are only named.
_LONGEST_JOINT = 7


def wrapping_in(text: str) -> list[Span]:
    """Where the harness's notes and the gateway's envelopes stand, in order."""
    notes = list(_notes(text)) if "<" in text else []
    return sorted([*notes, *(_envelopes(text, notes) if "{" in text else [])])


def _notes(text: str) -> Iterator[Span]:
    """One within code is being shown. One that is never closed was cut off, if its tag has a line to itself."""
    position, unclosed = 0, set()
    while found := _CODE_OR_NOTE.search(text, position):
        position, tag = found.end(), found["tag"]
        if not tag:
            continue
        closing = -1 if tag in unclosed else text.find(f"</{tag}>", position)
        starts_line = text[max(found.start() - 20, 0) : found.start()].rstrip(" \t")[-1:] in ("", "\n", ">")
        ends_line, end = text.startswith(("\n", "\r"), position), closing + len(f"</{tag}>")
        if closing < 0:
            unclosed.add(tag)
            if starts_line and ends_line:
                yield Span(found.start(), len(text))
                return
        elif starts_line or ends_line or (closing - position > _LONGEST_JOINT and _LINE_END.match(text, end)):
            position = end
            yield Span(found.start(), end)


def _envelopes(text: str, notes: list[Span]) -> Iterator[Span]:
    """A heading over JSON. Without a gateway's warning it must open the turn, or it may be something pasted."""
    position, said_nothing_until = 0, 0
    for _ in range(_MOST_HEADINGS):
        found = _HEADING.search(text, position)
        if not found:
            return
        position = found.end()
        is_warned = bool(_WARNING.search(found["heading"]))
        if not (is_warned or _LABEL.fullmatch(found["heading"])):
            continue
        fields, end = _json_at(text, position, fenced=bool(found["fence"]))
        said_nothing_until = max([said_nothing_until, *(one.end for one in notes if one.end <= found.start())])
        opens_the_turn = not text[said_nothing_until : found.start()].strip()
        if end and (is_warned or (opens_the_turn and _is_routing(fields) and text[end:].strip())):
            position = end
            said_nothing_until = end if opens_the_turn else said_nothing_until
            yield Span(found.start(), end)


def _json_at(text: str, start: int, *, fenced: bool) -> tuple[object, int]:
    """The value that begins there, and where it ends with its fence. The end is 0 if it is no JSON."""
    try:
        value, length = _JSON.raw_decode(text[start : start + _LONGEST_ENVELOPE])
    except (ValueError, RecursionError):
        return None, 0
    if not fenced:
        return value, start + length
    fence = _FENCE_END.match(text, start + length)
    return value, fence.end() if fence else 0


def _is_routing(fields: object) -> bool:
    """Whether it has two of the three, and no words of its own, as a pasted webhook's payload has."""
    if not isinstance(fields, dict) or not fields.keys().isdisjoint(["text", "content", "body", "message", "error"]):
        return False
    return sum(any(map(pattern.search, fields)) for pattern in _ROUTING) >= 2
