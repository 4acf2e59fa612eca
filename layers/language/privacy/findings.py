"""What a detector of sensitive data reports, and replacing it where it stands."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from layers.language.lexicon import table, words
from layers.language.text import storable

# --- Spans, and the expressions of data/privacy.toml

_NARROW = {ord(wide): ord(wide) - 0xFEE0 for wide in map(chr, range(0xFF01, 0xFF5F)) if wide not in "，；？（）"}
_NARROW |= dict.fromkeys(map(ord, "\u3000\u00a0\u2009\u202f"), ord(" "))
_NARROW |= dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013"), ord("-"))
_NARROW[ord("İ")] = ord("I")  # the one letter whose lower case is longer
_WIDE = re.compile(f"[{''.join(map(chr, _NARROW))}]+")


class SensitiveSpan(NamedTuple):
    """Where a sensitive value stands in a text, and its kind, such as "password" or "phone"."""

    start: int
    end: int
    kind: str


def narrowed(text: str) -> str:
    """Turn full-width letters and digits into ASCII, each in its place, so that positions hold for the original."""
    return text if text.isascii() else _WIDE.sub(lambda wide: wide[0].translate(_NARROW), text)


@cache
def expression(key: str, template: str = "{}") -> re.Pattern[str]:
    """Compile a list of privacy.toml, for lower-case text. A Chinese character is no letter, so it ends a word."""
    return re.compile(template.format(f"(?:{'|'.join(table('privacy')[key])})"), re.ASCII)


@cache
def choice(key: str) -> re.Pattern[str]:
    """Compile a table of such lists. A match's `lastgroup` names the list that matched."""
    lists = table("privacy")[key].items()
    return re.compile("|".join(f"(?P<{name}>{'|'.join(entries)})" for name, entries in lists), re.ASCII)


def matches_at(pattern: re.Pattern[str], lower: str, signs: str) -> list[re.Match[str]]:
    """Like `finditer`, for a pattern that begins with one of a list of strings. Finding those is far quicker."""
    places = []
    for sign in words("privacy", signs):
        if sign in lower:
            place = -1
            while (place := lower.find(sign, place + 1)) >= 0:
                places.append(place)
    matches: list[re.Match[str]] = []
    for place in sorted(places):
        if (not matches or place >= matches[-1].end()) and (found := pattern.match(lower, place)):
            matches.append(found)
    return matches


def replaced(text: str, findings: Iterable[SensitiveSpan], substitute: Callable[[str, str], str]) -> str:
    """Replace each finding with `substitute(kind, words)`. Those that overlap go as one, under the first's kind."""
    merged: list[SensitiveSpan] = []
    for finding in sorted(findings, key=lambda found: found.start):
        if merged and finding.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(finding.end, merged[-1].end))
        else:
            merged.append(finding)
    pieces: list[str] = []
    done = 0
    for start, end, kind in merged:
        pieces += text[done:start], substitute(kind, text[start:end])
        done = end
    return "".join([*pieces, text[done:]])


def after(skipped: int, findings: Iterable[SensitiveSpan]) -> list[SensitiveSpan]:
    """Return the findings that lie past the first `skipped` characters, with their places in that rest."""
    return [
        SensitiveSpan(max(0, start - skipped), end - skipped, kind) for start, end, kind in findings if end > skipped
    ]


# --- Changing values inside JSON text

_OPENING = re.compile(r"\s*[{\[]")
_PIECE = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|-?\d[\d.eE+-]*+|[{}\[\]]')


def is_json(text: str) -> bool:
    """Whether a text is a JSON object or list."""
    if not _OPENING.match(text):
        return False
    try:
        json.loads(text, parse_int=str, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def rewritten(text: str, change: Callable[[str, str], str]) -> str:
    """Change the values of JSON text where they stand, so that its layout, numbers and repeated keys survive.

    `change` gets each key, string and number with the key it stands under. A changed number becomes a string.
    """
    keys = [""]

    def rewrite(piece: re.Match[str]) -> str:
        if piece[0] in ("{", "["):
            keys.append(keys[-1])
            return piece[0]
        if piece[0] in ("}", "]"):
            keys.pop()
            return piece[0]
        old = piece[0]
        if piece[1]:
            old = json.loads(piece[1], strict=False) if "\\" in piece[1] else piece[1][1:-1]
        new = change("" if piece[2] else keys[-1], old)
        if piece[2]:
            keys[-1] = old[-60:]
        return piece[0] if new == old else json.dumps(storable(new), ensure_ascii=False) + (piece[2] or "")

    return _PIECE.sub(rewrite, text)
