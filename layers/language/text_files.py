"""Turning a file's bytes into text. Every reader of the files that people bring does it through `decode`."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

import chardet

UTF8 = "utf-8"
PIECE = 64 * 1024
# What a guess chooses from, and the console offers. Each rarer one that is added makes the guess worse on short files.
ENCODINGS = {
    UTF8: "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16 LE",
    "utf-16-be": "UTF-16 BE",
    "utf-32": "UTF-32",
    "cp1252": "Windows-1252",
    "cp1250": "Windows-1250",
    "cp1251": "Windows-1251",
    "mac-roman": "Mac Roman",
    "gb18030": "GB18030",
    "big5hkscs": "Big5",
    "cp932": "Shift JIS",
    "cp949": "EUC-KR",
}
# Plain ASCII fits every encoding, and much of it would drown the few letters that tell. A run's ends are kept.
_LONG_ASCII = re.compile(rb"([\x01-\x7f]{20})[\x01-\x7f]+([\x01-\x7f]{20})")
# Python takes these for encodings too.
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}


class UnreadableFile(Exception):
    """A file cannot be read. The message names the cause, and never quotes the file."""


def decode(pieces: Iterator[bytes], encoding: str = "") -> Iterator[tuple[str, str]]:
    """Give each piece of a file as text, with the encoding that it was read in. Raise `UnreadableFile` if it misfits.

    Without an `encoding`, one is guessed from the first pieces that are not ASCII, however late they come. A guess
    can be wrong, so tell the person what it was.
    """
    line = 1
    if not encoding:
        for piece in pieces:
            if not piece.isascii():
                break
            line += piece.count(b"\n")
            yield piece.decode(), UTF8
        else:
            return
        ahead = b"".join([piece, *islice(pieces, 3)])
        sample = _LONG_ASCII.sub(rb"\1\2", ahead)
        # charset-normalizer misreads most short files in GB18030 or Windows-1252. No guess means "this is binary".
        guess = chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False, no_match_encoding=None)
        encoding, pieces = guess["encoding"] or UTF8, chain([ahead], pieces)
    encoding = encoding_named(encoding)
    try:
        for number, text in enumerate(codecs.iterdecode(pieces, encoding)):
            line += text.count("\n")
            yield text if number else text.lstrip("\ufeff"), encoding
    except UnicodeError as error:
        line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        fault = gettext("Line %(line)d is not text in %(encoding)s. Choose the file's encoding, or save it as UTF-8.")
        raise UnreadableFile(fault % {"line": line, "encoding": label_of(encoding)}) from None


def text_of(data: bytes, encoding: str = "") -> tuple[str, str]:
    """Decode a file that is held whole. Return its text, with Unix line ends, and the encoding that it was read in."""
    decoded = list(decode(iter(partial(io.BytesIO(data).read, PIECE), b""), encoding))
    text = "".join(piece for piece, _ in decoded)
    if "\0" in text:
        raise UnreadableFile(gettext("This is not text. Choose the file's encoding, or save it as UTF-8."))
    # DOS tools end a file with Ctrl-Z.
    return re.sub(r"\r(?:\r?\n)?", "\n", text).removesuffix("\x1a"), decoded[-1][1] if decoded else UTF8


def encoding_named(name: str) -> str:
    """Return Python's own name for an encoding, as `cp1250` for "Windows-1250". Raise `UnreadableFile` if unknown."""
    fault = gettext("This encoding is unknown. Name one such as utf-8, windows-1252, gb18030 or shift_jis.")
    try:
        "".encode(name)  # refuses the codecs that are not for text, such as hex
    except (LookupError, ValueError):
        raise UnreadableFile(fault) from None
    encoding = codecs.lookup(name).name
    if encoding in _NOT_FOR_FILES:
        raise UnreadableFile(fault)
    return encoding


def label_of(encoding: str) -> str:
    """Return the name by which people know an encoding."""
    return ENCODINGS.get(encoding, encoding)


def encoding_notes(encoding: str) -> list[str]:
    """Tell whoever gave a file which encoding it was read in, unless that was UTF-8."""
    words = gettext("The file was read as %(encoding)s. If its letters look wrong, choose another encoding.")
    return [] if encoding == UTF8 else [words % {"encoding": label_of(encoding)}]


# --- Translation. The readers do without Django, so their messages are in English until they are lent a translator.

_translate: Callable[[str], str] = str


def gettext(message: str) -> str:
    return _translate(message)


def translate_with(translate: Callable[[str], str]) -> None:
    global _translate
    _translate = translate
