"""A file's text, however its editor saved it."""

import codecs
import re

from django.utils.translation import gettext

from layers.procedural.folders.faults import Unreadable

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
COMMON_SHARE = 0.9


def text_of(data: bytes) -> str:
    if encoding := _declared(data):
        text = _decoded(data, encoding)
    elif (text := _decoded(data, "utf-8")) is None:
        text = _chinese(data)
    if text is None or "\0" in text:
        raise Unreadable(gettext("This is not text in UTF-8, UTF-16 or GBK. Save it as plain text in UTF-8."))
    # DOS tools end a file with Ctrl-Z.
    return with_unix_lines(text.lstrip("\ufeff").removesuffix("\x1a"))


def with_unix_lines(text: str) -> str:
    return re.sub(r"\r(?:\r?\n)?", "\n", text)


def _declared(data: bytes) -> str | None:
    """A SKILL.md begins in ASCII, so UTF-16 shows by its zeros even without a mark."""
    if encoding := next((name for mark, name in _MARKS if data.startswith(mark)), None):
        return encoding
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data[:2].find(0))


def _chinese(data: bytes) -> str | None:
    """Much Western and Big5 text is valid GBK too, but then comes out as rare or lone characters."""
    text = _decoded(data, "gb18030") or ""
    wide = re.sub(r"[\0-\x7f]+", "", text)
    common = len(wide.encode("gb2312", errors="ignore")) // 2
    return text if common >= COMMON_SHARE * len(wide) and re.search("[一-鿿]{2}", text) else None


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None
