"""Names in Chinese text, which has no capitals: known names, surnames in telling company, and telling suffixes."""

import re
from collections.abc import Iterator
from functools import cache

from layers.language import lexicon
from layers.language.cues import expression
from layers.language.sentences import Span


def chinese_names(text: str) -> Iterator[Span]:
    yield from (Span(*known.span()) for known in _known().finditer(text))
    yield from _people(text)
    yield from _suffixed(text)


def _people(text: str) -> Iterator[Span]:
    common_words = lexicon.words("names_zh", "common_words")
    for pattern in _patterns("people"):
        for person in pattern.finditer(text):
            start, end = person.span("name")
            if text[start : start + 2] not in common_words and text[max(0, start - 1) : start + 1] not in common_words:
                yield Span(start, end)


def _suffixed(text: str) -> Iterator[Span]:
    """A place or an organisation reaches back from its suffix to the nearest word that cannot be part of a name."""
    (suffixes,), (breaks,) = _patterns("suffix"), _patterns("name_break")
    for suffix in suffixes.finditer(text):
        stem = breaks.split(text[max(0, suffix.start() - 12) : suffix.start()])[-1]
        if 2 <= len(stem) <= 10 and stem not in lexicon.words("names_zh", "generic_stems"):
            yield Span(suffix.start() - len(stem), suffix.end())


@cache
def _known() -> re.Pattern[str]:
    names = lexicon.words("known_names", "places_zh") | lexicon.words("known_names", "brands_zh")
    return re.compile("|".join(sorted(names, key=len, reverse=True)))


@cache
def _patterns(key: str) -> list[re.Pattern[str]]:
    return [expression("names_zh", source) for source in lexicon.table("names_zh")[key]]
