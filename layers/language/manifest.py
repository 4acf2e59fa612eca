"""What a converted model's folder holds. The manifest is written last, so it also marks the folder as complete."""

from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
TABLE = "vocabulary.bin"
ORIGINAL = "original"
TOKENIZER = "tokenizer.json"
SENTENCEPIECE = "sentencepiece.model"
ADAPTERS = Path(__file__).with_name("adapters")


class Purpose(StrEnum):
    EMBEDDER = "embedder"
    RERANKER = "reranker"
    READER = "reader"
    JUDGE = "judge"
    QUERY_ENCODER = "query-encoder"

    @property
    def adapter(self) -> Path | None:
        return ADAPTERS / self if self in BASES else None


# These are our own adapters, which training/ makes, and the public models that they sit on.
BASES = {
    Purpose.READER: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    Purpose.JUDGE: "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    Purpose.QUERY_ENCODER: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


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
