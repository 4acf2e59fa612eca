"""Training the reader, which finds the claims in a turn, given the end of the turn before it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from peft import TaskType
from torch.nn.functional import cross_entropy

from layers.language.model_cache import BASES, ModelPurpose
from layers.language.statements import tags
from layers.language.tokens import Encoded, SentencePieceTokenizer
from training import adapters
from training.labels import TOKEN_HEADS, UNASKED, labels_of, overlap
from training.scores import reader_scores
from training.turns import Turn

# Whether there is a claim at all matters most.
HEAD_WEIGHTS = dict.fromkeys(tags.HEADS, 0.5) | {"lasts": 1.5, "claim": 1.0, "part": 1.0}


class Reader:
    # The embedder's outputs are small, so a new head needs long steps.
    head_rate = 1e-2

    def __init__(self, start: Path | None) -> None:
        pieces = hf_hub_download(BASES[ModelPurpose.READER], "sentencepiece.bpe.model")
        self.tokenizer = SentencePieceTokenizer(Path(pieces), tags.MOST_TOKENS)
        self.model = adapters.with_adapter(ModelPurpose.READER, TaskType.TOKEN_CLS, start)

    def length(self, turn: Turn) -> int:
        return len(tags.encode(self.tokenizer, turn.text, turn.before)[1])

    def loss(self, batch: Sequence[Turn]) -> torch.Tensor:
        encoded, tokens = self._encode(batch)
        logits = adapters.logits_of(self.model, encoded)
        lasts, *others = torch.split(logits, list(tags.HEADS.values()), dim=-1)
        sentences = [
            (lasts[row, places].mean(dim=0), any(overlap(span, claim.span) for claim in turn.claims))
            for row, turn in enumerate(batch)
            for span, places in tags.by_sentence(turn.text, tokens[row])
        ]
        holds = torch.tensor([int(has_claim) for _, has_claim in sentences])
        total = HEAD_WEIGHTS["lasts"] * cross_entropy(torch.stack([mean for mean, _ in sentences]), holds)
        padded = [[*some, *[None] * (logits.shape[1] - len(some))] for some in tokens]
        labels = torch.from_numpy(np.concatenate(list(map(labels_of, batch, padded))))
        for name, answers, wanted in zip(TOKEN_HEADS, others, labels.T, strict=True):
            if (wanted != UNASKED).any():  # the mean of no answers is not a number
                total = total + HEAD_WEIGHTS[name] * cross_entropy(answers.flatten(0, 1), wanted)
        return total

    def scores(self, turns: Sequence[Turn]) -> str:
        encoded, tokens = self._encode(turns)
        read = [
            [one for sentence in tags.decode(turn.text, places, logits, least=0.5) for one in sentence.tagged]
            for turn, places, logits in zip(turns, tokens, adapters.answers_of(self.model, encoded), strict=True)
        ]
        return reader_scores(turns, read)

    def _encode(self, batch: Sequence[Turn]) -> tuple[list[Encoded], list[tags.Tokens]]:
        both = [tags.encode(self.tokenizer, turn.text, turn.before) for turn in batch]
        return [encoded for encoded, _ in both], [tokens for _, tokens in both]
