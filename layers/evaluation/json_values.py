"""JSON as tools write a list of things: one on each line, one after another, or in an array."""

import json
import re
from collections.abc import Iterator
from typing import Any

_GAP = re.compile(r"[\s,\ufeff]*")


def values_in(text: str) -> Iterator[tuple[int, Any]]:
    """Each with its line, or in an array with its place. Raises `json.JSONDecodeError`."""
    decoder, start, line, counted = json.JSONDecoder(), 0, 1, 0
    while (gap := _GAP.match(text, start)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, start = decoder.raw_decode(text, start)
        except json.JSONDecodeError:
            raise
        except (RecursionError, ValueError) as error:
            raise json.JSONDecodeError("Too deep a nesting, or too long a number", text, start) from error
        yield from enumerate(value, start=1) if isinstance(value, list) else [(line, value)]
