"""The judge: an old and a new statement in, the odds of how they relate out. training/ makes its model."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from layers.language.runtime import Runtime, softmax
from layers.language.tokens import Encoded, Tokenizer, load_tokenizer

MOST_TOKENS = 96


class Odds(NamedTuple):
    """What the new statement does to the old one, in the order of the model's outputs. They sum to one."""

    replaces: float
    conflicts: float
    repeats: float
    stands_beside: float


def encode(tokenizer: Tokenizer, old: str, new: str) -> Encoded:
    """Without their last stops, or the model would learn that tidy sentences are seldom changes."""
    return tokenizer.encode(*(text.rstrip(".。 ").replace("’", "'") for text in (old, new)))


class Judge:
    def __init__(self, folder: Path, threads: int) -> None:
        self._tokenizer = load_tokenizer(folder, MOST_TOKENS)
        self._runtime = Runtime(folder, threads)

    def odds(self, pairs: Iterable[tuple[str, str]]) -> list[Odds]:
        coming = self._runtime.start([encode(self._tokenizer, old, new) for old, new in pairs])
        return [Odds(*softmax(logits()).tolist()) for logits in coming]
