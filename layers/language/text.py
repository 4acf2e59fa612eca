"""Text that Postgres and the tokenizer can take, and text that fits on a line."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """With NUL and lone surrogates (half an emoji, from a cut-off stream) replaced by U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", text)


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)


def one_line(text: str, characters: int) -> str:
    """With single spaces, and at most that long with its ellipsis."""
    flat = " ".join(text.split(maxsplit=characters))
    return flat if len(flat) <= characters else f"{flat[: characters - 1]}…"
