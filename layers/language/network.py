"""A sentence-transformers model as a plain torch module. Importing this imports torch, so servers avoid it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from layers.language import manifest
from layers.language.manifest import Manifest, Purpose
from layers.language.runtime import Run, Vector, model_inputs
from layers.language.tokens import Encoded

RERANKER_TOKENS = 192


class Network(torch.nn.Module):
    """Token ids in; an embedding, or a pair's one logit, out."""

    def __init__(self, name: str, purpose: Purpose) -> None:
        super().__init__()
        self.name, self.purpose = name, purpose
        loader = SentenceTransformer if purpose is Purpose.EMBEDDER else CrossEncoder
        # Many models are published in 16 bits, which ONNX Runtime cannot add on a CPU.
        self.original = loader(name, device="cpu", model_kwargs={"attn_implementation": "eager"}).float()
        self.eval()

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> torch.Tensor:
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
        if "token_type_ids" in self.original.tokenizer.model_input_names:
            inputs["token_type_ids"] = token_type_ids
        if self.purpose is Purpose.EMBEDDER:
            return cast(torch.Tensor, self.original(inputs)["sentence_embedding"])
        return cast(torch.Tensor, cast(torch.nn.Module, self.original.model)(**inputs).logits)

    def run(self, batch: Sequence[Encoded]) -> Vector:
        inputs = {name: torch.from_numpy(value) for name, value in model_inputs(batch).items()}
        with torch.inference_mode():
            return np.asarray(self(**inputs).float().numpy(), dtype=np.float32)

    def describe(self) -> Manifest:
        weights = hashlib.sha256()
        for parameter in self.parameters():
            weights.update(parameter.detach().float().contiguous().numpy().tobytes())
        prompts = self.original.prompts or {}
        sample = self.original.tokenizer("sample")["input_ids"]
        return Manifest(
            name=self.name,
            purpose=self.purpose,
            fingerprint=weights.hexdigest(),
            dimensions=self.run([Encoded(sample, [0] * len(sample))]).shape[1],
            max_tokens=self.original.max_seq_length if self.purpose is Purpose.EMBEDDER else RERANKER_TOKENS,
            query_prefix=prompts.get("query") or "",
            passage_prefix=prompts.get("document") or prompts.get("passage") or "",
        )


def on_torch(folder: Path) -> Run:
    torch.set_num_threads(1)
    return Network(str(folder / manifest.ORIGINAL), Manifest.read(folder).purpose).run
