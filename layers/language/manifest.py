"""What a converted model's folder holds. The manifest is written last, so it also marks the folder as complete."""

from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
ORIGINAL = "original"
TOKENIZER = "tokenizer.json"
SENTENCEPIECE = "sentencepiece.model"


class Purpose(StrEnum):
    EMBEDDER = "embedder"
    RERANKER = "reranker"


class Manifest(BaseModel, frozen=True):
    name: str
    purpose: Purpose
    fingerprint: str
    """A hash of the original weights: two models of one name or size may still have different spaces."""
    dimensions: int
    max_tokens: int
    query_prefix: str = ""
    passage_prefix: str = ""

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls.model_validate_json((folder / MANIFEST).read_bytes())
