"""Training the reader, which finds the claims in a turn, given the end of the turn before it."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import TaskType
from transformers import AutoModelForTokenClassification, AutoTokenizer

from layers.language.sentences import Span
from training import adapters, tags
from training.scores import reader_scores
from training.turns import Claim, Turn

# The default embedder, which every hub has downloaded already.
BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The embedder's outputs are small, so a new head needs long steps.
HEAD_RATE = 1e-2
MOST_TOKENS = 160
CHARACTERS_BEFORE = 160
# Whether there is a claim at all matters most.
HEAD_WEIGHTS = dict.fromkeys(tags.HEADS, 0.4) | {"claim": 2.0}


class Reader:
    def __init__(self) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(BASE)
        outputs = sum(tags.HEADS.values())
        base = AutoModelForTokenClassification.from_pretrained(BASE, num_labels=outputs, **adapters.NO_DROPOUT)
        self.model = adapters.with_adapter(base, TaskType.TOKEN_CLS)

    def length(self, turn: Turn) -> int:
        return len(self._encode([turn])[1][0])

    def loss(self, batch: Sequence[Turn]) -> torch.Tensor:
        inputs, tokens = self._encode(batch)
        labels = torch.from_numpy(np.concatenate(list(map(tags.labels_of, batch, tokens))))
        total = torch.zeros(())
        for column, (name, logits) in enumerate(self._logits(inputs).items()):
            if (labels[:, column] != tags.UNASKED).any():  # the mean of no answers is not a number
                total += HEAD_WEIGHTS[name] * torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels[:, column])
        return total

    def read(self, turns: Sequence[Turn], least: float = tags.LEAST_ODDS) -> list[list[Claim]]:
        found = []
        for start in range(0, len(turns), adapters.BATCH):
            batch = turns[start : start + adapters.BATCH]
            inputs, tokens = self._encode(batch)
            with torch.inference_mode():
                odds = {name: logits.softmax(dim=-1).numpy() for name, logits in self._logits(inputs).items()}
            for row, turn in enumerate(batch):
                found.append(tags.claims_of(turn.text, tokens[row], {name: odds[name][row] for name in odds}, least))
        return found

    def _encode(self, batch: Sequence[Turn]) -> tuple[Any, list[tags.Tokens]]:
        inputs = self.tokenizer(
            [turn.before[-CHARACTERS_BEFORE:] for turn in batch],
            [turn.text for turn in batch],
            padding=True,
            truncation=True,
            max_length=MOST_TOKENS,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = inputs.pop("offset_mapping").tolist()
        return inputs, [
            [Span(*span) if side == 1 else None for span, side in zip(spans, inputs.sequence_ids(row), strict=True)]
            for row, spans in enumerate(offsets)
        ]

    def _logits(self, inputs: Any) -> dict[str, torch.Tensor]:
        by_head = self.model(**inputs).logits.split(list(tags.HEADS.values()), dim=-1)
        return dict(zip(tags.HEADS, by_head, strict=True))


def train_reader(
    turns: Sequence[Turn], aside: Sequence[Turn], *, epochs: int, chance: random.Random, folder: Path
) -> None:
    reader = Reader()

    def report() -> None:
        print(f"  kept aside: {reader_scores(aside, reader.read(aside))}", flush=True)

    adapters.fit(
        reader.model,
        turns,
        length=reader.length,
        loss=reader.loss,
        epochs=epochs,
        head_rate=HEAD_RATE,
        chance=chance,
        after_epoch=report,
    )
    adapters.save(reader.model, folder)
