"""Cutting a statement out of texts that hold it."""

import re
from collections.abc import Iterable
from typing import Any
from xml.sax.saxutils import escape

from layers.language.cues import has_chinese
from layers.language.sentences import sentence_spans, sentences
from layers.language.terms import terms

_ENDING = ".!?。！？…;；,， \n"
_GAPS = re.compile(r"[^\S\n]{2,}")
# With fewer terms a phrase is "Yes" or "York", which elsewhere means something else.
FEWEST_TERMS, FEWEST_TERMS_IN_CHINESE = 2, 4


class Phrases:
    """They are found whatever their case and spacing, also as a prompt block escapes them."""

    def __init__(self, texts: Iterable[str], *, anywhere: bool = False) -> None:
        """Unless `anywhere`, a phrase must be telling and must not be part of a longer run of Chinese."""
        bare = {one.strip(_ENDING) for text in texts for one in sentences(text)} - {""}
        kept = {spelling for one in bare if anywhere or _is_telling(one) for spelling in (one, escape(one))}
        either = "|".join(r"\s+".join(map(re.escape, one.split())) for one in sorted(kept, key=len, reverse=True))
        letter = "[A-Za-z0-9]" if anywhere else r"[^\W_]"
        ending = f"[{re.escape(_ENDING.strip())}]*"
        self._pattern = re.compile(f"(?<!{letter})(?:{either or '(?!)'})(?!{letter}){ending}", re.IGNORECASE)

    def are_in(self, text: str) -> bool:
        return self._pattern.search(text) is not None

    def cut(self, text: str) -> str:
        return _tidied(self._pattern.sub("", text)) if self.are_in(text) else text

    def cut_within(self, value: Any) -> Any:
        """From every string of a JSON value."""
        if isinstance(value, dict):
            return {key: self.cut_within(one) for key, one in value.items()}
        if isinstance(value, list):
            return [self.cut_within(one) for one in value]
        return self.cut(value) if isinstance(value, str) else value


def cut_sentences_with(text: str, words: frozenset[str]) -> str:
    """Without each sentence that has all of these terms."""
    doomed = [span for span in sentence_spans(text) if words and words <= set(terms(span.of(text)))]
    for span in reversed(doomed):
        text = text[: span.start] + text[span.end :]
    return _tidied(text) if doomed else text


def sentences_stating(statement: str, text: str) -> list[str]:
    """The sentence of the text that has most of the statement's terms, and any other that has them all."""
    words = set(terms(statement))
    shared = {one: len(words & set(terms(one))) for one in sentences(text)}
    best = max(shared, key=shared.__getitem__, default=None)
    return [one for one, count in shared.items() if one == best or (words and count == len(words))]


def _is_telling(phrase: str) -> bool:
    return len(set(terms(phrase))) >= (FEWEST_TERMS_IN_CHINESE if has_chinese(phrase) else FEWEST_TERMS)


def _tidied(text: str) -> str:
    return _GAPS.sub(" ", text).strip() if any(character.isalnum() for character in text) else ""
