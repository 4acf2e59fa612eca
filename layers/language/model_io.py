"""What goes into our models and what comes out, for the code that serves them and the code that converts them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from layers.language.tokens import Encoded

JUDGE_TOKENS = 80

Vector = NDArray[np.float32]
Run = Callable[[Sequence[Encoded]], Vector]
"""A row for each text of a batch."""


class Wants(NamedTuple):
    """The odds of each kind of request, in the order of the model's outputs. They sum to one."""

    general: float = 0
    """Knowledge or work that nothing about the user bears on."""
    task: float = 0
    fact: float = 0
    many: float = 0
    """Every instance of something: a list, a count, an order of events."""
    past: float = 0
    """How something was before it changed."""
    greeting: float = 0
    """It only opens a conversation."""


class JudgeOdds(NamedTuple):
    """What the new statement does to the old one, in the order of the model's outputs. They sum to one."""

    replaces: float
    conflicts: float
    repeats: float
    stands_beside: float


def model_inputs(batch: Sequence[Encoded]) -> dict[str, NDArray[np.int64]]:
    """Pad a batch of encoded texts into the three arrays that a model takes."""
    ids, mask, types = np.zeros((3, len(batch), max(len(text.ids) for text in batch)), dtype=np.int64)
    for row, text in enumerate(batch):
        end = len(text.ids)
        ids[row, :end], mask[row, :end], types[row, :end] = text.ids, 1, text.type_ids
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}


def softmax(logits: Vector) -> Vector:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
