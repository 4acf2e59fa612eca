"""Fitting a LoRA adapter to a public model, on the processor."""

import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from peft import LoraConfig, PeftModel, TaskType, get_peft_model
from transformers import get_scheduler

from layers.language.model_cache import ModelPurpose
from layers.language.model_io import Vector, model_inputs
from layers.language.runtime import batches
from layers.language.tokens import Encoded
from layers.language.torch_models import base_of

Example = TypeVar("Example")
Read = TypeVar("Read", contravariant=True)

RANK = 16
BATCH = 24
# At twice this, the reader learned next to nothing for two epochs.
LEARNING_RATE = 5e-4
# An adapter that is trained further takes smaller steps, or it loses what it knew.
FURTHER_PACE = 0.6
WARM_UP = 0.06
# Examples are sorted by length within runs of this many batches: little padding, yet other batches each epoch.
SORTED_BATCHES = 40
# Drawing the masks is slow on a processor, and a few epochs of an adapter need none.
NO_DROPOUT: dict[str, Any] = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


class Learner(Protocol[Read]):
    model: Any
    head_rate: float

    def length(self, example: Read, /) -> int: ...

    def loss(self, batch: Sequence[Read], /) -> torch.Tensor: ...

    def scores(self, examples: Sequence[Read], /) -> str: ...


def with_adapter(purpose: ModelPurpose, task: TaskType, start: Path | None, *, first_layer: int = 0) -> Any:
    """The base with its own weights frozen. The head and the adapter, new or from `start`, are what learns."""
    base = base_of(purpose, **NO_DROPOUT)
    if start:
        return PeftModel.from_pretrained(base, start, is_trainable=True).float()
    layers = "|".join(map(str, range(first_layer, base.config.num_hidden_layers)))
    linear = rf".*encoder\.layer\.({layers})\..*\.(query|key|value|dense)(_proj)?"
    return get_peft_model(base, LoraConfig(task_type=task, r=RANK, lora_alpha=2 * RANK, target_modules=linear))


def logits_of(model: Any, batch: Sequence[Encoded]) -> torch.Tensor:
    logits: torch.Tensor = model(**{name: torch.from_numpy(one) for name, one in model_inputs(batch).items()}).logits
    return logits


def answers_of(model: Any, texts: Sequence[Encoded]) -> list[Vector]:
    """The logits of each, for scoring."""
    found: dict[int, Vector] = {}
    with torch.inference_mode():
        for places in batches([len(text.ids) for text in texts]):
            found |= zip(places, logits_of(model, [texts[place] for place in places]).numpy(), strict=True)
    return [found[place] for place in range(len(texts))]


def fit(
    learner: Learner[Example],
    epochs: Sequence[Sequence[Example]],
    scored: Mapping[str, Sequence[Example]],
    *,
    folder: Path,
    is_further: bool,
    chance: random.Random,
) -> None:
    """Each epoch has examples of its own. After each, the adapter is saved and its figures are printed."""
    learning = {name: one for name, one in learner.model.named_parameters() if one.requires_grad}
    adapter = [one for name, one in learning.items() if "lora_" in name]
    head = [one for name, one in learning.items() if "lora_" not in name]
    pace = FURTHER_PACE if is_further else 1
    groups = [{"params": adapter, "lr": pace * LEARNING_RATE}, {"params": head, "lr": pace * learner.head_rate}]
    optimizer = torch.optim.AdamW(groups, fused=True)
    steps = sum(-(-len(examples) // BATCH) for examples in epochs)
    schedule = get_scheduler("linear", optimizer, round(WARM_UP * steps), steps)
    for epoch, examples in enumerate(epochs, start=1):
        print(f"Epoch {epoch}: {len(examples):,} examples, {sum(map(learner.length, examples)):,} tokens", flush=True)
        began, losses = time.monotonic(), []
        learner.model.train()
        for batch in _shuffled_batches(examples, learner.length, chance):
            error = learner.loss(batch)
            torch.autograd.backward(error)
            torch.nn.utils.clip_grad_norm_(learning.values(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            losses.append(error.item())
        print(f"  loss {sum(losses) / len(losses):.3f}, {time.monotonic() - began:.0f} s", flush=True)
        learner.model.eval()
        _save(learner.model, folder)
        for name, some in scored.items():
            print(f"  {name}: {learner.scores(some) if some else 'none'}", flush=True)


def _save(model: Any, folder: Path) -> None:
    """In 16 bits, which halves the file."""
    halved = {name: one.half() if one.requires_grad else one for name, one in model.named_parameters()}
    model.save_pretrained(str(folder), state_dict=halved, save_embedding_layers=False)
    (folder / "README.md").unlink()  # an empty form


def _shuffled_batches(
    examples: Sequence[Example], length: Callable[[Example], int], chance: random.Random
) -> Iterator[Sequence[Example]]:
    shuffled, run = chance.sample(examples, len(examples)), SORTED_BATCHES * BATCH
    ordered = [
        one for start in range(0, len(shuffled), run) for one in sorted(shuffled[start : start + run], key=length)
    ]
    batches = [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]
    yield from chance.sample(batches, len(batches))
