"""Bytes as text, a piece at a time."""

import codecs
import io
from collections.abc import Iterator

import charset_normalizer

from layers.language.encodings import declared_encoding, may_be_western, reads_as_chinese
from layers.transfer.formats.records import Unreadable
from layers.transfer.formats.translation import gettext

LEGACY = ["gb18030", "big5", "cp932", "cp949", "cp1251", "cp1252"]


def decoded(pieces: Iterator[bytes]) -> Iterator[str]:
    """The encoding is chosen at the first byte that is not ASCII, however late. Damaged bytes become U+FFFD."""
    piece = next(pieces, b"")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    if not (encoding := declared_encoding(piece)):
        while piece and piece.isascii():
            yield newlines.decode(piece.decode())
            piece = next(pieces, b"")
        piece += next(pieces, b"")
        encoding = _guessed(piece)
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    yield newlines.decode(decoder.decode(piece).lstrip("\ufeff"))
    for piece in pieces:
        yield newlines.decode(decoder.decode(piece))
    yield newlines.decode(decoder.decode(b"", final=True), final=True)


def _guessed(sample: bytes) -> str:
    """A detector alone often misjudges a short file, so the likely encodings are tried first."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    if not (damaged := text.count("\ufffd") - sample.count("\ufffd".encode())):
        return "utf-8"
    if reads_as_chinese(sample.decode("gb18030", "replace").removesuffix("\ufffd")):
        return "gb18030"
    if 2 * damaged <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    if may_be_western(sample):
        return "cp1252"
    telling = b"\n".join(line for line in sample.splitlines()[:-1] if not line.isascii()) or sample
    if best := charset_normalizer.from_bytes(telling, cp_isolation=LEGACY).best():
        return best.encoding
    raise Unreadable(gettext("This is not text in a known encoding. Save it as JSON or CSV in UTF-8."))
