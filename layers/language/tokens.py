"""A model's tokenizer, for feeding the model and for counting a prompt's tokens."""

from pathlib import Path
from typing import NamedTuple, Protocol

from layers.language import model_cache
from layers.language.lexicon import recent


class Encoded(NamedTuple):
    ids: list[int]
    type_ids: list[int]


class Tokenizer(Protocol):
    def count(self, text: str) -> int: ...

    def encode(self, text: str, second: str | None = None) -> Encoded:
        """One text or a pair as the model reads it: with its marks, and cut to its length."""


def load_tokenizer(folder: Path, max_tokens: int) -> Tokenizer:
    """Load whichever kind of tokenizer a converted model's folder holds."""
    if (folder / model_cache.SENTENCEPIECE).exists():
        return SentencePieceTokenizer(folder / model_cache.SENTENCEPIECE, max_tokens)
    return GeneralTokenizer(folder / model_cache.TOKENIZER, max_tokens)


class SentencePieceTokenizer:
    """XLM-RoBERTa's vocabulary, in a sixth of the memory that `tokenizers` needs for it."""

    START, END, UNKNOWN = 0, 2, 3

    def __init__(self, path: Path, max_tokens: int) -> None:
        from sentencepiece import SentencePieceProcessor

        self._pieces = SentencePieceProcessor(model_file=str(path))
        self.ids = recent(self._read)
        self._max_tokens = max_tokens

    def count(self, text: str) -> int:
        return len(self.ids(text))

    def encode(self, text: str, second: str | None = None) -> Encoded:
        if second is None:
            ids = self.ids(text)[: self._max_tokens - 2]
        else:
            first = self.ids(text)[: self._max_tokens // 2]
            ids = (*first, self.END, self.END, *self.ids(second))[: self._max_tokens - 2]
        return Encoded([self.START, *ids, self.END], [0] * (len(ids) + 2))

    def placed(self, text: str) -> list[tuple[int, tuple[int, int]]]:
        """Each token's id, with where it begins and ends in the text."""
        found = self._pieces.encode(text, return_type="offset_mapping")
        return list(zip(map(self._id, found["ids"]), found["offsets"], strict=True))

    def _read(self, text: str) -> tuple[int, ...]:
        return tuple(map(self._id, self._pieces.encode(text)))

    def _id(self, piece: int) -> int:
        """The model's ids lie one above SentencePiece's own, in which 0 is the unknown piece."""
        return piece + 1 if piece else self.UNKNOWN


class GeneralTokenizer:
    """Any other model's tokenizer, through the `tokenizers` library."""

    def __init__(self, path: Path, max_tokens: int) -> None:
        from tokenizers import Tokenizer as Library

        self._library = Library.from_file(str(path))
        self._library.no_padding()
        self._library.no_truncation()
        self._max_tokens = max_tokens

    def count(self, text: str) -> int:
        return len(self._library.encode(text, add_special_tokens=False))

    def encode(self, text: str, second: str | None = None) -> Encoded:
        room = self._max_tokens - self._library.num_special_tokens_to_add(second is not None)
        first = self._library.encode(text, add_special_tokens=False)
        first.truncate(room if second is None else room // 2)
        rest = None
        if second is not None:
            rest = self._library.encode(second, add_special_tokens=False)
            rest.truncate(room - len(first))
        encoded = self._library.post_process(first, rest)
        return Encoded(encoded.ids, encoded.type_ids)
