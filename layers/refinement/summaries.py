"""A closed conversation's summary, written in place of the extracted one."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel, Field

from layers.core import llm
from layers.core.llm import Purpose
from layers.core.models import Job, Memory, Sensitivity, State
from layers.core.models.memories import BY_RULES
from layers.episodic.summaries import reword_summary
from layers.language.llm.grounding import summary_faults
from layers.refinement import proposals
from layers.refinement.chores import Chore, Line
from layers.refinement.models import Errand
from layers.working.summaries import CHARACTERS


class Summary(BaseModel):
    summary: Line = Field(min_length=1, max_length=2 * CHARACTERS)


class ClosingSummary(Chore[Summary]):
    """It is written from the extract alone, and so has the same sources and is outdated by the same changes."""

    shape = Summary

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        super().__init__(job, errands)
        wanted = [errand.memory_id for errand in errands if errand.memory_id]
        extracts = Memory.objects.filter(pk__in=wanted, extractor=BY_RULES, state=State.ACTIVE, served__isnull=True)
        self.extracts = extracts.exclude(sensitivity=Sensitivity.HIGH)
        self.text = self.extracts.values_list("text", flat=True).first()

    def material(self) -> object:
        return {"notes": self.text.splitlines()} if self.text else None

    def store(self, answer: Summary) -> Counter[str]:
        if not (memory := self.extracts.filter(text=self.text or "").first()):
            return Counter()
        if faults := summary_faults(answer.summary, memory.text):
            proposals.propose(memory, Purpose.SUMMARY, answer.summary, faults)
            return Counter(proposals=1)
        reword_summary(memory, answer.summary, extractor=llm.extractor(), actor=self.job.actor, reason="reworded")
        return Counter(summaries=1)
