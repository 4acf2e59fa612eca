"""Training the judge, which reads an old and a new statement together and gives the odds of each `Link`."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from peft import TaskType
from transformers import AutoModelForSequenceClassification

from layers.language.manifest import BASES, Purpose
from layers.language.runtime import Vector, softmax
from layers.language.statements.judge import MOST_TOKENS, encode
from layers.language.tokens import Encoded
from training import adapters
from training.pairs import Link, Pair
from training.scores import judge_scores

BASE = BASES[Purpose.JUDGE]
HEAD_RATE = 1e-3


class Judge:
    def __init__(self, start: Path | None) -> None:
        self.tokenizer = adapters.tokenizer(BASE, MOST_TOKENS)
        self.model = adapters.with_adapter(BASE, AutoModelForSequenceClassification, len(Link), TaskType.SEQ_CLS, start)

    def length(self, pair: Pair) -> int:
        return len(self._encode(pair).ids)

    def loss(self, batch: Sequence[Pair]) -> torch.Tensor:
        labels = torch.tensor([list(Link).index(pair.link) for pair in batch])
        return torch.nn.functional.cross_entropy(adapters.logits_of(self.model, list(map(self._encode, batch))), labels)

    def odds(self, pairs: Sequence[Pair]) -> Vector:
        """A row for each pair, and a column for each link."""
        return softmax(np.stack(adapters.answers_of(self.model, list(map(self._encode, pairs)))))

    def _encode(self, pair: Pair) -> Encoded:
        return encode(self.tokenizer, pair.old, pair.new)


def train_judge(
    pairs: Sequence[Pair],
    scored: dict[str, list[Pair]],
    *,
    epochs: int,
    chance: random.Random,
    start: Path | None,
    folder: Path,
) -> None:
    judge = Judge(start)

    def report() -> None:
        for name, some in scored.items():
            print(f"  {name}: {judge_scores(some, judge.odds(some))}", flush=True)

    adapters.fit(
        judge.model,
        pairs,
        length=judge.length,
        loss=judge.loss,
        epochs=epochs,
        head_rate=HEAD_RATE,
        is_further=start is not None,
        chance=chance,
        after_epoch=report,
    )
    adapters.save(judge.model, folder)
