"""Splitting a text into sentences and into parts that the embedder reads whole, and telling which ones ask."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from layers.language import lexicon
from layers.language.lexicon import cue, plain, recent

# --- Where sentences begin and end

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
    """Join the lines that were wrapped in the middle of a sentence."""
    return _WRAP.sub(" ", text) if "\n" in text else text


def trimmed(text: str, start: int, end: int) -> Span:
    """Return the span without the space at its ends."""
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


# --- Questions and requests


@recent
def is_question(sentence: str) -> bool:
    """Whether a sentence is a question, with or without its question mark."""
    folded = plain(sentence)
    if "?" in folded[-6:] and not any(char.isalnum() for char in folded.rpartition("?")[2]):
        return True
    if folded.endswith((".", "!")):
        return False
    return bool(cue("questions", "opening").at(folded)) or cue("questions", "anywhere").is_in(folded)


def is_request(sentence: str) -> bool:
    """Whether a sentence is a question put as an order: "Tell me about the trip"."""
    return cue("questions", "request").at(plain(sentence)) is not None


def only_asks(sentence: str) -> bool:
    """Whether a sentence asks for something and tells nothing on the way, as "Since I'm vegan, what's good?" does."""
    return (is_question(sentence) or is_request(sentence)) and not cue("questions", "aside").is_in(plain(sentence))


def only_orders(sentence: str) -> bool:
    """Whether a sentence sets a task and tells nothing on the way: "Write a poem about rain"."""
    folded = plain(sentence)
    return cue("questions", "task").at(folded) is not None and not cue("questions", "aside").is_in(folded)


# --- Parts that the embedder reads whole

Count = Callable[[str], int]

_BREAKS = [re.compile(r"[,;:]\s|[，、：]"), re.compile(r"\s")]
# Whatever its token count: a tokenizer takes any run of unknown characters as one.
_MOST_CHARACTERS_A_TOKEN = 10
_CODE = re.compile(r"^[ \t]{0,8}```[^`\n]{0,40}\n(?:(?![ \t]{0,8}```)[^\n]*+\n)*+[ \t]{0,8}```", re.MULTILINE)
# A longer block of code would fit in no prompt, and is cut like any text.
CODE_TOKENS = 1000


def split(text: str, count: Count, limit: int) -> list[Span]:
    """Split a text between sentences into parts of at most `limit` tokens. Only the space between them is lost.

    A fenced block of code is not cut, and so may be longer.
    """
    whole = trimmed(text, 0, len(text))
    if whole.start < whole.end and _fits(text, whole, count, limit):
        return [whole]
    parts: list[Span] = []
    used = 0
    for piece, size in _code_and_sentences(text, count, limit):
        joined = Span(parts[-1].start, piece.end) if parts else piece
        if parts and used + size <= limit and _fits(text, joined, count, limit):
            parts[-1], used = joined, used + size
        else:
            parts.append(piece)
            used = size
    return parts


def _code_and_sentences(text: str, count: Count, limit: int) -> Iterator[tuple[Span, int]]:
    blocks = (trimmed(text, *found.span()) for found in _CODE.finditer(text))
    start = 0
    for code in [*(block for block in blocks if _fits(text, block, count, CODE_TOKENS)), Span(len(text), len(text))]:
        for sentence in sentence_spans(text[start : code.start]):
            yield from _pieces(text, Span(start + sentence.start, start + sentence.end), count, limit)
        if code.start < code.end:
            yield code, count(code.of(text))
        start = code.end


def _fits(text: str, span: Span, count: Count, limit: int) -> bool:
    return span.end - span.start <= limit * _MOST_CHARACTERS_A_TOKEN and count(span.of(text)) <= limit


def _pieces(text: str, span: Span, count: Count, limit: int) -> Iterator[tuple[Span, int]]:
    """Halve a sentence until each piece fits, and yield the pieces with their sizes."""
    if span.start == span.end:
        return
    if span.end - span.start == 1 or _fits(text, span, count, limit):
        yield span, count(span.of(text))
        return
    cut = _break_near_middle(text, span)
    yield from _pieces(text, trimmed(text, span.start, cut), count, limit)
    yield from _pieces(text, trimmed(text, cut, span.end), count, limit)


def _break_near_middle(text: str, span: Span) -> int:
    middle = (span.start + span.end) // 2
    reach = min((span.end - span.start) // 4, 200)
    for mark in _BREAKS:
        if cuts := [found.end() for found in mark.finditer(text, middle - reach, middle + reach)]:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return middle
