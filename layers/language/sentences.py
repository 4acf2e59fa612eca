"""Where sentences begin and end, in English and Chinese."""

import re
from typing import NamedTuple

from layers.language import lexicon
from layers.language.recent import recent

_CLOSERS = "\"'”’)）」』】"
_BOUNDARY = re.compile(rf"(?<![.!?…])[.!?…]+[{_CLOSERS}]*(?=\s|[\u4e00-\u9fff])|[。！？；]+[{_CLOSERS}]*|\n")
_RUNS_ON = re.compile(r"\. [a-z0-9]")
# A line that was wrapped in the middle of a sentence. Those who write one thought to a line end none with a stop.
_WRAP = re.compile(r"(?<=[A-Za-z,])\r?\n(?!(?:i|my|we|our)\b)(?=[a-z](?:[^\n]|\n(?=[a-z])){0,400}?[.!?](?:\s|\Z))")
_LAST_WORD = re.compile(r"[\w.]+$")


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


@recent
def sentence_spans(text: str) -> tuple[Span, ...]:
    """The sentences and lines of a text, without the space around them."""
    spans, start = [], 0
    for boundary in _BOUNDARY.finditer(text):
        if boundary[0] == "." and _is_abbreviated(text, start, boundary.start()):
            continue
        spans.append(trimmed(text, start, boundary.end()))
        start = boundary.end()
    spans.append(trimmed(text, start, len(text)))
    return tuple(span for span in spans if span.start < span.end)


def sentences(text: str) -> list[str]:
    return [span.of(text) for span in sentence_spans(text)]


def unwrapped(text: str) -> str:
    return _WRAP.sub(" ", text) if "\n" in text else text


def trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return Span(start, start + len(piece.strip()))


def _is_abbreviated(text: str, start: int, stop: int) -> bool:
    """Whether the full stop at `stop` ends an abbreviation, an initial or the number of a list item."""
    before = text[max(start, stop - 12) : stop]
    if not (last := _LAST_WORD.search(before)):
        return False
    word = last[0]
    is_initial = len(word) == 1 and word.isascii() and word.isupper() and word != "I"
    is_list_number = word.isdigit() and len(word) <= 2 and before.strip() == word
    runs_on = bool(_RUNS_ON.match(text, stop)) and word.lower() in lexicon.words("sentences", "may_end_a_sentence")
    return is_initial or is_list_number or runs_on or word.lower() in lexicon.words("sentences", "abbreviations")
