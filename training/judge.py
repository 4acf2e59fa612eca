"""Training the judge, which reads an old and a new statement together and gives the odds of each `Link`."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import TaskType
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from layers.language.runtime import Vector
from training import adapters
from training.pairs import Link, Pair
from training.scores import judge_scores

# The default reranker, which every hub has downloaded already.
BASE = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
HEAD_RATE = 1e-3
MOST_TOKENS = 96


class Judge:
    def __init__(self) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(BASE)
        base = AutoModelForSequenceClassification.from_pretrained(
            BASE, num_labels=len(Link), ignore_mismatched_sizes=True, **adapters.NO_DROPOUT
        )
        self.model = adapters.with_adapter(base, TaskType.SEQ_CLS)

    def length(self, pair: Pair) -> int:
        return len(self.tokenizer(pair.old, pair.new)["input_ids"])

    def loss(self, batch: Sequence[Pair]) -> torch.Tensor:
        labels = torch.tensor([list(Link).index(pair.link) for pair in batch])
        return torch.nn.functional.cross_entropy(self._logits(batch), labels)

    def odds(self, pairs: Sequence[Pair]) -> Vector:
        """A row for each pair, and a column for each link."""
        batches = (pairs[start : start + adapters.BATCH] for start in range(0, len(pairs), adapters.BATCH))
        with torch.inference_mode():
            return np.vstack([self._logits(batch).softmax(dim=1).numpy() for batch in batches])

    def _logits(self, batch: Sequence[Pair]) -> torch.Tensor:
        olds, news = [pair.old for pair in batch], [pair.new for pair in batch]
        inputs = self.tokenizer(olds, news, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
        logits: torch.Tensor = self.model(**inputs).logits
        return logits


def train_judge(
    pairs: Sequence[Pair], scored: dict[str, list[Pair]], *, epochs: int, chance: random.Random, folder: Path
) -> None:
    judge = Judge()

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
        chance=chance,
        after_epoch=report,
    )
    adapters.save(judge.model, folder)
