"""Text that Postgres and the tokenizer can take, and text that fits on a line."""

import json
import math
import re
from typing import Any

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL and lone surrogates (half an emoji, from a cut-off stream) with U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", text)


def mended_json(value: Any, deepest: int) -> Any:
    """Make a JSON value storable. Nesting past `deepest` becomes the text of its JSON, as do numbers past 64 bits."""
    if isinstance(value, dict | list) and not deepest:
        return storable(json.dumps(value, ensure_ascii=False))
    if isinstance(value, dict):
        return {storable(key): mended_json(inner, deepest - 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [mended_json(inner, deepest - 1) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, int) and abs(value) >= 2**63:
        return str(value)
    return storable(value) if isinstance(value, str) else value


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)


def one_line(text: str, characters: int) -> str:
    """Flatten a text to one line with single spaces, at most `characters` long with its ellipsis."""
    flat = " ".join(text.split(maxsplit=characters))
    return flat if len(flat) <= characters else f"{flat[: characters - 1]}…"


def as_failure(result: str) -> str:
    """Mark a tool's result so that whoever reads it can tell that the call failed."""
    if result.lstrip().lower().startswith("error:"):
        return result
    return f"Error: {result if result.strip() else 'the tool call failed.'}"
