"""The cache of converted models, which every hub and process on a machine shares."""

import hashlib
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel


class ModelUnavailable(Exception):
    """A model cannot be had. The message says why, and is safe to show and to log."""


# The files of a converted model's folder. The manifest is written last, so it also marks the folder as complete.
MANIFEST = "manifest.json"
GRAPH = "model.onnx"
TABLE = "vocabulary.bin"
ORIGINAL = "original"
TOKENIZER = "tokenizer.json"
SENTENCEPIECE = "sentencepiece.model"
ADAPTERS = Path(__file__).with_name("adapters")

# The converter's exit status when the model could not be fetched.
DOWNLOAD_FAILED = 3
# Raise it when the converter's output changes, so that cached models are converted again.
LAYOUT = 3


class ModelPurpose(StrEnum):
    """The job that a model does for us."""

    EMBEDDER = "embedder"
    RERANKER = "reranker"
    READER = "reader"
    JUDGE = "judge"
    QUERY_ENCODER = "query-encoder"

    @property
    def adapter(self) -> Path | None:
        """The folder of our own adapter for this job, if it has one."""
        return ADAPTERS / self if self in BASES else None


# These are our own adapters, which training/ makes, and the public models that they sit on.
BASES = {
    ModelPurpose.READER: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ModelPurpose.JUDGE: "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    ModelPurpose.QUERY_ENCODER: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


class ModelManifest(BaseModel, frozen=True):
    """What is known of a converted model without loading it."""

    name: str
    purpose: ModelPurpose
    fingerprint: str
    """A hash of the original weights: two models of one name or size may still have different spaces."""
    dimensions: int
    max_tokens: int
    query_prefix: str = ""
    passage_prefix: str = ""

    @classmethod
    def read(cls, folder: Path) -> "ModelManifest":
        return cls.model_validate_json((folder / MANIFEST).read_bytes())


def obtain(cache: Path, purpose: ModelPurpose, name: str, announce: Callable[[str], None]) -> Path:
    """Return the folder of a model on Hugging Face or on disk, downloading and converting it the first time."""
    folder = cache / "models" / _folder_name(purpose, name)
    if (folder / MANIFEST).exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / MANIFEST).exists():
            announce(f"Downloading and converting the {purpose} {name}. This happens once.")
            _convert(purpose, name, folder)
    return folder


def _folder_name(purpose: ModelPurpose, name: str) -> str:
    source = Path(name)
    # A model on disk can be retrained in place, so its files' sizes and times are part of its name.
    files = sorted(path for path in source.rglob("*") if path.is_file()) if source.is_dir() else []
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    if purpose.adapter:
        return f"{purpose}-{_digest_of(purpose.adapter, name)}"
    digest = hashlib.sha256(repr((LAYOUT, purpose.value, name, stamps)).encode()).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9.-]', '_', source.name)[:80]}-{digest}"


def _digest_of(adapter: Path, base: str) -> str:
    weights = b"".join(path.read_bytes() for path in sorted(adapter.iterdir()))
    return hashlib.sha256(repr((LAYOUT, base)).encode() + weights).hexdigest()[:12]


def _convert(purpose: ModelPurpose, name: str, folder: Path) -> None:
    """Run the converter in a process of its own. Raise `ModelUnavailable` if it fails."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    command = [sys.executable, "-P", "-m", "layers.language.convert", purpose, name, str(folder)]
    status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.__stderr__, check=False).returncode
    if status == 0:
        return
    shutil.rmtree(folder)
    if status == DOWNLOAD_FAILED:
        otherwise = (
            "Check the connection, or copy the models' cache from a machine that has them."
            if purpose.adapter
            else f"Check the connection and the name, or set MEMORYHUB_{purpose.upper()} to a folder that holds it."
        )
        raise ModelUnavailable(
            f"The {purpose} {name} could not be loaded. Its first use needs a network that reaches huggingface.co. "
            + otherwise
        )
    raise ModelUnavailable(f"Converting the {purpose} {name} ended with status {status}. It needs 4.2 GB of memory.")
