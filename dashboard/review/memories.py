"""The two kinds of item that are about one memory: reports from feedback, and spot checks."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from dashboard.diagnosis.feedback import feedback_on, reached_url
from dashboard.memories import edits
from dashboard.memories.lineage import cards_drawn_from
from dashboard.review.kinds import Choice, Kind, register
from dashboard.review.sources import sources_of
from layers.consolidation import judging
from layers.consolidation.judging import Decision
from layers.core.models import Layer, ReviewItem
from layers.core.reviews import SPOT_CHECK
from layers.procedural.models import Run, Skill
from layers.recall.feedback import NEEDS_REVIEW, REPORT

KEEP = Choice(Decision.KEEP, "y", _("Keep"), _("The memory stays as it is."), _("Kept"))
CONFIRM = Choice(Decision.CONFIRM, "v", _("Confirm"), _("The memory is true to its source."), _("Confirmed"))
CORRECT = Choice(
    Decision.CORRECT,
    "e",
    edits.CORRECT.label,
    edits.CORRECT.effect,
    _("Corrected"),
    dialog="console/review/cards/wording.html",
)
DOUBT = Choice(
    Decision.DOUBT,
    "q",
    _("Mark doubtful"),
    _("It is still recalled, but the prompt block marks it as unsure, and its card or episode too."),
    _("Marked doubtful"),
)
ARCHIVE = Choice(Decision.ARCHIVE, "z", edits.ARCHIVE.label, edits.ARCHIVE.effect, _("Archived"))


class CorrectionForm(forms.Form):
    text = edits.Prose(
        label=_("What is true"),
        required=False,
        widget=forms.Textarea({"rows": 3, "autofocus": True, "data-enter-presses": f"confirm-{CORRECT.value}"}),
    )


class OneMemory(Kind):
    summary_template = "console/review/memory/summary.html"
    template = "console/review/memory/statement.html"
    evidence_template = "console/review/memory/evidence.html"
    afterwards = _("Nothing is left to decide. The memory can be changed on its own page.")
    related = ("memory__usage",)

    def offered(self, item: ReviewItem) -> list[Choice]:
        if item.state != ReviewItem.State.OPEN:
            return []
        if item.memory.layer == Layer.PROCEDURAL:
            return [KEEP]
        return [choice for choice in self.choices if not (choice is CORRECT and edits.has_fields(item.memory))]

    def context(self, item: ReviewItem) -> dict[str, Any]:
        memory = item.memory
        return {
            "memory": memory,
            "sources": sources_of(memory),
            "drawn": cards_drawn_from(memory),
            "skill": Skill.objects.filter(memory=memory).first(),
            "run": Run.objects.filter(episode=memory).only("task").first(),
            "editor_url": edits.has_fields(memory) and edits.editor_url(memory),
            "turns_url": reached_url(memory),
        }

    def form_for(self, item: ReviewItem, choice: Choice, data: Any) -> forms.BaseForm:
        return CorrectionForm(data, initial={"text": item.memory.text})

    def decide(self, *, item: ReviewItem, choice: Choice, actor: str, reason: str, given: Mapping[str, Any]) -> None:
        text = given.get("text", "")
        judging.decide(item=item, decision=Decision(choice.value), actor=actor, reason=reason, text=text)

    def undo(self, *, item: ReviewItem, actor: str) -> None:
        judging.undo(item=item, actor=actor)


@register
class Report(OneMemory):
    name = REPORT
    label = _("Reported memory")
    question = _("Is this memory wrong or outdated?")
    choices = (KEEP, CORRECT, ARCHIVE)

    def context(self, item: ReviewItem) -> dict[str, Any]:
        return super().context(item) | {"feedback": feedback_on(item.memory, NEEDS_REVIEW)}


@register
class SpotCheck(OneMemory):
    name = SPOT_CHECK
    label = _("Spot check")
    question = _("Is this memory true to its source?")
    choices = (CONFIRM, CORRECT, DOUBT, ARCHIVE)
