"""The LLM's name and cautions for a skill that mining has worded. A reviewer still has to approve it."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field

from layers.core import llm
from layers.core.models import Job
from layers.language.grounding import summary_faults
from layers.procedural.content import LONGEST_NAME, LONGEST_REMARK, MOST_CAUTIONS
from layers.procedural.models import Skill
from layers.procedural.skills import centre_of, reword
from services.llm.llm_tasks import Line, LlmTask, fitting
from services.llm.models import Errand


class Words(BaseModel):
    name: Line = Field(min_length=1, max_length=LONGEST_NAME)
    cautions: list[Annotated[Line, Field(max_length=LONGEST_REMARK)]] = Field(max_length=5)


class SkillTask(LlmTask[Words]):
    """Asks for a candidate's name and cautions.

    The LLM is shown the skill alone, from which mining has already left out every user's values.
    """

    shape = Words

    def __init__(self, job: Job, errands: Sequence[Errand]) -> None:
        super().__init__(job, errands)
        wanted = [errand.memory_id for errand in errands]
        self.waiting = Skill.objects.filter(pk__in=wanted, state=Skill.State.CANDIDATE, curated=False)
        self.skill = self.waiting.select_related("memory").first()

    def material(self) -> object:
        if self.skill is None:
            return None
        content = self.skill.content
        steps = [f"{step.tool}({', '.join(step.arguments)}) {step.note}".strip() for step in content.steps]
        return {"used_for": content.trigger, "steps": steps[: fitting(steps)], "notes_and_errors": content.cautions}

    def store(self, answer: Words) -> Counter[str]:
        seen = self.skill.memory.version if self.skill else 0
        if not (skill := self.waiting.filter(memory__version=seen).select_related("memory").first()):
            return Counter()
        content, source = skill.content, json.dumps(self.material(), ensure_ascii=False)

        def holds(text: str) -> bool:
            return bool(text.strip()) and not summary_faults(text, source)

        # In a name, capitals are no sign of other names.
        name = answer.name if holds(answer.name.lower()) else content.name
        cautions = list(dict.fromkeys([*content.cautions, *filter(holds, answer.cautions)]))[:MOST_CAUTIONS]
        worded = content.changed({"name": name, "cautions": cautions})
        skill.shown_to_llm = seen
        reword(skill, worded, centre_of(skill), actor=self.job.actor, reason="reworded", extractor=llm.extractor())
        return Counter(["skills" if worded != content else "discarded"])
