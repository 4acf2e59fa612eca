"""The kinds of review item that are about one text: reports, spot checks and the LLM's proposals."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.db.models import Q
from django.forms import BaseForm
from django.utils.translation import gettext_lazy as _

from dashboard.diagnosis.feedback import feedback_on, reached_url
from dashboard.display import highlighted
from dashboard.memories import edits
from dashboard.memories.details import cards_drawn_from
from dashboard.review.conflicts import WordingForm
from dashboard.review.kinds import ReviewChoice, ReviewKind, register, sources_of
from layers.core.llm import LlmPurpose
from layers.core.models import Layer, Memory, ReviewItem, Revision
from layers.core.reviews import SPOT_CHECK
from layers.language.grounding import UngroundedPart
from layers.procedural.models import Run, Skill
from services.llm import proposals
from services.llm.proposals import ProposalDecision
from services.recall.feedback import NEEDS_REVIEW, REPORT
from services.writing import spot_checks
from services.writing.spot_checks import MemoryDecision

# --- Reports and spot checks

KEEP = ReviewChoice(MemoryDecision.KEEP, "y", _("Keep"), _("The memory stays as it is."), _("Kept"))
CONFIRM = ReviewChoice(
    MemoryDecision.CONFIRM, "v", _("Confirm"), _("The memory is true to its source."), _("Confirmed")
)
CORRECT = ReviewChoice(
    MemoryDecision.CORRECT,
    "e",
    edits.CORRECT.label,
    edits.CORRECT.effect,
    _("Corrected"),
    dialog="console/review/cards/wording.html",
)
DOUBT = ReviewChoice(
    MemoryDecision.DOUBT,
    "q",
    _("Mark doubtful"),
    _("It is still recalled, but the prompt block marks it as unsure, and its card or episode too."),
    _("Marked doubtful"),
)
ARCHIVE = ReviewChoice(MemoryDecision.ARCHIVE, "z", edits.ARCHIVE.label, edits.ARCHIVE.effect, _("Archived"))


class ReviewCorrectionForm(forms.Form):
    text = edits.Prose(
        label=_("What is true"),
        required=False,
        widget=forms.Textarea({"rows": 3, "autofocus": True, "data-enter-presses": f"confirm-{CORRECT.value}"}),
    )


class MemoryReview(ReviewKind):
    """What the kinds of item that are about one memory share."""

    summary_template = "console/review/memory/summary.html"
    template = "console/review/memory/statement.html"
    evidence_template = "console/review/memory/evidence.html"
    afterwards = _("Nothing is left to decide. The memory can be changed on its own page.")
    related = ("memory__usage",)

    def offered(self, item: ReviewItem) -> list[ReviewChoice]:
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

    def form_for(self, item: ReviewItem, choice: ReviewChoice, data: Any) -> forms.BaseForm:
        return ReviewCorrectionForm(data, initial={"text": item.memory.text})

    def decide(
        self, *, item: ReviewItem, choice: ReviewChoice, actor: str, reason: str, given: Mapping[str, Any]
    ) -> None:
        text = given.get("text", "")
        spot_checks.decide(item=item, decision=MemoryDecision(choice.value), actor=actor, reason=reason, text=text)

    def undo(self, *, item: ReviewItem, actor: str) -> None:
        spot_checks.undo(item=item, actor=actor)


@register
class ReportReview(MemoryReview):
    """A memory that feedback called wrong or outdated."""

    name = REPORT
    label = _("Reported memory")
    question = _("Is this memory wrong or outdated?")
    choices = (KEEP, CORRECT, ARCHIVE)

    def context(self, item: ReviewItem) -> dict[str, Any]:
        return super().context(item) | {"feedback": feedback_on(item.memory, NEEDS_REVIEW)}


@register
class SpotCheck(MemoryReview):
    """A memory drawn at random, to be checked against its source."""

    name = SPOT_CHECK
    label = _("Spot check")
    question = _("Is this memory true to its source?")
    choices = (CONFIRM, CORRECT, DOUBT, ARCHIVE)


# --- Why a text of the LLM's was held back

# Each fault is a `grounding.Cause` and the words at fault, if any.
Faults = Sequence[Sequence[str]]

OF_WORDS = {
    UngroundedPart.NAME: _("The source does not name “%(words)s”."),
    UngroundedPart.NUMBER: _("The source does not have the number or date “%(words)s”."),
    UngroundedPart.DENIAL: _("The source says the opposite of “%(words)s”."),
    UngroundedPart.WORDS: _("The source does not say “%(words)s”."),
}
OF_THE_WHOLE = {
    UngroundedPart.NUMBER: _("A figure's sign or currency is not the source's."),
    UngroundedPart.LANGUAGE: _("It is in another language than the source."),
    UngroundedPart.DENIAL: _("One of the two denies what the other affirms."),
    UngroundedPart.WORDS: _("Most of its words are not in the source."),
}


def in_words(faults: Faults) -> list[str]:
    """A sentence for each fault."""
    return [
        OF_WORDS[UngroundedPart(cause)] % {"words": words} if words else str(OF_THE_WHOLE[UngroundedPart(cause)])
        for cause, words in faults
    ]


def marked(text: str, faults: Faults) -> str:
    """HTML of the text, with the words at fault marked."""
    longest_first = sorted((words for _cause, words in faults if words), key=len, reverse=True)
    return highlighted(text, "|".join(map(_pattern, longest_first)) or "(?!)")


def _pattern(words: str) -> str:
    """A pattern for the words at fault, outside any longer word or number. A number's fault has lost its commas."""
    if words.replace(".", "").isdecimal():
        return rf"(?<!\d)(?<!\d\.){',?'.join(map(re.escape, words))}(?!\.?\d)"
    return rf"(?<![a-z]){re.escape(words)}(?![a-z])" if words.isascii() else re.escape(words)


# --- The LLM's proposals

ACCEPT = ReviewChoice(
    ProposalDecision.ACCEPT, "g", _("Accept text"), _("It becomes a memory as the LLM wrote it."), _("Accepted")
)
FIX = ReviewChoice(
    ProposalDecision.EDIT,
    "e",
    _("Fix and accept"),
    _("It becomes a memory in your words."),
    _("Fixed and accepted"),
    dialog="console/review/cards/wording.html",
)
# Not "reject", with which one press in the list would also turn down the skills that are selected.
REJECT = ReviewChoice("discard", "w", _("Reject text"), _("No memory is made or changed."), _("Rejected"))
DECISIONS = {ACCEPT: ProposalDecision.ACCEPT, FIX: ProposalDecision.EDIT, REJECT: ProposalDecision.REJECT}


@register
class Proposed(ReviewKind):
    """A text of the LLM's that its source does not bear out."""

    name = proposals.PROPOSAL
    label = _("LLM proposal")
    question = _("Is the LLM's text true to its source?")
    choices = (ACCEPT, FIX, REJECT)
    summary_template = "console/review/proposal/summary.html"
    template = "console/review/proposal/texts.html"
    evidence_template = "console/review/proposal/evidence.html"
    afterwards = _("Nothing is left to decide. The LLM has written a newer text.")
    related = ("proposal", "memory")

    def offered(self, item: ReviewItem) -> list[ReviewChoice]:
        if item.state != ReviewItem.State.OPEN:
            return []
        return [REJECT] if proposals.is_overtaken(item.proposal) else list(self.choices)

    def context(self, item: ReviewItem) -> dict[str, Any]:
        proposal = item.proposal
        versions = Q(*(Q(memory=pk, version=version) for pk, version in proposal.sources.items()), _connector=Q.OR)
        return {
            "proposal": proposal,
            "marked": marked(proposal.text, proposal.faults),
            "faults": in_words(proposal.faults),
            "written_from": Revision.objects.filter(versions).select_related("memory").order_by("memory"),
            "is_overtaken": item.state == ReviewItem.State.OPEN and proposals.is_overtaken(proposal),
            "made": Memory.objects.filter(pk=item.undo["memory"]).first() if item.undo else None,
            "excerpts": sources_of(item.memory).excerpts if proposal.purpose == LlmPurpose.CARDS else [],
        }

    def form_for(self, item: ReviewItem, choice: ReviewChoice, data: Any) -> BaseForm:
        return WordingForm(data, initial={"text": item.proposal.text})

    def decide(
        self, *, item: ReviewItem, choice: ReviewChoice, actor: str, reason: str, given: Mapping[str, Any]
    ) -> None:
        proposals.decide(item=item, decision=DECISIONS[choice], actor=actor, reason=reason, text=given.get("text", ""))

    def undo(self, *, item: ReviewItem, actor: str) -> None:
        proposals.undo(item=item, actor=actor)

    def taken(self, item: ReviewItem) -> ReviewChoice | None:
        return next((choice for choice, decision in DECISIONS.items() if decision == item.decision), None)
