"""The LLM's view of a conflict, which the review page offers as its suggestion."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from layers.core import llm
from layers.core.embeddings import text_digest
from layers.core.models import Job, Memory, ReviewItem
from layers.language.llm.failures import BadReply
from layers.refinement.chores import Chore, Line, fitting
from layers.refinement.errands import OF_SEALED
from layers.refinement.models import Advice, Errand


class Verdict(BaseModel):
    pair: int
    keep: Literal["both", "new", "old", "ask"]
    why: Line = Field(max_length=500)


class Verdicts(BaseModel):
    verdicts: list[Verdict]


class Clashes(Chore[Verdicts]):
    shape, batch = Verdicts, 8

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        still_open = ReviewItem.objects.filter(state=ReviewItem.State.OPEN).select_related("memory", "other")
        still_open = still_open.exclude(OF_SEALED)
        items = [still_open.filter(pk=errand.item_id).first() if errand.item_id else None for errand in errands]
        count = fitting([_texts(item) if item else "" for item in items])
        super().__init__(job, errands[:count])
        self.items = dict(enumerate(filter(None, items[:count]), start=1))

    def material(self) -> object:
        pairs = [
            {"pair": number, "older": _side(item.memory), "newer": _side(item.other)}
            for number, item in self.items.items()
            if item.other
        ]
        return {"pairs": pairs} if pairs else None

    def check(self, answer: Verdicts) -> None:
        if sorted(verdict.pair for verdict in answer.verdicts) != list(self.items):
            raise BadReply("The model's reply does not judge each pair once.")

    def store(self, answer: Verdicts) -> Counter[str]:
        for verdict in answer.verdicts:
            item = self.items[verdict.pair]
            given = {"decision": verdict.keep, "reason": verdict.why, "words": text_digest(_texts(item))}
            Advice.objects.update_or_create(item=item, defaults=given | {"extractor": llm.extractor()})
        return Counter(advice=len(answer.verdicts))


def advice_on(item: ReviewItem) -> Advice | None:
    """Unless either card has been reworded since."""
    return Advice.objects.filter(item=item, words=text_digest(_texts(item))).first()


def _texts(item: ReviewItem) -> str:
    return f"{item.memory.text}\n{item.other.text if item.other else ''}"


def _side(memory: Memory) -> dict[str, str]:
    return {"said_on": memory.said_on.isoformat(), "text": memory.text}
