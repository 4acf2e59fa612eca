"""The judge, a model that gives the odds of how a new statement relates to an old one. training/ makes it."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from layers.language.model_cache import SENTENCEPIECE
from layers.language.model_io import JUDGE_TOKENS, JudgeOdds, softmax
from layers.language.runtime import PendingVector, Runtime
from layers.language.tokens import Encoded


class PairTokenizer:
    """Encodes an old and a new statement as the judge reads them."""

    START, END = 1, 2

    def __init__(self, vocabulary: bytes) -> None:
        self._pieces = SentencePieceProcessor(model_proto=vocabulary)

    def count(self, text: str) -> int:
        return len(self._ids(text))

    def encode(self, text: str, second: str | None = None) -> Encoded:
        """Encode the old statement and the new. The old one has at most half of the room."""
        old = self._ids(text)[: JUDGE_TOKENS // 2 - 2]
        ids = [*[self.START, *old, self.END, *self._ids(second or "")][: JUDGE_TOKENS - 1], self.END]
        return Encoded(ids, [0] * len(ids))

    def _ids(self, text: str) -> list[int]:
        """Tokenize a text without its last stop, or the model would learn that tidy sentences are seldom changes."""
        return list(self._pieces.encode(text.rstrip(".。 ").replace("’", "'")))


class Judge:
    """Tells whether a new statement replaces an old one, conflicts with it, repeats it or stands beside it."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._tokenizer = PairTokenizer((folder / SENTENCEPIECE).read_bytes())
        self._runtime = Runtime(folder, threads)

    def odds(self, pairs: Iterable[tuple[str, str]]) -> list[JudgeOdds]:
        return [odds() for odds in self.start(pairs)]

    def start(self, pairs: Iterable[tuple[str, str]]) -> list[Callable[[], JudgeOdds]]:
        """Start judging (old, new) pairs in the background, and return for each a function that waits for its odds."""
        coming = self._runtime.start([self._tokenizer.encode(old, new) for old, new in pairs])
        return [partial(_odds, logits) for logits in coming]


def _odds(logits: PendingVector) -> JudgeOdds:
    return JudgeOdds(*softmax(logits()).tolist())
