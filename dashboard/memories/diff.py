"""The difference between two texts, word by word. Chinese has no spaces, so each of its characters is a word."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from django.utils.html import format_html, format_html_join

_MARKUP = {"kept": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
_LETTERS = rf"[^\W{_UNSPACED}]+"
_WORD = re.compile(rf"{_LETTERS}(?:['’.:]{_LETTERS})*|\s+|.")


class Piece(NamedTuple):
    change: Literal["kept", "removed", "added"]
    text: str


def marked_diff(before: str, after: str) -> str:
    pieces = word_diff(before, after)
    return format_html_join("", "{}", ([format_html(_MARKUP[change], text)] for change, text in pieces))


def word_diff(before: str, after: str) -> list[Piece]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    pieces: list[Piece] = []
    old_at = new_at = 0
    for old_start, new_start, size in SequenceMatcher(None, old, new).get_matching_blocks():
        kept = "".join(old[old_start : old_start + size])
        # A space that two rewritten phrases happen to share would only chop them up.
        if kept.isspace():
            continue
        removed, added = "".join(old[old_at:old_start]), "".join(new[new_at:new_start])
        pieces += [Piece("removed", removed), Piece("added", added), Piece("kept", kept)]
        old_at, new_at = old_start + size, new_start + size
    return [piece for piece in pieces if piece.text]
