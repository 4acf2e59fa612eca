"""Telling small talk from the messages and sentences that say something."""

import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from layers.language import lexicon
from layers.language.lexicon import HAN, excerpt, expression, fold, recent
from layers.language.sentences import only_asks, sentences, unwrapped

# --- Small talk

_LONGEST = 300
_SHORTEST_NICKNAME = 3
_EMOTICON = re.compile(r"(?<!\S)(?:[:;=]-?[dpo3]|xd|<3|\+1)(?!\S)")
_WORD = re.compile(r"[^\W_]+")
_LATIN_PAIR = re.compile(r"[a-z0-9]{2}")
_GREETED = re.compile(r"\b(?:hi|hey|hello|thanks|bye) ([a-z]+)")
# It ends its clause, or it may be the subject of the next, as in "Thanks, Laura will do".
_ADDRESSED = re.compile(r"\b(?:hi|hey|hello|thanks|thank you|bye|take care|wow|congrats|worries),? ([a-z]+)\b(?! \w)")
_WORD_END = rf"(?:(?![^ {HAN}])|(?<=[{HAN}]))"


def is_small_talk(text: str, names: Collection[str] = ()) -> bool:
    """Whether the whole text is pleasantry. `names` are the speakers who may be addressed.

    A wrong yes loses a memory, so every word must be accounted for.
    """
    if len(text) > _LONGEST:
        return not _WORD.search(text)
    return _is_small_talk(text, tuple(names))


@recent
def _is_small_talk(text: str, names: tuple[str, ...]) -> bool:
    words = _words(text)
    addressees = _addressees(names) | _greeted(text)
    if words in addressees:  # a name alone may answer "who?"
        return False
    return _is_made_of(words, _phrases("answers", "courtesies", "pleasantries"), addressees)


def is_yes_or_no(text: str) -> bool:
    """Whether the text is a bare assent or refusal, however politely put."""
    if len(text) > _LONGEST:
        return False
    words = _words(text)
    return _is_made_of(words, _phrases("answers", "courtesies")) and not _is_made_of(words, _phrases("courtesies"))


def _words(text: str) -> str:
    return " ".join(_WORD.findall(_EMOTICON.sub(" ", fold(text)).replace("'", "")))


def _greeted(text: str) -> frozenset[str]:
    """Find given names straight after a greeting or thanks. Any other word there may be content: "Hello Kitty"."""
    folded = fold(text)
    words = {*_GREETED.findall(folded), *_ADDRESSED.findall(folded)} - lexicon.words("entities", "months")
    return lexicon.words("known_names", "given") & words


@lru_cache(maxsize=8)
def _addressees(names: tuple[str, ...]) -> frozenset[str]:
    """Return each name, its parts, and the nicknames made by clipping them: Mel for Melanie."""
    whole = {_words(name[:_LONGEST]) for name in names} - {""}
    parts = {part for name in whole for part in name.split() if part.isalpha()}
    nicknames = {part[:length] for part in parts for length in range(_SHORTEST_NICKNAME, len(part))}
    return frozenset(whole | parts | nicknames)


class _Phrases(NamedTuple):
    each: tuple[re.Pattern[str], ...]
    any: re.Pattern[str]
    """One test that spares most words the others."""


@cache
def _phrases(*keys: str) -> _Phrases:
    table = lexicon.table("smalltalk")
    english = [entry for key in keys for entry in table[key]["en"]]
    chinese = [f"(?:{entry}){{particle}}*" for key in keys for entry in table[key]["zh"]]
    entries = [*english, *chinese]
    whole, *each = (expression("smalltalk", f"(?:{entry}){_WORD_END}") for entry in ["|".join(entries), *entries])
    return _Phrases(tuple(each), whole)


def _is_made_of(words: str, phrases: _Phrases, addressees: Collection[str] = ()) -> bool:
    """Whether the words are nothing but these phrases and names.

    It visits each offset once, where one repeated expression would try every way to divide the text.
    """
    reached = {0}
    for start in range(len(words)):
        if start in reached:
            reached.update(_ends(words, start, phrases, addressees))
    return len(words) in reached


def _ends(words: str, start: int, phrases: _Phrases, addressees: Collection[str]) -> Iterator[int]:
    """Yield the end of each phrase, name or space that begins at `start`."""
    if words[start] == " ":
        yield start + 1
        return
    if phrases.any.match(words, start):
        yield from (match.end() for phrase in phrases.each if (match := phrase.match(words, start)))
    for name in addressees:
        end = start + len(name)
        splits_a_word = _LATIN_PAIR.match(words, end - 1)
        if words.startswith(name, start) and not splits_a_word:
            yield end


# --- Sorting sentences by whether they say anything


class Sifted(NamedTuple):
    """A text's sentences, sorted by whether they say anything."""

    every: tuple[str, ...]
    said: tuple[str, ...]
    """Those that are more than small talk."""
    stated: tuple[str, ...]
    """Of those, the ones that do more than ask."""


def sift(text: str) -> Sifted:
    """Sort a text's sentences. Of a very long text, only the two ends are read."""
    return _sifted(excerpt(text))


def telling(text: str) -> tuple[str, ...]:
    """Return what a text is about: its sentences without the pleasantries, unless those are all there is."""
    sifted = _sifted(unwrapped(excerpt(text)))
    return sifted.said or sifted.every or (text,)


@recent
def _sifted(text: str) -> Sifted:
    every = tuple(sentences(text))
    said = tuple(sentence for sentence in every if not is_small_talk(sentence))
    return Sifted(every, said, tuple(sentence for sentence in said if not only_asks(sentence)))
