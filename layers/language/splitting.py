"""Cutting a long text into parts that the embedder reads whole."""

import re
from collections.abc import Callable, Iterator

from layers.language.sentences import Span, sentence_spans, trimmed

Count = Callable[[str], int]

_BREAKS = [re.compile(r"[,;:]\s|[，、：]"), re.compile(r"\s")]
# Whatever its token count: a tokenizer takes any run of unknown characters as one.
_MOST_CHARACTERS_A_TOKEN = 10
_CODE = re.compile(r"^[ \t]{0,8}```[^`\n]{0,40}\n(?:(?![ \t]{0,8}```)[^\n]*+\n)*+[ \t]{0,8}```", re.MULTILINE)
# A longer block of code would fit in no prompt, and is cut like any text.
CODE_TOKENS = 1000


def split(text: str, count: Count, limit: int) -> list[Span]:
    """Parts of at most `limit` tokens that hold all of the text but the space between them, cut between sentences.

    A fenced block of code is not cut, and so may be longer.
    """
    whole = trimmed(text, 0, len(text))
    if whole.start < whole.end and _fits(text, whole, count, limit):
        return [whole]
    parts: list[Span] = []
    used = 0
    for piece, size in _code_and_sentences(text, count, limit):
        if parts and used + size <= limit and _fits(text, joined := Span(parts[-1].start, piece.end), count, limit):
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
    """A sentence with its size, halved until each piece fits."""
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
