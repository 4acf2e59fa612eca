"""Text that Postgres and the tokenizer can take."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """With NUL and lone surrogates (half an emoji, from a cut-off stream) replaced by U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", text)


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)
