"""A text's sentences, sorted by whether they say anything."""

from functools import lru_cache
from typing import NamedTuple

from layers.language.questions import only_asks
from layers.language.sentences import sentences
from layers.language.smalltalk import is_small_talk


class Sifted(NamedTuple):
    every: tuple[str, ...]
    said: tuple[str, ...]
    """Those that are more than small talk."""
    stated: tuple[str, ...]
    """Of those, the ones that do more than ask."""


@lru_cache(maxsize=64)  # several readers go through the same batch of turns
def sift(text: str) -> Sifted:
    every = tuple(sentences(text))
    said = tuple(sentence for sentence in every if not is_small_talk(sentence))
    return Sifted(every, said, tuple(sentence for sentence in said if not only_asks(sentence)))
