"""Our models as torch modules, for converting and training them. Importing this imports torch, so servers avoid it."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from peft import PeftModel
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentencepiece import sentencepiece_model_pb2 as sentencepiece
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification, AutoTokenizer

from layers.language import model_cache
from layers.language.model_cache import BASES, TOKENIZER, ModelManifest, ModelPurpose
from layers.language.model_io import JUDGE_TOKENS, JudgeOdds, Run, Vector, Wants, model_inputs
from layers.language.statements.tags import HEADS
from layers.language.tokens import Encoded

# --- The judge's base: a DeBERTa that tells entailment from contradiction

# Each of the judge's odds starts from the base's row that is most like it.
_LIKE = {"replaces": "contradiction", "conflicts": "contradiction", "repeats": "entailment", "stands_beside": "neutral"}


def load(**settings: Any) -> Any:
    """Load the judge's base model, and give it the judge's head."""
    model = AutoModelForSequenceClassification.from_pretrained(BASES[ModelPurpose.JUDGE], **settings).float()
    rows = [model.config.label2id[_LIKE[name]] for name in JudgeOdds._fields]
    head = torch.nn.Linear(model.classifier.in_features, len(rows))
    head.load_state_dict({name: weights[rows] for name, weights in model.classifier.state_dict().items()})
    model.classifier = head
    _drop_far_distances(model.deberta.encoder)
    return model


@torch.no_grad()
def lighten(model: Any) -> None:
    """Make the judge smaller and faster for export. It can no longer be trained."""
    embeddings, encoder = model.deberta.embeddings, model.deberta.encoder
    embeddings.word_embeddings = _ByteTable(embeddings.word_embeddings.weight)
    distances = encoder.get_rel_embedding().unsqueeze(0)
    for attention in (layer.attention.self for layer in encoder.layer):
        attention.share_att_key = False
        attention.pos_key_proj = _Constant(attention.key_proj(distances))
        attention.pos_query_proj = _Constant(attention.query_proj(distances))


def vocabulary() -> bytes:
    """Return the judge's vocabulary as a SentencePiece model, which takes a sixth of the published file's memory."""
    published = json.loads(Path(hf_hub_download(BASES[ModelPurpose.JUDGE], TOKENIZER)).read_bytes())
    model = sentencepiece.ModelProto()  # type: ignore[attr-defined]
    (table,) = (step for step in published["normalizer"]["normalizers"] if step["type"] == "Precompiled")
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(table["precompiled_charsmap"])
    types = {mark["id"]: model.SentencePiece.CONTROL for mark in published["added_tokens"]}
    types[published["model"]["unk_id"]] = model.SentencePiece.UNKNOWN
    for place, (piece, score) in enumerate(published["model"]["vocab"]):
        model.pieces.add(piece=piece, score=score, type=types.get(place, model.SentencePiece.NORMAL))
    return bytes(model.SerializeToString())


def _drop_far_distances(encoder: Any) -> None:
    """Drop those of the 512 relative distances that never occur within `JUDGE_TOKENS`. It changes no result."""
    table, middle = encoder.rel_embeddings.weight, encoder.rel_embeddings.num_embeddings // 2
    near = table[middle - JUDGE_TOKENS : middle + JUDGE_TOKENS]
    encoder.rel_embeddings = torch.nn.Embedding(len(near), near.shape[1], _weight=near.clone(), _freeze=True)
    for layer in encoder.layer:
        layer.attention.self.pos_ebd_size = JUDGE_TOKENS


class _ByteTable(torch.nn.Module):
    """The vocabulary in 8 bits. Each row is normalised next, so its scale need not be kept."""

    def __init__(self, table: torch.Tensor) -> None:
        super().__init__()
        rows = [(some * 127 / some.abs().amax(dim=1, keepdim=True)).round().char() for some in torch.split(table, 4096)]
        self.rows = torch.nn.Parameter(torch.cat(rows), requires_grad=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.embedding(ids, self.rows).float()


class _Constant(torch.nn.Module):
    """What a layer would work out anew for every batch."""

    def __init__(self, result: torch.Tensor) -> None:
        super().__init__()
        self.result = torch.nn.Parameter(result, requires_grad=False)

    def forward(self, _: torch.Tensor) -> torch.Tensor:
        return self.result


# --- Any of our models as a plain torch module

RERANKER_TOKENS = 192


class Network(torch.nn.Module):
    """A model that takes token ids, and gives an embedding, or the logits of a pair or of each token."""

    def __init__(self, name: str, purpose: ModelPurpose) -> None:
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
        if self.purpose is ModelPurpose.EMBEDDER:
            return cast(torch.Tensor, self.original(inputs)["sentence_embedding"])
        if self.purpose is ModelPurpose.QUERY_ENCODER:
            return need_of(self.original, inputs)
        model = self.original if self.purpose.adapter else self.original.model
        return cast(torch.Tensor, model(**inputs).logits)

    def run(self, batch: Sequence[Encoded]) -> Vector:
        inputs = {name: torch.from_numpy(value) for name, value in model_inputs(batch).items()}
        with torch.inference_mode():
            return np.asarray(self(**inputs).float().numpy(), dtype=np.float32)

    def describe(self) -> ModelManifest:
        weights = hashlib.sha256()
        for parameter in self.parameters():
            weights.update(parameter.detach().contiguous().numpy().data)
        prompts = getattr(self.original, "prompts", None) or {}
        sample = self.tokenizer("sample")["input_ids"]
        return ModelManifest(
            name=self.name,
            purpose=self.purpose,
            fingerprint=weights.hexdigest(),
            dimensions=self.run([Encoded(sample, [0] * len(sample))]).shape[-1],
            max_tokens=self.original.max_seq_length if self.purpose is ModelPurpose.EMBEDDER else RERANKER_TOKENS,
            query_prefix=prompts.get("query") or "",
            passage_prefix=prompts.get("document") or prompts.get("passage") or "",
        )


def need_of(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    """The query encoder's vector and then its logits, each as the mean over a text's tokens."""
    outputs, mask = model(**inputs, output_hidden_states=True), inputs["attention_mask"].unsqueeze(-1)
    return (torch.cat([outputs.hidden_states[-1], outputs.logits], dim=-1) * mask).sum(dim=1) / mask.sum(dim=1)


def _published(name: str, purpose: ModelPurpose) -> torch.nn.Module:
    loader = SentenceTransformer if purpose is ModelPurpose.EMBEDDER else CrossEncoder
    # Many models are published in 16 bits, which ONNX Runtime cannot add on a CPU.
    return loader(name, device="cpu", model_kwargs={"attn_implementation": "eager"}).float()


def _adapted(purpose: ModelPurpose, adapter: Path) -> torch.nn.Module:
    """The public model with our adapter merged into its weights, and our head."""
    base = base_of(purpose, attn_implementation="eager")
    merged = PeftModel.from_pretrained(base, adapter).merge_and_unload().float()
    if purpose is ModelPurpose.JUDGE:
        lighten(merged)
    return cast(torch.nn.Module, merged)


def base_of(purpose: ModelPurpose, **settings: Any) -> Any:
    """The public model that one of our adapters sits on, with a head that is yet to be trained."""
    if purpose is ModelPurpose.JUDGE:
        return load(**settings)
    outputs = sum(HEADS.values()) if purpose is ModelPurpose.READER else len(Wants._fields)
    return AutoModelForTokenClassification.from_pretrained(BASES[purpose], num_labels=outputs, **settings).float()


def on_torch(folder: Path) -> Run:
    """Load a model that could not be exported, and return the function that runs a batch on torch."""
    torch.set_num_threads(1)
    return Network(str(folder / model_cache.ORIGINAL), ModelManifest.read(folder).purpose).run
