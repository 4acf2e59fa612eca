"""A sentence-transformers model as a plain torch module. Importing this imports torch, so servers avoid it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from peft import PeftModel
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoModelForTokenClassification, AutoTokenizer

from layers.language import deberta, manifest
from layers.language.manifest import BASES, Manifest, Purpose
from layers.language.query_encoder import Wants
from layers.language.runtime import Run, Vector, model_inputs
from layers.language.statements.tags import HEADS
from layers.language.tokens import Encoded

RERANKER_TOKENS = 192


class Network(torch.nn.Module):
    """Token ids in; an embedding, or the logits of a pair or of each token, out."""

    def __init__(self, name: str, purpose: Purpose) -> None:
        super().__init__()
        self.name, self.purpose = name, purpose
        self.original: Any = _adapted(purpose, purpose.adapter) if purpose.adapter else _published(name, purpose)
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name) if purpose.adapter else self.original.tokenizer
        self.eval()

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> torch.Tensor:
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
        if "token_type_ids" in self.tokenizer.model_input_names:
            inputs["token_type_ids"] = token_type_ids
        if self.purpose is Purpose.EMBEDDER:
            return cast(torch.Tensor, self.original(inputs)["sentence_embedding"])
        if self.purpose is Purpose.QUERY_ENCODER:
            return need_of(self.original, inputs)
        model = self.original if self.purpose.adapter else self.original.model
        return cast(torch.Tensor, model(**inputs).logits)

    def run(self, batch: Sequence[Encoded]) -> Vector:
        inputs = {name: torch.from_numpy(value) for name, value in model_inputs(batch).items()}
        with torch.inference_mode():
            return np.asarray(self(**inputs).float().numpy(), dtype=np.float32)

    def describe(self) -> Manifest:
        weights = hashlib.sha256()
        for parameter in self.parameters():
            weights.update(parameter.detach().contiguous().numpy().data)
        prompts = getattr(self.original, "prompts", None) or {}
        sample = self.tokenizer("sample")["input_ids"]
        return Manifest(
            name=self.name,
            purpose=self.purpose,
            fingerprint=weights.hexdigest(),
            dimensions=self.run([Encoded(sample, [0] * len(sample))]).shape[-1],
            max_tokens=self.original.max_seq_length if self.purpose is Purpose.EMBEDDER else RERANKER_TOKENS,
            query_prefix=prompts.get("query") or "",
            passage_prefix=prompts.get("document") or prompts.get("passage") or "",
        )


def need_of(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    """The query encoder's vector and then its logits, each as the mean over a text's tokens."""
    outputs, mask = model(**inputs, output_hidden_states=True), inputs["attention_mask"].unsqueeze(-1)
    return (torch.cat([outputs.hidden_states[-1], outputs.logits], dim=-1) * mask).sum(dim=1) / mask.sum(dim=1)


def _published(name: str, purpose: Purpose) -> torch.nn.Module:
    loader = SentenceTransformer if purpose is Purpose.EMBEDDER else CrossEncoder
    # Many models are published in 16 bits, which ONNX Runtime cannot add on a CPU.
    return loader(name, device="cpu", model_kwargs={"attn_implementation": "eager"}).float()


def _adapted(purpose: Purpose, adapter: Path) -> torch.nn.Module:
    """The public model with our adapter merged into its weights, and our head."""
    base = base_of(purpose, attn_implementation="eager")
    merged = PeftModel.from_pretrained(base, adapter).merge_and_unload().float()
    if purpose is Purpose.JUDGE:
        deberta.lighten(merged)
    return cast(torch.nn.Module, merged)


def base_of(purpose: Purpose, **settings: Any) -> Any:
    """The public model that one of our adapters sits on, with a head that is yet to be trained."""
    if purpose is Purpose.JUDGE:
        return deberta.load(**settings)
    outputs = sum(HEADS.values()) if purpose is Purpose.READER else len(Wants._fields)
    return AutoModelForTokenClassification.from_pretrained(BASES[purpose], num_labels=outputs, **settings).float()


def on_torch(folder: Path) -> Run:
    torch.set_num_threads(1)
    return Network(str(folder / manifest.ORIGINAL), Manifest.read(folder).purpose).run
