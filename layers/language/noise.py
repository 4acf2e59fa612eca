"""Removing what a message carries that nobody said: our own recalled block, a gateway's markup and encoded data."""

import json
import re
from collections.abc import Iterator, Sequence

from layers.language.sentences import Span

# --- A gateway's or a harness's wrapping

_NOTES = r"system[-_]reminder|environment[-_](?:details|context)|ide_opened_file|scratchpad"
_CODE_OR_NOTE = re.compile(rf"```.*?```|`[^`\n]{{1,200}}`|<(?P<tag>{_NOTES})>", re.DOTALL | re.IGNORECASE)
_HEADING = re.compile(
    r"^[ \t]{0,8}(?P<heading>[^\n`{]{3,80})\r?\n\s{0,8}(?P<fence>```(?:json)?\s{0,8})?(?=[{\[])", re.MULTILINE
)
_REST_OF_LINE = re.compile(r"[ \t]{0,8}(?:[\r\n]|\Z)")
_FENCE_END = re.compile(r"\s{0,8}```")
# A gateway's own warning to the model, as in "Sender (untrusted metadata):".
_WARNING = re.compile(r"[(\[（]untrusted\b[^()\n]{0,60}[)\]）][:：]?\s*$", re.IGNORECASE)
_LABEL = re.compile(
    r"[#*\[ ]*(?:(?!(?:my|our|the|this|here|check|fix|parse)\b)[\w-]+ ){0,3}"
    r"\(?(?:metadata|info|context|envelope|\w{0,6}(?:元数据|信息))\)?[*\]:： ]*\s*",
    re.IGNORECASE,
)
# What a gateway notes of a message: its ids, its sender and its time.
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
    """Find the harness's notes and the gateway's envelopes, in order."""
    notes = list(_notes(text)) if "<" in text else []
    return sorted([*notes, *(_envelopes(text, notes) if "{" in text else [])])


def _notes(text: str) -> Iterator[Span]:
    """Find a harness's notes, such as <system-reminder>.

    One within code is being shown, and stays. One that is never closed was cut off, if its tag has a line to itself.
    """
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
        elif starts_line or ends_line or (closing - position > _LONGEST_JOINT and _REST_OF_LINE.match(text, end)):
            position = end
            yield Span(found.start(), end)


def _envelopes(text: str, notes: list[Span]) -> Iterator[Span]:
    """Find a gateway's envelopes: a heading over JSON.

    Without a gateway's warning it must open the message, or it may be something pasted.
    """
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
        opens_the_message = not text[said_nothing_until : found.start()].strip()
        if end and (is_warned or (opens_the_message and _is_routing(fields) and text[end:].strip())):
            position = end
            said_nothing_until = end if opens_the_message else said_nothing_until
            yield Span(found.start(), end)


def _json_at(text: str, start: int, *, fenced: bool) -> tuple[object, int]:
    """Parse the JSON at `start`. Return it and where it ends with its fence, which is 0 if it is no JSON."""
    try:
        value, length = _JSON.raw_decode(text[start : start + _LONGEST_ENVELOPE])
    except (ValueError, RecursionError):
        return None, 0
    if not fenced:
        return value, start + length
    fence = _FENCE_END.match(text, start + length)
    return value, fence.end() if fence else 0


def _is_routing(fields: object) -> bool:
    """Whether JSON has two of the three kinds of routing field, and no words of its own as a pasted payload has."""
    if not isinstance(fields, dict) or not fields.keys().isdisjoint(["text", "content", "body", "message", "error"]):
        return False
    return sum(any(map(pattern.search, fields)) for pattern in _ROUTING) >= 2


# --- Stripping recalled blocks, wrapping and encoded data

_OPENING = re.compile(r"<long_term_memory(?P<attributes>\s[^<>]{0,500})?(?:>|\Z)", re.IGNORECASE)
_CLOSING = re.compile(r"</long_term_memory\s{0,8}>", re.IGNORECASE)
# A line break may arrive escaped, when the block was echoed inside JSON.
_BLOCK_BODY = re.compile(r"[ \t]{0,8}(?:[\r\n<]|\\n)")

_BASE64 = r"(?:[A-Za-z0-9+/_-]|\\/)"
_BREAK = r"(?:\r?\n[ \t]{0,8}|(?:\\r)?\\n)"
_DATA_URI = re.compile(r"\bdata:(?:[\w.+-]{1,40}/[\w.+-]{1,80})?(?:;[\w=.+-]{1,60}){0,4},(?=[^\s,])", re.ASCII | re.I)
_PERCENT_ENCODED = re.compile(r"[^\s\"')\u0080-\U0010ffff]*")
_URL_OR_RUN = re.compile(rf"(?P<url>https?://[!#-&(-;=?-\[\]-~]++)|(?<![A-Za-z0-9+/_-]){_BASE64}{{40,}}+")
_LINE = re.compile(rf"{_BASE64}*+")
_NEXT_LINE = re.compile(rf"{_BREAK}({_BASE64}++)")
_PADDING = re.compile(r"={0,2}")
_LINE_END = re.compile(r"=|[\r\n\"']|\\[rn\"]|\Z")
_HEX = re.compile(r"(?:0x)?[0-9a-fA-F]+")
_WORD = re.compile(r"[a-z]{5,}")
_HEX_BYTES = re.compile(r"(?<![\w\\])(?:(?:0x|\\x)?[0-9a-f]{2}(?:[\s,:]{1,3}|(?=\\x)|\b)){32,}+", re.ASCII | re.I)
_HEX_ROWS = re.compile(r"(?:^[0-9a-f]{6,16}:?(?: {1,2}[0-9a-f]{2,8}\b){4,16}(?:  [^\n]{0,60})?$\n?){3,}+", re.M | re.I)
# As Python, JavaScript, Java and .NET print them. Python's has its line of code below it.
_FRAME = re.compile(
    r'^[ \t]*(?:File "[^"\n]+", line \d+[^\n]*(?:\n[ \t]+(?![ \t]*File ")[^\n]+){0,2}'
    r"|at [^\n]*(?:\.\w+:\d+(?::\d+)?\)?|:\d+:\d+\)|:line \d+|Native Method\)|Unknown Source\))[ \t]*$"
    r"|\.\.\. \d+ more$)",
    re.MULTILINE,
)
_LONGEST_FRAMES = 10_000

_SHORTEST_BLOB = 100
_LONGEST_HASH = 128  # SHA-512, in hex


def strip_noise(text: str) -> str:
    """Return what was said: the text without recalled blocks, wrapping, encoded data or the space around it."""
    return strip_blobs(strip_markup(text)).strip()


def strip_markup(text: str) -> str:
    """The text without our recalled block, or the wrapping that a gateway or a harness gave it."""
    text = strip_recalled(text)
    return _without(text, wrapping_in(text))


def strip_recalled(text: str) -> str:
    """The text without the memory blocks that an agent echoed back, which would otherwise be remembered twice."""
    blocks = []
    openings = list(_OPENING.finditer(text))
    for index, opening in enumerate(openings):
        limit = openings[index + 1].start() if index + 1 < len(openings) else len(text)
        closing = _CLOSING.search(text, opening.end(), limit)
        if closing and not _names_both_tags(text[opening.end() : closing.start()]):
            blocks.append((opening.start(), closing.end()))
        elif not closing and _opens_a_block(opening):
            blocks.append((opening.start(), limit))
    return _without(text, blocks)


def strip_blobs(text: str) -> str:
    """The text without data URIs, base64 and hex dumps."""
    for find in (_data_uris, _encoded_runs, _hex_dumps):
        text = _without(text, find(text))
    return text


def is_only_stack_frames(text: str) -> bool:
    """Whether it is the middle of a stack trace, which names no error."""
    return len(text) < _LONGEST_FRAMES and bool(_FRAME.match(text)) and not _FRAME.sub("", text).strip()


def _names_both_tags(between: str) -> bool:
    return between.strip(" `'\"").lower() in {"and", "or", "...", "…", "和", "与"}


def _opens_a_block(opening: re.Match[str]) -> bool:
    """Whether an unclosed tag starts a block that was cut off, rather than being talked about."""
    text, start = opening.string, opening.start()
    if _BLOCK_BODY.match(text, opening.end()):
        return (
            _starts_line(text, start) or bool(opening["attributes"]) or "<" in text[opening.end() : opening.end() + 300]
        )
    # The tag itself may be the last thing before the cut.
    is_last, starts_line = opening.end() == len(text), _starts_line(text, start)
    return (is_last or starts_line) if "=" in (opening["attributes"] or "") else (is_last and starts_line)


def _starts_line(text: str, position: int) -> bool:
    return text[max(0, position - 20) : position].rstrip(" \t")[-1:] in {"", "\n"}


def _data_uris(text: str) -> list[tuple[int, int]]:
    spans, position = [], 0
    while header := _DATA_URI.search(text, position):
        position = header.end()
        if header[0].lower().endswith(";base64,"):
            position = _end_of_base64(text, position)
        elif "/" in header[0]:
            position = _end_of(_PERCENT_ENCODED, text, position)
        else:
            continue
        spans.append((header.start(), position))
    return spans


def _encoded_runs(text: str) -> list[tuple[int, int]]:
    spans, position = [], 0
    while run := _URL_OR_RUN.search(text, position):
        position = run.end() if run["url"] else _end_of_base64(text, run.start())
        if not run["url"] and _is_encoded(text[run.start() : position]):
            spans.append((run.start(), position))
    return spans


def _hex_dumps(text: str) -> list[tuple[int, int]]:
    dumps = [dump for pattern in (_HEX_ROWS, _HEX_BYTES) for dump in pattern.finditer(text)]
    # Two-digit decimals look the same, and may be someone's scores.
    return sorted(dump.span() for dump in dumps if not re.fullmatch(r"[\d\s,:]+", dump[0]))


def _end_of_base64(text: str, start: int) -> int:
    """Find where base64 ends. Follow wrapped lines of the first one's width, and a shorter last that is no word."""
    end = _end_of(_LINE, text, start)
    width = end - start
    while width >= 40 and (line := _NEXT_LINE.match(text, end)) and _LINE_END.match(text, line.end()):
        is_padded = text.startswith("=", line.end())
        is_word = line[1].isalpha() and (line[1].islower() or line[1].istitle())
        if len(line[1]) < width and not is_padded and (is_word or len(line[1]) % 4):
            break
        end = line.end()
        if len(line[1]) < width:
            break
    return _end_of(_PADDING, text, end)


def _is_encoded(run: str) -> bool:
    """Whether a long run of characters is encoded data, and not a hash, a path or an identifier."""
    if len(run) < _SHORTEST_BLOB:
        return False
    lines = run.replace("\\n", " ").split()
    if all(_HEX.fullmatch(line) for line in lines):
        # A few lines of hex are more likely a list of hashes.
        return len(lines[0]) > _LONGEST_HASH or len(lines) > 8
    if len(run) > 1000 and len(lines) == 1:
        return True
    # Paths and long identifiers are mostly words; base64 rarely has five small letters in a row.
    in_words = sum(map(len, _WORD.findall(run)))
    return in_words < len(run) / 4 and run != run.lower() and (run != run.upper() or "AAAA" in run)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _without(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """Cut the spans out of a text, leaving a space for each."""
    if not spans:
        return text
    pieces, position = [], 0
    for start, end in spans:
        pieces.append(text[position:start])
        position = max(position, end)
    pieces.append(text[position:])
    return " ".join(kept for piece in pieces if (kept := piece.strip(" \t"))).strip()
