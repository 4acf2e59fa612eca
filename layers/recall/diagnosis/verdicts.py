"""What a diagnosis can say, in the order of the stages that a statement passes on its way to a prompt."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import models
from django.utils.translation import gettext_lazy as _


class Verdict(models.TextChoices):
    NEVER_SAID = "never_said", _("Never said")
    WRITE_REFUSED = "write_refused", _("A write was refused")
    OTHER_USER = "other_user", _("Said under another user id")
    SKIPPED = "skipped", _("Skipped on writing")
    JOB_FAILED = "job_failed", _("Its job failed")
    NOT_YET_WRITTEN = "not_yet_written", _("Not yet written")
    SUPERSEDED = "superseded", _("Superseded")
    EXPIRED = "expired", _("Expired")
    FORGOTTEN = "forgotten", _("Forgotten")
    NO_RECALL = "no_recall", _("No recall was made")
    GATED = "gated", _("The query was gated")
    FILTERED_OUT = "filtered_out", _("Filtered out")
    BELOW_THRESHOLD = "below_threshold", _("Below the threshold")
    MASKED = "masked", _("Masked in this conversation")
    OVER_BUDGET = "over_budget", _("Over budget")
    LOADED = "loaded", _("Loaded after all")


@dataclass(frozen=True)
class Diagnosis:
    """Its words are in the language that is active, and quote nobody."""

    verdict: Verdict
    explanation: str
    fix: str = ""
    memory_id: UUID | None = None
    message_id: int | None = None
    """The row of the message that made no memory in time."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """The numbers, times and ids behind the explanation, as JSON."""

    @property
    def progress(self) -> int:
        return list(Verdict).index(self.verdict)
