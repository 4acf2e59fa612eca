"""Training the query encoder against the embedder's unchanged vectors of statements."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from peft import TaskType
from torch.nn.functional import cross_entropy, normalize

from layers.language.encoders import Embedder
from layers.language.model_cache import BASES, ModelPurpose
from layers.language.model_io import Wants, model_inputs
from layers.language.tokens import SentencePieceTokenizer
from layers.language.torch_models import need_of
from training import adapters
from training.needs import Request

SCALE = 20
# "None of them" competes with the statements at this cosine. So a cosine means the same for every request.
NONE_AT = 0.45
# A statement this near to the needed one is likely to be needed too, and is no rival.
TWINS_FROM = 0.7
WANTS_WEIGHT = 0.7
FIRST_LAYER = 3


class QueryEncoder:
    head_rate = 1e-2

    def __init__(self, start: Path | None, statements: Sequence[str], embedder: Embedder) -> None:
        pieces = hf_hub_download(BASES[ModelPurpose.QUERY_ENCODER], "sentencepiece.bpe.model")
        self.tokenizer = SentencePieceTokenizer(Path(pieces), embedder.manifest.max_tokens)
        self.model = adapters.with_adapter(
            ModelPurpose.QUERY_ENCODER, TaskType.TOKEN_CLS, start, first_layer=FIRST_LAYER
        )
        self._embedder, self._places = embedder, {text: place for place, text in enumerate(statements)}
        self._vectors = torch.from_numpy(np.stack(embedder.embed_passages(statements)))

    def length(self, request: Request) -> int:
        return len(self.tokenizer.encode(request.text).ids)

    def loss(self, batch: Sequence[Request]) -> torch.Tensor:
        vectors, logits = self._outputs(batch)
        kinds = torch.tensor([Wants._fields.index(request.wants) for request in batch])
        total, none = WANTS_WEIGHT * cross_entropy(logits, kinds), len(self._places)
        for vector, request in zip(vectors, batch, strict=True):
            if request.statement:
                cosines, wanted = self._vectors @ vector, self._places.get(request.needed, none)
                if request.needed:
                    twins = self._vectors @ self._vectors[wanted] >= TWINS_FROM
                    twins[wanted] = False
                    cosines = cosines.masked_fill(twins, -1)
                field = SCALE * torch.cat([cosines, torch.tensor([NONE_AT])])
                total = total + cross_entropy(field, torch.tensor(wanted)) / len(batch)
        return total

    def scores(self, requests: Sequence[Request]) -> str:
        """Each needed statement is looked for among the others that are kept aside."""
        with torch.inference_mode():
            outputs = [self._outputs([request]) for request in requests]
        kinds = fmean(
            Wants._fields[int(one[1].argmax())] == its.wants for one, its in zip(outputs, requests, strict=True)
        )
        field = list(dict.fromkeys(request.needed for request in requests if request.needed))
        vectors = np.stack(self._embedder.embed_passages(field))
        found: dict[str, list[bool]] = {"encoder": [], "embedder": []}
        for (vector, _), request in zip(outputs, requests, strict=True):
            if request.needed:
                for name, query in zip(
                    found, (vector[0].numpy(), self._embedder.embed_query(request.text)), strict=True
                ):
                    found[name].append(field.index(request.needed) in np.argsort(-(vectors @ query))[:5])
        shares = ", ".join(f"{name} {fmean(hits):.1%}" for name, hits in found.items())
        return f"recall@5 among {len(field)}: {shares}; kinds right {kinds:.1%} of {len(requests)}"

    def _outputs(self, batch: Sequence[Request]) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = model_inputs([self.tokenizer.encode(request.text) for request in batch])
        both = need_of(self.model, {name: torch.from_numpy(one) for name, one in inputs.items()})
        return normalize(both[:, : -len(Wants._fields)]), both[:, -len(Wants._fields) :]
