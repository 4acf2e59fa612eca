"""A value as the text of its memory, which people, prompts and the embedder read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.utils.text import Truncator

from layers.language.sentences import Span
from layers.language.text import storable
from layers.store.paths import values_at

LONGEST_PART = 2000
MOST_PARTS = 100
# These say nothing of what they hold, and would make every item's vector alike.
BARE_KEYS = {"content", "data", "memory", "text", "value"}


@dataclass(frozen=True)
class Wording:
    text: str
    parts: list[Span]
    """What the paths lead to. With none, the text is only for people to read."""


def wording_of(value: dict[str, Any], paths: Sequence[str]) -> Wording:
    found = (_prose(one) for path in paths for one in values_at(value, path))
    texts = list(islice(filter(None, found), MOST_PARTS))
    parts, start = [], 0
    for text in texts:
        parts.append(Span(start, start + len(text)))
        start += len(text) + 1
    return Wording("\n".join(texts) or _prose(value) or "{}", parts)


def _prose(value: Any) -> str:
    return Truncator(storable("\n".join(_lines(value, ()))).strip()).chars(LONGEST_PART, truncate="…")


def _lines(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lines(inner, keys if key in BARE_KEYS else (*keys, key[:80].replace("_", " ")))
    elif isinstance(value, list) and any(isinstance(inner, dict | list) for inner in value):
        for inner in value:
            yield from _lines(inner, keys)
    elif value not in (None, "", []):
        said = ", ".join(map(_scalar, value)) if isinstance(value, list) else _scalar(value)
        yield f"{' '.join(keys[-3:])}: {said}" if keys else said


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
