"""A diagnosis as a page shows it, and the forms that ask for one and apply its fixes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard import lists
from dashboard.admin.base import refusals_shown
from dashboard.display import url_of
from dashboard.memories import edits
from dashboard.memories.edits import Prose
from dashboard.transcripts import Excerpt, excerpts
from layers.core.errors import EmbedderMismatch
from layers.core.models import EndUser, Feedback, Job, Layer, Memory, ReviewItem, Trace, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.models.owners import ID_LENGTH
from layers.language.model_cache import ModelUnavailable
from layers.semantic import editing
from layers.semantic.bookkeeping import REPLACEMENT
from layers.semantic.editing import LONGEST_TEXT
from layers.working.models import Message
from services.recall.diagnosis.causes import Cause, Diagnosis, version_at
from services.recall.diagnosis.complaints import DAYS_BY_DEFAULT
from services.recall.diagnosis.lookup import LONGEST_COMPLAINT
from services.recall.request import LARGEST_BUDGET

# --- Stages on the way to a prompt

# Each with the verdicts that end there.
STAGES = [
    (pgettext_lazy("stage", "Received"), {Cause.NEVER_SAID, Cause.WRITE_REFUSED, Cause.OTHER_USER}),
    (pgettext_lazy("stage", "Written"), {Cause.SKIPPED, Cause.JOB_FAILED, Cause.NOT_YET_WRITTEN}),
    (pgettext_lazy("stage", "Current"), {Cause.SUPERSEDED, Cause.EXPIRED, Cause.FORGOTTEN}),
    (pgettext_lazy("stage", "Searched"), {Cause.NO_RECALL, Cause.GATED, Cause.FILTERED_OUT}),
    (pgettext_lazy("stage", "Relevant"), {Cause.BELOW_THRESHOLD}),
    (pgettext_lazy("stage", "In the prompt"), {Cause.MASKED, Cause.OVER_BUDGET}),
]


@dataclass(frozen=True)
class DiagnosisStage:
    label: StrOrPromise
    state: str
    """One of `passed`, `lost` and `unreached`."""


def stages_of(verdict: Cause) -> list[DiagnosisStage]:
    """Every stage on a statement's way to a prompt, marked by how far the verdict says that it got."""
    lost = next((place for place, (_, verdicts) in enumerate(STAGES) if verdict in verdicts), len(STAGES))
    return [
        DiagnosisStage(label, "passed" if place < lost else "lost" if place == lost else "unreached")
        for place, (label, _) in enumerate(STAGES)
    ]


# --- Forms

LIVE, DRAFT = "live", "draft"


@contextmanager
def searching(form: forms.BaseForm) -> Iterator[None]:
    """Turn what keeps a search from running into an error of the form. The view goes on after the block."""
    try:
        with refusals_shown(form):
            yield
    except ModelUnavailable as error:
        form.add_error(None, gettext("A model that this recall needs is not available. %(why)s") % {"why": error})
    except EmbedderMismatch as error:
        form.add_error(None, gettext("The stored memories cannot be searched at present. %(why)s") % {"why": error})


class WhyNotForm(forms.Form):
    """Asks why one turn did not load something. Its values live in the URL."""

    missing = forms.CharField(
        label=_("What should it have remembered?"),
        max_length=LONGEST_COMPLAINT,
        widget=forms.TextInput(
            {"placeholder": _("Such as: she is allergic to peanuts"), "autocomplete": "off", "data-key": "/"}
        ),
    )
    memory = forms.UUIDField(required=False, widget=forms.HiddenInput)
    """The one that is meant, picked from the nearest."""


class ComplaintForm(WhyNotForm):
    """Asks the same of all a user's turns over some days."""

    user = forms.CharField(label=_("End user"), max_length=ID_LENGTH, strip=False, widget=lists.UserInput)

    def __init__(self, given: dict[str, Any]) -> None:
        """Fill in the days that are left out, so that the page shows which it searched."""
        today = timezone.localdate()
        days = {"since": today - timedelta(days=DAYS_BY_DEFAULT - 1), "until": today}
        if given.get("until"):
            days["since"] = lists.FIRST_DAY
        given = days | {name: value for name, value in given.items() if value}
        super().__init__(given if "missing" in given else None, initial=given)
        self.fields |= {day.name: day.field for day in lists.days("created_at")}
        for name in days:
            self.fields[name].required = True


class ReplayForm(forms.Form):
    policy = forms.ChoiceField(choices=[(LIVE, LIVE), (DRAFT, DRAFT)], required=False)
    budget = forms.IntegerField(label=_("Budget in tokens"), min_value=0, max_value=LARGEST_BUDGET, required=False)


class CardForm(forms.Form):
    text = Prose(
        label=_("The card's text"),
        max_length=editing.LONGEST_TEXT,
        help_text=_("One lasting fact, as the user would say it. The message stays its source."),
    )


class FeedbackForm(forms.Form):
    memory = forms.UUIDField()
    verdict = forms.ChoiceField(choices=Feedback.Verdict.choices)


class GoldenForm(forms.Form):
    """What a turn's golden question should expect. With neither field, it expects what the turn loaded."""

    memory = forms.UUIDField(required=False)
    message = forms.IntegerField(required=False)


# --- The diagnosis

ENDED = (Cause.SUPERSEDED, Cause.EXPIRED, Cause.FORGOTTEN)
PINNING_HELPS = (Cause.GATED, Cause.BELOW_THRESHOLD, Cause.MASKED)


@dataclass(frozen=True)
class ShownDiagnosis:
    """A diagnosis with the rows that it names, and the fixes that are open today."""

    diagnosis: Diagnosis
    workspace: Workspace
    trace: Trace | None

    @property
    def stages(self) -> list[DiagnosisStage]:
        return stages_of(self.diagnosis.verdict)

    @cached_property
    def found(self) -> list[Memory]:
        return self._memories([self.diagnosis.memory_id])

    @property
    def memory(self) -> Memory | None:
        return next(iter(self.found), None)

    @property
    def words_then(self) -> str:
        """The memory's text at the time of the turn. Empty unless it has been reworded since."""
        then = self.memory and self.trace and version_at(self.memory, self.trace.created_at)
        return then.text if then and self.memory and then.text != self.memory.text else ""

    @cached_property
    def message(self) -> Message | None:
        owned = Message.objects.filter(conversation__end_user__workspace=self.workspace)
        return owned.filter(pk=self.diagnosis.message_id or 0).select_related("conversation__end_user", "job").first()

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
    def other_user(self) -> EndUser | None:
        is_theirs = self.message and self.diagnosis.verdict is Cause.OTHER_USER
        return self.message.conversation.end_user if self.message and is_theirs else None

    @property
    def card_form(self) -> CardForm | None:
        """The form that makes a card of the message, if no memory holds its statement."""
        has_none = self.diagnosis.verdict in (Cause.SKIPPED, Cause.FORGOTTEN) and not self.memory
        if not (has_none and self.message and self.message.text):
            return None
        return CardForm(initial={"text": Truncator(self.message.text).chars(LONGEST_TEXT)})

    @property
    def failed_job(self) -> Job | None:
        job = self.message.job if self.message and self.diagnosis.verdict is Cause.JOB_FAILED else None
        return job if job and job.state == Job.State.FAILED else None

    @property
    def edit(self) -> edits.MemoryEdit | None:
        """The edit that would help, if any: restoring the memory or pinning it."""
        if self.memory is None or self.memory.layer == Layer.PROCEDURAL:
            return None
        if self.memory.state not in CURRENT_STATES:
            return edits.RESTORE if self.diagnosis.verdict in ENDED else None
        return edits.PIN if self.diagnosis.verdict in PINNING_HELPS and not self.memory.pinned else None

    @property
    def is_mended(self) -> bool:
        """Whether the memory was missing then, and is current today."""
        was_missing = self.diagnosis.verdict in (*ENDED, Cause.SKIPPED, Cause.JOB_FAILED)
        return bool(was_missing and self.memory and self.memory.state in CURRENT_STATES and not self.memory.outdated)

    @property
    def replacement_url(self) -> str:
        if self.memory is None or self.diagnosis.verdict is not Cause.SUPERSEDED:
            return ""
        item = self.memory.reviews.filter(kind=REPLACEMENT, state=ReviewItem.State.NOTICE).order_by("pk").last()
        return reverse("admin:review_item", args=[item.pk]) if item else ""

    @property
    def needed_budget(self) -> int | None:
        evidence = self.diagnosis.evidence
        return min(evidence["total"] + evidence["more"], LARGEST_BUDGET) if "more" in evidence else None

    @property
    def replay_url(self) -> str:
        """The address of a replay with enough budget. Empty where the turn would still have nothing to load."""
        if not (self.trace and self.memory and self.memory.state in CURRENT_STATES):
            return ""
        return url_of(self.trace, "replay") + (f"?budget={self.needed_budget}" if self.needed_budget else "")

    @property
    def can_be_golden(self) -> bool:
        return bool(self.trace and (self.memory or self.message)) and self.diagnosis.verdict is not Cause.OTHER_USER

    def _memories(self, ids: list[object]) -> list[Memory]:
        places = {str(pk): place for place, pk in enumerate(ids) if pk}
        return sorted(Memory.objects.filter(workspace=self.workspace, pk__in=places), key=lambda m: places[str(m.pk)])
