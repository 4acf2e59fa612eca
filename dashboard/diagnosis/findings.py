"""A diagnosis as a page shows it: with the rows that it names, and the fixes that are open today."""

from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse
from django.utils.text import Truncator

from dashboard.diagnosis.forms import CardForm
from dashboard.diagnosis.stages import Stage, stages_of
from dashboard.links import url_of
from dashboard.memories import edits
from dashboard.transcripts import Excerpt, excerpts
from layers.core.models import Job, Layer, Memory, ReviewItem, Subject, Trace, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.recall.asks import LARGEST_BUDGET
from layers.recall.diagnosis.storing import version_at
from layers.recall.diagnosis.verdicts import Diagnosis, Verdict
from layers.semantic.bookkeeping import REPLACEMENT
from layers.semantic.editing import LONGEST_TEXT
from layers.working.models import Message

ENDED = (Verdict.SUPERSEDED, Verdict.EXPIRED, Verdict.FORGOTTEN)
PINNING_HELPS = (Verdict.GATED, Verdict.BELOW_THRESHOLD, Verdict.MASKED)


@dataclass(frozen=True)
class Finding:
    diagnosis: Diagnosis
    workspace: Workspace
    trace: Trace | None

    @property
    def stages(self) -> list[Stage]:
        return stages_of(self.diagnosis.verdict)

    @cached_property
    def found(self) -> list[Memory]:
        return self._memories([self.diagnosis.memory_id])

    @property
    def memory(self) -> Memory | None:
        return next(iter(self.found), None)

    @property
    def words_then(self) -> str:
        """Empty unless it has been reworded since the turn."""
        then = self.memory and self.trace and version_at(self.memory, self.trace.created_at)
        return then.text if then and self.memory and then.text != self.memory.text else ""

    @cached_property
    def message(self) -> Message | None:
        owned = Message.objects.filter(conversation__subject__workspace=self.workspace)
        return owned.filter(pk=self.diagnosis.message_id or 0).select_related("conversation__subject", "job").first()

    @property
    def excerpt(self) -> Excerpt | None:
        return excerpts([self.message])[0] if self.message else None

    @cached_property
    def nearest(self) -> list[Memory]:
        return self._memories(self.diagnosis.evidence.get("nearest", []))

    @cached_property
    def successors(self) -> list[Memory]:
        return self._memories([self.diagnosis.evidence.get("replaced_by")])

    @property
    def other_user(self) -> Subject | None:
        is_theirs = self.message and self.diagnosis.verdict is Verdict.OTHER_USER
        return self.message.conversation.subject if self.message and is_theirs else None

    @property
    def card_form(self) -> CardForm | None:
        has_none = self.diagnosis.verdict in (Verdict.SKIPPED, Verdict.FORGOTTEN) and not self.memory
        if not (has_none and self.message and self.message.text):
            return None
        return CardForm(initial={"text": Truncator(self.message.text).chars(LONGEST_TEXT)})

    @property
    def failed_job(self) -> Job | None:
        job = self.message.job if self.message and self.diagnosis.verdict is Verdict.JOB_FAILED else None
        return job if job and job.state == Job.State.FAILED else None

    @property
    def edit(self) -> edits.Edit | None:
        if self.memory is None or self.memory.layer == Layer.PROCEDURAL:
            return None
        if self.memory.state not in CURRENT_STATES:
            return edits.RESTORE if self.diagnosis.verdict in ENDED else None
        return edits.PIN if self.diagnosis.verdict in PINNING_HELPS and not self.memory.pinned else None

    @property
    def is_mended(self) -> bool:
        """What kept it out of the store then is over."""
        was_missing = self.diagnosis.verdict in (*ENDED, Verdict.SKIPPED, Verdict.JOB_FAILED)
        return bool(was_missing and self.memory and self.memory.state in CURRENT_STATES and not self.memory.outdated)

    @property
    def replacement_url(self) -> str:
        if self.memory is None or self.diagnosis.verdict is not Verdict.SUPERSEDED:
            return ""
        item = self.memory.reviews.filter(kind=REPLACEMENT, state=ReviewItem.State.NOTICE).order_by("pk").last()
        return reverse("admin:review_item", args=[item.pk]) if item else ""

    @property
    def needed_budget(self) -> int | None:
        evidence = self.diagnosis.evidence
        return min(evidence["total"] + evidence["more"], LARGEST_BUDGET) if "more" in evidence else None

    @property
    def replay_url(self) -> str:
        """Empty where the turn would still have nothing to load."""
        if not (self.trace and self.memory and self.memory.state in CURRENT_STATES):
            return ""
        return url_of(self.trace, "replay") + (f"?budget={self.needed_budget}" if self.needed_budget else "")

    @property
    def can_be_golden(self) -> bool:
        return bool(self.trace and (self.memory or self.message)) and self.diagnosis.verdict is not Verdict.OTHER_USER

    def _memories(self, ids: list[object]) -> list[Memory]:
        places = {str(pk): place for place, pk in enumerate(ids) if pk}
        return sorted(Memory.objects.filter(workspace=self.workspace, pk__in=places), key=lambda m: places[str(m.pk)])
