"""Training the judge, which reads an old and a new statement together and gives the odds of each `Link`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from peft import TaskType

from layers.language import torch_models
from layers.language.model_cache import ModelPurpose
from layers.language.model_io import softmax
from layers.language.statements.judge import PairTokenizer
from layers.language.tokens import Encoded
from training import adapters
from training.pairs import Link, Pair
from training.scores import judge_scores

# Leaving the layers below it as they are saves a sixth of the time.
FIRST_LAYER = 4


class Judge:
    head_rate = 1e-3

    def __init__(self, start: Path | None) -> None:
        self.tokenizer = PairTokenizer(torch_models.vocabulary())
        self.model = adapters.with_adapter(ModelPurpose.JUDGE, TaskType.SEQ_CLS, start, first_layer=FIRST_LAYER)

    def length(self, pair: Pair) -> int:
        return len(self._encode(pair).ids)

    def loss(self, batch: Sequence[Pair]) -> torch.Tensor:
        labels = torch.tensor([list(Link).index(pair.link) for pair in batch])
        return torch.nn.functional.cross_entropy(adapters.logits_of(self.model, list(map(self._encode, batch))), labels)

    def scores(self, pairs: Sequence[Pair]) -> str:
        logits = adapters.answers_of(self.model, list(map(self._encode, pairs)))
        return judge_scores(pairs, softmax(np.stack(logits)))

    def _encode(self, pair: Pair) -> Encoded:
        return self.tokenizer.encode(pair.old, pair.new)
