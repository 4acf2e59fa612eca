"""The terms that keyword search matches. Postgres's own parser drops "not" and takes a run of Chinese as one word."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import Stemmer

from layers.language import lexicon

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\u3040-\u30ff"
_LETTER = rf"[^\W_{_HAN}]"
_TOKEN = re.compile(rf"(?P<han>[{_HAN}]+)|{_LETTER}+(?:[-_.'@/:]{_LETTER}+)*(?:\+\+|#)?")
_JOINER = re.compile(r"[-_.@/:]")
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$")
_LONGEST = 80
_stemmers = threading.local()


def canonical(text: str) -> str:
    """Give a text one spelling for every case, width and apostrophe."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def terms(text: str) -> list[str]:
    """List a text's stems, Chinese characters and their pairs, in order. `v2.1` counts whole and in parts."""
    found: list[str] = []
    for token in _TOKEN.finditer(canonical(text)):
        found += _chinese_terms(token[0]) if token["han"] else _word_terms(token[0][:_LONGEST])
    return found


def _chinese_terms(run: str) -> Iterator[str]:
    for piece in lexicon.pattern("terms", "chinese_stop_phrases").split(run):
        yield from (character for character in piece if character not in lexicon.words("terms", "stop_words"))
        yield from map("".join, pairwise(piece))


@lru_cache(maxsize=20_000)
def _word_terms(token: str) -> tuple[str, ...]:
    if token.endswith("n't") or token == "cannot":
        return ("not",)
    token = _CLITIC.sub("", token)
    parts = _JOINER.split(token)
    stems = [_stem(part) for part in parts if part not in lexicon.words("terms", "stop_words")]
    return (token, *stems) if len(parts) > 1 else tuple(stems)


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    if not hasattr(_stemmers, "english"):  # a stemmer must not be shared between threads
        _stemmers.english = Stemmer.Stemmer("english", 0)
    return str(_stemmers.english.stemWord(_base_forms().get(word, word)))


@lru_cache(maxsize=1)
def _base_forms() -> dict[str, str]:
    irregular: dict[str, str] = lexicon.table("terms")["irregular"]
    return {form: base for base, forms in irregular.items() for form in forms.split()}
