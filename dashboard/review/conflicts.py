"""The two kinds of item that set one card against another: conflicts, and automatic replacements."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from dashboard.diagnosis.feedback import reached_url
from dashboard.memories.edits import Prose
from dashboard.review.kinds import ReviewChoice, ReviewKind, Sources, SuggestedChoice, register, sources_of
from layers.core.models import ReviewItem, Trace
from layers.semantic import bookkeeping, conflicts
from layers.semantic.conflicts import ConflictDecision
from layers.semantic.models import Card
from services.llm.cards import advice_on

# A smaller lead in confidence is no reason to prefer a statement.
CLEAR_LEAD = 0.15

OLD = ReviewChoice(
    ConflictDecision.OLD, "o", _("Keep older"), _("The newer statement is superseded."), _("Kept the older")
)
NEW = ReviewChoice(
    ConflictDecision.NEW, "n", _("Keep newer"), _("The older statement is superseded."), _("Kept the newer")
)
BOTH = ReviewChoice(ConflictDecision.BOTH, "b", _("Keep both"), _("Both statements are current."), _("Kept both"))
MANY = ReviewChoice(
    "many",
    "m",
    _("Both, and allow many"),
    _("Both are current, and this attribute may have several values for every user of the workspace."),
    _("Kept both, and allowed many values"),
)
NEITHER = ReviewChoice(
    ConflictDecision.NEITHER, "x", _("Keep neither"), _("Both statements are archived."), _("Kept neither")
)
EDIT = ReviewChoice(
    ConflictDecision.EDIT,
    "e",
    _("Reword"),
    _("Your wording takes the place of both statements."),
    _("Reworded"),
    dialog="console/review/cards/wording.html",
)
ASK = ReviewChoice(
    ConflictDecision.ASK,
    "a",
    _("Have the agent ask"),
    _("Both stay disputed, and the agent is told to ask the user."),
    _("Told the agent to ask"),
)
REVERSE = replace(
    OLD,
    label=_("Reverse"),
    effect=_("The older statement is current again, and the newer is superseded."),
    done=_("Reversed"),
)
ACCEPT = replace(NEW, label=_("Accept"), effect=_("The replacement stands."), done=_("Accepted"))

OUTCOMES = {
    "replaces": _("The newer replaces the older"),
    "conflicts": _("They conflict"),
    "repeats": _("They say the same"),
    "stands_beside": _("Both can be true"),
}


class WordingForm(forms.Form):
    text = Prose(
        label=_("What is true"),
        required=False,
        widget=forms.Textarea({"rows": 3, "autofocus": True, "data-enter-presses": f"confirm-{EDIT.value}"}),
    )


@dataclass(frozen=True)
class ConflictSide:
    """One of the two cards, with what speaks for it."""

    label: StrOrPromise
    card: Card
    mentions: int
    turns_url: str
    sources: Sources


@dataclass(frozen=True)
class OddsBar:
    """How likely the judge found one relation between the two cards."""

    label: StrOrPromise
    share: float
    is_likeliest: bool


class CardPair(ReviewKind):
    """What conflicts and replacements share. The item's `memory` is the older card, and `other` the newer."""

    summary_template = "console/review/cards/summary.html"
    template = "console/review/cards/statements.html"
    evidence_template = "console/review/cards/sources.html"
    afterwards = _("Nothing is left to decide. Either memory can be changed on its own page.")
    related: tuple[str, ...] = ("memory__card", "other__card", "memory__usage", "other__usage")

    def offered(self, item: ReviewItem) -> list[ReviewChoice]:
        old, new = _cards(item)
        is_closed = item.state in (ReviewItem.State.DECIDED, ReviewItem.State.MOOT)
        if is_closed or conflicts.is_overtaken(item, old, new):
            return []
        fits = {
            MANY: conflicts.can_be_many_valued(old, new),
            EDIT: conflicts.can_be_reworded(new),
            ASK: item.state == ReviewItem.State.OPEN and item.end_user_id is not None,
        }
        return [choice for choice in self.choices if fits.get(choice, True)]

    def context(self, item: ReviewItem) -> dict[str, Any]:
        old, new = _cards(item)
        return {"sides": [_side(_("Older"), old), _side(_("Newer"), new)], "odds": _odds(item)}

    def form_for(self, item: ReviewItem, choice: ReviewChoice, data: Any) -> forms.BaseForm:
        return WordingForm(data, initial={"text": _cards(item)[1].memory.text})

    def decide(
        self, *, item: ReviewItem, choice: ReviewChoice, actor: str, reason: str, given: Mapping[str, Any]
    ) -> None:
        text = given.get("text", "")
        decision = ConflictDecision.BOTH if choice is MANY else ConflictDecision(choice.value)
        conflicts.decide(
            item=item, decision=decision, actor=actor, reason=reason, text=text, many_valued=choice is MANY
        )

    def undo(self, *, item: ReviewItem, actor: str) -> None:
        conflicts.undo(item=item, actor=actor)

    def taken(self, item: ReviewItem) -> ReviewChoice | None:
        return MANY if "many" in item.undo else super().taken(item)


@register
class Conflict(CardPair):
    """Two cards that cannot both hold, where the hub did not choose."""

    name = bookkeeping.CONFLICT
    label = _("Conflict")
    question = _("Which of these is true?")
    choices = (OLD, NEW, BOTH, MANY, NEITHER, EDIT, ASK)
    related = (*CardPair.related, "advice")

    def suggestion(self, item: ReviewItem) -> SuggestedChoice | None:
        if item.state != ReviewItem.State.OPEN or item.end_user_id is None:  # a person wrote both sides of knowledge
            return None
        if hasattr(item, "advice") and (advice := advice_on(item)):
            choice = next(one for one in self.choices if one.value == advice.decision)
            return SuggestedChoice(choice, advice.reason, by_llm=True)
        old, new = _cards(item)
        lead = new.memory.confidence - old.memory.confidence
        if abs(lead) < CLEAR_LEAD:
            return SuggestedChoice(ASK, _("Neither statement is clearly better supported."))
        return SuggestedChoice(NEW if lead > 0 else OLD, _("That statement was made more often or more firmly."))


@register
class Replacement(CardPair):
    """A card that the hub replaced by itself, which a person can reverse."""

    name = bookkeeping.REPLACEMENT
    label = _("Replacement")
    question = _("Was this replacement right?")
    choices = (REVERSE, ACCEPT, BOTH, MANY, NEITHER, EDIT)


def _cards(item: ReviewItem) -> tuple[Card, Card]:
    assert item.other is not None
    return item.memory.card, item.other.card


def _odds(item: ReviewItem) -> list[OddsBar]:
    odds = item.odds or {}
    likeliest = max(odds.values(), default=0)
    return [OddsBar(label, odds[name], odds[name] == likeliest) for name, label in OUTCOMES.items() if name in odds]


def _side(label: StrOrPromise, card: Card) -> ConflictSide:
    turns_url = reached_url(card.memory, Trace.Origin.API)
    return ConflictSide(label, card, card.evidence.count(), turns_url, sources_of(card.memory))
