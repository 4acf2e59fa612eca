"""Cutting a statement out of texts that hold it."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any
from xml.sax.saxutils import escape

from layers.language.cues import HAN, fold, has_chinese
from layers.language.sentences import sentence_spans, sentences
from layers.language.statements.claim import ANSWERED
from layers.language.terms import terms

ENDING = ".!?。！？…;；,， \n"
# Marks where words were cut, until the space around them is closed up. No stored text has it.
_HOLE = "\0"
_EMPTIED_LINE = re.compile(r"^[ \t]*\0[\0 \t]*\n", re.M)
_HOLES = re.compile(r"(?<![ \t])[ \t]+\0[\0 \t]*$|(?<!\S)\0[\0 \t]*|\0", re.M)
MODALS = r"\b(?:can|could|may|might|must|should|will|would)\b"
# What turns the "I live in York" that follows it into a supposition or a question.
SUPPOSING = r"(?:\b(?:if|unless|whether)|如果|要是|假如)\s*"
_UNASSERTED = rf"(?:{SUPPOSING}|(?:{MODALS}|\bdo) +)(?=i\b|我)"
_ESCAPED = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
# A phrase begins after a gap, after an escape of JSON's, or with 我, which begins a clause though nothing marks it.
_START = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})|(?=我))"
_END = r"[了的啊呀吗呢吧啦哦]*(?![^\W_])"
# With fewer terms a phrase is "Yes" or "York", which elsewhere means something else.
FEWEST_TERMS, FEWEST_TERMS_IN_CHINESE = 2, 4


class Phrases:
    """The telling sentences of some texts, whatever their case and spacing, and as XML or JSON escapes them."""

    def __init__(self, texts: Iterable[str], *, sparing: Iterable[str] = (), within_runs: bool = False) -> None:
        """A text of `sparing` is left whole. `within_runs` finds a phrase in a longer run of Chinese too."""
        self.telling = {one for text in texts for one in _units(text) if is_telling(one)}
        start, end = (f"(?:{_START}|(?<=[{HAN}]))", f"(?:{_END}|(?=[{HAN}]))") if within_runs else (_START, _END)
        ending = f"[{re.escape(ENDING.strip())}]*"
        spared = _either({one for text in sparing for one in _units(text)})
        sought = _either(self.telling)
        spared = f"{spared}|{_UNASSERTED}(?:{sought})"
        self._pattern = re.compile(f"(?P<spared>{spared}){_END}|{start}(?:{sought}){end}{ending}", re.I)

    def cut(self, text: str) -> str:
        left = self._pattern.sub(lambda found: found[0] if found["spared"] else _HOLE, text)
        return text if left == text else _closed_up(left)


def cut_within(value: Any, cut: Callable[[str], str]) -> Any:
    """From every string of a JSON value."""
    if isinstance(value, dict):
        return {key: cut_within(one, cut) for key, one in value.items()}
    if isinstance(value, list):
        return [cut_within(one, cut) for one in value]
    return cut(value) if isinstance(value, str) else value


def rewrite_sentences(text: str, rewrite: Callable[[str], str]) -> str:
    left = text
    for span in reversed(sentence_spans(text)):
        if (new := rewrite(span.of(text))) != span.of(text):
            left = left[: span.start] + (new or _HOLE) + left[span.end :]
    return text if left == text else _closed_up(left)


def as_sentences(some_clauses: Iterable[str]) -> str:
    def ended(clause: str) -> str:
        stop, question_mark = ("。", "？") if has_chinese(clause) else (". ", "? ")
        words = clause.rstrip(ENDING)
        words = words[:1].upper() + words[1:] if words.partition(" ")[0].islower() else words
        return words + (question_mark if clause.endswith(("?", "？")) else stop)

    return "".join(map(ended, some_clauses)).strip()


def key_of(sentence: str) -> str:
    return " ".join(fold(sentence).split()).strip(ENDING)


def unescaped(text: str) -> str:
    """Tool calls and their results are often JSON, in which 榴莲 is `\\u69b4\\u83b2`."""
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)


def _units(text: str) -> set[str]:
    """A question and its answer are one, since the same question may have had other answers."""
    return {one.strip(ENDING) for one in ([text] if f"?{ANSWERED}" in fold(text) else sentences(text))} - {""}


def _either(phrases: Iterable[str]) -> str:
    spellings = {
        spelling
        for one in phrases
        for spelling in (one, escape(one), json.dumps(one)[1:-1], json.dumps(one, ensure_ascii=False)[1:-1])
    }
    longest_first = sorted(spellings, key=len, reverse=True)
    return "|".join(r"\s+".join(map(re.escape, one.split())) for one in longest_first) or "(?!)"


def is_telling(phrase: str) -> bool:
    return len(set(terms(phrase))) >= (FEWEST_TERMS_IN_CHINESE if has_chinese(phrase) else FEWEST_TERMS)


def _closed_up(text: str) -> str:
    """Only the space at its holes changes, since code and tables need theirs."""
    if not any(character.isalnum() for character in text):
        return ""
    return _HOLES.sub("", _EMPTIED_LINE.sub("", text)).strip()
