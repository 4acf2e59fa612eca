"""Sparing a reader of text the work that another has just asked of it."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

# Enough for the sentences of the turns that are being stored, and of those that are embedded ahead of them.
TEXTS = 1024
LONGEST_TEXT = 2000

Others = ParamSpec("Others")
Result = TypeVar("Result", bound=Hashable)


def recent(read: Callable[Concatenate[str, Others], Result]) -> Callable[Concatenate[str, Others], Result]:
    """Keep the results for the last short texts. They are shared, so they must be immutable."""
    kept = cast(Callable[..., Result], lru_cache(maxsize=TEXTS)(read))

    @wraps(read)
    def reader(text: str, /, *others: Others.args, **named: Others.kwargs) -> Result:
        return (kept if len(text) <= LONGEST_TEXT else read)(text, *others, **named)

    return reader
