"""Names in English text: runs of capitalised words, less those that only open a sentence or head a list."""

import re
from collections.abc import Iterator

from layers.language import lexicon
from layers.language.sentences import Span

_LETTER = "A-Za-zÀ-ÖØ-öø-ɏ"
_NAME_WORD = rf"(?:[A-ZÀ-ÖØ-Þ]|[a-z]{{1,3}}[A-Z])[{_LETTER}0-9]*+(?:(?:[-&]|'(?=[A-Z]))[A-Z0-9][{_LETTER}0-9]*+)*+"
_PARTICLE = r"(?:of(?: the)?|de|del|da|la|van|von|der|bin|&) "
_GAP = rf"(?:(?<=\b[DM]r)\.|(?<=\bMrs)\.|(?<=\b(?:Ms|St|Mt))\.|(?<=\b[A-HJ-Z])\.)? (?:{_PARTICLE})?"
_RUN = re.compile(rf"(?<![{_LETTER}0-9_']){_NAME_WORD}(?:{_GAP}{_NAME_WORD}){{0,7}}")
_WORD = re.compile(r"[^ .]+")
_MID_SENTENCE = re.compile(r"(?:[^\W_]|[,&/%]|\w[)\"'] ?)[ (]{0,2}\Z")
_HEADING = re.compile(r"(?:^|\n)[ \t]*(?:#{1,6} |(?:[-*•+]|\d{1,2}[.)]) +\**|\*\*)[^\n:*]{0,40}\Z")
_HEADING_END = re.compile(r"[^\n:*.,]{0,40}(?::|\*\*|\n|\Z)")
_REACH = 60


def english_names(text: str) -> Iterator[Span]:
    for run in _RUN.finditer(text):
        words = list(_WORD.finditer(text, *run.span()))
        before = text[max(0, run.start() - _REACH) : run.start()]
        opens_sentence = not _MID_SENTENCE.search(before[-5:])
        words = _trimmed(words, opens_sentence)
        if not words:
            continue
        is_heading = _HEADING.search(before) and _HEADING_END.match(text, run.end())
        if is_heading and all(is_ordinary(word[0]) for word in words) and not _is_known(run[0]):
            continue
        is_first = opens_sentence and words[0].start() == run.start()
        if _is_name(words[0], is_first) if len(words) == 1 else not _is_shouted(words):
            yield Span(words[0].start(), words[-1].end())


def _trimmed(words: list[re.Match[str]], opens_sentence: bool) -> list[re.Match[str]]:
    """Takes "Yesterday" and "I" off "Yesterday Dana I", and "Visiting" off a sentence that opens "Visiting Rome"."""
    never = lexicon.words("entities", "never")
    if opens_sentence and len(words) > 1 and is_ordinary(words[0][0]):
        opening = f"{words[0][0]} {words[1][0]}"
        if not (_is_known(words[0][0]) or _is_known(opening) or words[0][0].lower() in _starters()):
            words = words[1:]
    while words and (words[0][0].lower() in never or not _has_capital(words[0][0])):
        words = words[1:]
    while words and (words[-1][0].lower() in never or not _has_capital(words[-1][0])):
        words = words[:-1]
    return words


def _is_name(word: re.Match[str], opens_sentence: bool) -> bool:
    """Whether a word is a name by itself. At the start of a sentence its capital proves nothing."""
    name = word[0]
    if len(name) < 2 or word.string.startswith("'t", word.end()):
        return False
    if name.lower() in lexicon.words("entities", "months"):
        is_person = _precedes("person_acts", word) or _follows("to_person", word)
        return _is_known(name) and is_person and not _follows("before_month", word)
    if name.isupper():
        return len(name) <= 3 or not is_ordinary(name)
    if not opens_sentence or not name.istitle():
        return True
    if _is_known(name):
        return name.lower() not in lexicon.words("ordinary_words", "words") or _precedes("after_name", word)
    return not is_ordinary(name) and _precedes("after_name", word)


def _precedes(key: str, word: re.Match[str]) -> bool:
    return lexicon.pattern("entities", key).match(word.string, word.end()) is not None


def _follows(key: str, word: re.Match[str]) -> bool:
    return lexicon.pattern("entities", key).search(word.string, max(0, word.start() - 12), word.start()) is not None


def _is_shouted(words: list[re.Match[str]]) -> bool:
    return all(word[0].isupper() for word in words) and 2 * sum(is_ordinary(word[0]) for word in words) > len(words)


def _has_capital(word: str) -> bool:
    return word != word.lower()


def _starters() -> frozenset[str]:
    return lexicon.words("entities", "name_starters")


def _is_known(name: str) -> bool:
    entry = name.lower().replace(" ", "_")
    return any(entry in lexicon.words("known_names", kind) for kind in ("given", "places", "brands"))


def is_ordinary(word: str) -> bool:
    word = word.lower().partition("-")[0]
    ordinary = lexicon.words("ordinary_words", "words")
    stems = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("er"))
    return (
        word in lexicon.words("entities", "never")
        or any(stem in ordinary for stem in stems)
        or lexicon.pattern("entities", "ordinary_ending").search(word) is not None
    )
