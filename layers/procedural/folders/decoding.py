"""A file's text, however its editor saved it."""

import re

from django.utils.translation import gettext

from layers.language.encodings import declared_encoding, reads_as_chinese
from layers.procedural.folders.faults import Unreadable


def text_of(data: bytes) -> str:
    if encoding := declared_encoding(data):
        text = _decoded(data, encoding)
    elif (text := _decoded(data, "utf-8")) is None:
        text = _chinese(data)
    if text is None or "\0" in text:
        raise Unreadable(gettext("This is not text in UTF-8, UTF-16 or GBK. Save it as plain text in UTF-8."))
    # DOS tools end a file with Ctrl-Z.
    return with_unix_lines(text.lstrip("\ufeff").removesuffix("\x1a"))


def with_unix_lines(text: str) -> str:
    return re.sub(r"\r(?:\r?\n)?", "\n", text)


def _chinese(data: bytes) -> str | None:
    text = _decoded(data, "gb18030") or ""
    return text if reads_as_chinese(text) else None


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None
