"""Changing the values in JSON text where they stand, so that its layout, numbers and repeated keys survive."""

import json
import re
from collections.abc import Callable

from layers.language.text import storable

_OPENING = re.compile(r"\s*[{\[]")
_PIECE = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|-?\d[\d.eE+-]*+|[{}\[\]]')


def is_json(text: str) -> bool:
    """An object or a list."""
    if not _OPENING.match(text):
        return False
    try:
        json.loads(text, parse_int=str, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def rewritten(text: str, change: Callable[[str, str], str]) -> str:
    """`change` gets each key, string and number with the key it stands under. A changed number becomes a string."""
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
