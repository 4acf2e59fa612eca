"""The kind of item that holds a text of the LLM's which its source does not bear out."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q
from django.forms import BaseForm
from django.utils.translation import gettext_lazy as _

from dashboard.review.cards import WordingForm
from dashboard.review.faults import in_words, marked
from dashboard.review.kinds import Choice, Kind, register
from dashboard.review.sources import sources_of
from layers.core.llm import Purpose
from layers.core.models import Memory, ReviewItem, Revision
from layers.refinement import proposals
from layers.refinement.proposals import Decision

ACCEPT = Choice(Decision.ACCEPT, "g", _("Accept text"), _("It becomes a memory as the LLM wrote it."), _("Accepted"))
FIX = Choice(
    Decision.EDIT,
    "e",
    _("Fix and accept"),
    _("It becomes a memory in your words."),
    _("Fixed and accepted"),
    dialog="console/review/cards/wording.html",
)
# Not "reject", with which one press in the list would also turn down the skills that are selected.
REJECT = Choice("discard", "w", _("Reject text"), _("No memory is made or changed."), _("Rejected"))
DECISIONS = {ACCEPT: Decision.ACCEPT, FIX: Decision.EDIT, REJECT: Decision.REJECT}


@register
class Proposed(Kind):
    name = proposals.PROPOSAL
    label = _("LLM proposal")
    question = _("Is the LLM's text true to its source?")
    choices = (ACCEPT, FIX, REJECT)
    summary_template = "console/review/proposal/summary.html"
    template = "console/review/proposal/texts.html"
    evidence_template = "console/review/proposal/evidence.html"
    afterwards = _("Nothing is left to decide. The LLM has written a newer text.")
    related = ("proposal", "memory")

    def offered(self, item: ReviewItem) -> list[Choice]:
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
            "excerpts": sources_of(item.memory).excerpts if proposal.purpose == Purpose.CARDS else [],
        }

    def form_for(self, item: ReviewItem, choice: Choice, data: Any) -> BaseForm:
        return WordingForm(data, initial={"text": item.proposal.text})

    def decide(self, *, item: ReviewItem, choice: Choice, actor: str, reason: str, given: Mapping[str, Any]) -> None:
        proposals.decide(item=item, decision=DECISIONS[choice], actor=actor, reason=reason, text=given.get("text", ""))

    def undo(self, *, item: ReviewItem, actor: str) -> None:
        proposals.undo(item=item, actor=actor)

    def taken(self, item: ReviewItem) -> Choice | None:
        return next((choice for choice, decision in DECISIONS.items() if decision == item.decision), None)
