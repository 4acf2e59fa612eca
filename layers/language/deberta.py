"""The judge's base, a DeBERTa that tells entailment from contradiction, and what makes it light enough to serve."""

import base64
import json
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from sentencepiece import sentencepiece_model_pb2 as sentencepiece
from transformers import AutoModelForSequenceClassification

from layers.language.manifest import BASES, TOKENIZER, Purpose
from layers.language.statements.judge import JUDGE_TOKENS, Odds

# Each of the judge's odds starts from the base's row that is most like it.
_LIKE = {"replaces": "contradiction", "conflicts": "contradiction", "repeats": "entailment", "stands_beside": "neutral"}


def load(**settings: Any) -> Any:
    """With the judge's head."""
    model = AutoModelForSequenceClassification.from_pretrained(BASES[Purpose.JUDGE], **settings).float()
    rows = [model.config.label2id[_LIKE[name]] for name in Odds._fields]
    head = torch.nn.Linear(model.classifier.in_features, len(rows))
    head.load_state_dict({name: weights[rows] for name, weights in model.classifier.state_dict().items()})
    model.classifier = head
    _drop_far_distances(model.deberta.encoder)
    return model


@torch.no_grad()
def lighten(model: Any) -> None:
    """For export. The model can no longer be trained."""
    embeddings, encoder = model.deberta.embeddings, model.deberta.encoder
    embeddings.word_embeddings = _ByteTable(embeddings.word_embeddings.weight)
    distances = encoder.get_rel_embedding().unsqueeze(0)
    for attention in (layer.attention.self for layer in encoder.layer):
        attention.share_att_key = False
        attention.pos_key_proj = _Constant(attention.key_proj(distances))
        attention.pos_query_proj = _Constant(attention.query_proj(distances))


def vocabulary() -> bytes:
    """As a SentencePiece model, which takes a sixth of the memory of the file that it is made from."""
    published = json.loads(Path(hf_hub_download(BASES[Purpose.JUDGE], TOKENIZER)).read_bytes())
    model = sentencepiece.ModelProto()  # type: ignore[attr-defined]
    (table,) = (step for step in published["normalizer"]["normalizers"] if step["type"] == "Precompiled")
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(table["precompiled_charsmap"])
    types = {mark["id"]: model.SentencePiece.CONTROL for mark in published["added_tokens"]}
    types[published["model"]["unk_id"]] = model.SentencePiece.UNKNOWN
    for place, (piece, score) in enumerate(published["model"]["vocab"]):
        model.pieces.add(piece=piece, score=score, type=types.get(place, model.SentencePiece.NORMAL))
    return bytes(model.SerializeToString())


def _drop_far_distances(encoder: Any) -> None:
    """Each token is scored against 512 distances. Dropping those that never occur changes no result."""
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
