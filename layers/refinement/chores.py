"""The form that every kind of the LLM's work has: gather the material, ask, and store what holds up."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, ClassVar, Generic

from pydantic import AfterValidator

from layers.core.models import Job
from layers.language.llm.replies import Shape
from layers.refinement.models import Errand

# Ollama silently cuts a prompt at 4,096 tokens, and a Chinese character may take more than one.
MATERIAL_BYTES = 7000

Line = Annotated[str, AfterValidator(lambda text: " ".join(text.split()))]


class Chore(ABC, Generic[Shape]):
    """The work on a batch of one owner's errands. Making it reads the database, and writes nothing."""

    shape: type[Shape]
    batch: ClassVar[int] = 1

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        self.job, self.errands = job, errands

    @abstractmethod
    def material(self) -> object:
        """None if there is no longer anything to ask. It may leave the last of `errands` for another call."""

    def check(self, answer: Shape) -> None:
        """Raise `BadReply` if it is no answer to this material."""

    @abstractmethod
    def store(self, answer: Shape) -> Counter[str]:
        """It is called under the owner's lock, some time after `material`. It counts what it did."""


def fitting(texts: Sequence[str]) -> int:
    """How many of them, from the first, go into one prompt. Always at least one."""
    room = MATERIAL_BYTES
    for count, text in enumerate(texts):
        if (room := room - len(text.encode())) < 0:
            return max(count, 1)
    return len(texts)
