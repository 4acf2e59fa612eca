"""The query encoder: a request in, and out a vector that lies near what it needs. training/ makes its model.

The embedder finds paraphrases, but "Install lodash" is no paraphrase of "We use pnpm". Only the query's side is
trained, so stored vectors stay as the default embedder made them.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from layers.language.embedder import STRESS, unit
from layers.language.runtime import Runtime, Vector, softmax
from layers.language.tokens import Tokenizer


class Wants(NamedTuple):
    """The odds of each kind of request, in the order of the model's outputs. They sum to one."""

    general: float = 0
    """Knowledge or work that nothing about the user bears on."""
    task: float = 0
    fact: float = 0
    many: float = 0
    """Every instance of something: a list, a count, an order of events."""
    past: float = 0
    """How something was before it changed."""
    greeting: float = 0
    """It only opens a conversation."""


class Need(NamedTuple):
    vector: Vector
    wants: Wants


class QueryEncoder:
    def __init__(self, folder: Path, tokenizer: Tokenizer, threads: int) -> None:
        self._tokenizer, self._runtime = tokenizer, Runtime(folder, threads)
        self._queries = ThreadPoolExecutor(threads, thread_name_prefix="need")

    def start(self, text: str, stressed: str = "") -> Future[Need]:
        return self._queries.submit(self.need_of, text, stressed)

    def need_of(self, text: str, stressed: str = "") -> Need:
        """A `stressed` part of the text outweighs the rest, however long that is."""
        vector, logits = np.split(self._runtime.run([self._tokenizer.encode(text)])[0], [-len(Wants._fields)])
        if not stressed:
            return Need(unit(vector), Wants(*softmax(logits).tolist()))
        part = self.need_of(stressed)
        return Need(unit(unit(vector) + np.float32(STRESS) * part.vector), part.wants)
