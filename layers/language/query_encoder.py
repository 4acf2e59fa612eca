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
from layers.language.model_io import Wants
from layers.language.tokens import Tokenizer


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
