"""A text's sentences, sorted by whether they say anything."""

from typing import NamedTuple

from layers.language.cues import excerpt
from layers.language.questions import only_asks
from layers.language.recent import recent
from layers.language.sentences import sentences, unwrapped
from layers.language.smalltalk import is_small_talk


class Sifted(NamedTuple):
    every: tuple[str, ...]
    said: tuple[str, ...]
    """Those that are more than small talk."""
    stated: tuple[str, ...]
    """Of those, the ones that do more than ask."""


def sift(text: str) -> Sifted:
    """Of a very long text, only the two ends are read."""
    return _sifted(excerpt(text))


def telling(text: str) -> tuple[str, ...]:
    """What a text is about: its sentences without the pleasantries, unless those are all there is."""
    sifted = _sifted(unwrapped(excerpt(text)))
    return sifted.said or sifted.every or (text,)


@recent
def _sifted(text: str) -> Sifted:
    every = tuple(sentences(text))
    said = tuple(sentence for sentence in every if not is_small_talk(sentence))
    return Sifted(every, said, tuple(sentence for sentence in said if not only_asks(sentence)))
