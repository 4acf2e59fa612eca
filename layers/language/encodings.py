"""Signs of the encoding in which an editor or a spreadsheet saved a file."""

import codecs
import re

COMMON_SHARE = 0.9
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]


def declared_encoding(data: bytes) -> str | None:
    """In a file that begins in ASCII, UTF-16 shows by its zeros even without a mark."""
    if encoding := next((name for mark, name in _MARKS if data.startswith(mark)), None):
        return encoding
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data[:2].find(0))


def reads_as_chinese(text: str) -> bool:
    """Much Western and Big5 text is valid GBK too, but then comes out as rare or lone characters."""
    wide = re.sub(r"[\0-\x7f]+", "", text)
    common = len(wide.encode("gb2312", errors="ignore")) // 2
    return common >= COMMON_SHARE * len(wide) and bool(re.search("[一-鿿]{2}", text))


def may_be_western(data: bytes) -> bool:
    """Read as Windows-1252, other scripts would come out as runs of accented letters."""
    return not re.search(rb"[\x80-\xff]{4}|(?:[\x80-\xff].){4}", data)
