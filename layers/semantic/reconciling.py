"""Deciding what a new statement does to the cards that are already there. No database is involved.

The time at which something was said decides, and not the order in which it arrived.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from layers.core.models.encryption import highest
from layers.language.model_io import JudgeOdds
from layers.language.statements.attributes import is_fixed
from layers.language.statements.claim import DETAILS, Marker
from layers.language.statements.figures import with_details, without_details
from layers.language.terms import terms
from layers.semantic.card_text import claim_in
from layers.semantic.comparison import CERTAIN, SHAPELESS, Link, Rules, adds_a_detail, nearest, verdicts
from layers.semantic.models import Card, CardKind
from layers.semantic.statements import Statement, plan_ends
from layers.working.models import Source

Key = TypeVar("Key")
Ending = Card.Ending

APPOINTMENTS_DRIFT_AFTER = timedelta(days=14)
EVEN = 0.5


@dataclass(frozen=True)
class Held(Generic[Key]):
    """A stored card with its statement, and how it stands towards the new statement."""

    card: Key
    statement: Statement
    disputed: bool = False
    ended_at: datetime | None = None
    same_message: bool = False
    """What is said in one breath is meant to hold together, unless it is a correction."""


@dataclass
class Plan(Generic[Key]):
    """What a new statement does to the stored cards. `learning` carries it out."""

    confirms: Key | None = None
    replaces: list[tuple[Key, Ending]] = field(default_factory=list)
    disputes: list[Key] = field(default_factory=list)
    overtaken_by: list[tuple[Key, Ending]] = field(default_factory=list)
    """Cards that were said later, though they arrived first."""
    odds: dict[Key, JudgeOdds | None] = field(default_factory=dict)
    """The judge's, for each card that it was asked about."""


def reconcile(new: Statement, held: Sequence[Held[Key]], rules: Rules) -> Plan[Key]:
    """Decide which of the held cards the new statement confirms, replaces, disputes or is overtaken by."""
    in_force = [one for one in held if one.ended_at is None or new.at < max(one.ended_at, one.statement.at)]
    near = [in_force[place] for place in nearest(new, [one.statement for one in in_force], rules)]
    in_order = [(one.statement, new) if one.statement.at <= new.at else (new, one.statement) for one in near]
    found = verdicts(in_order, rules)
    links = [(one, verdict.link) for one, verdict in zip(near, found, strict=True)]
    odds = {one.card: verdict.odds for one, verdict in zip(near, found, strict=True)}
    same = next((one for one, link in links if link is Link.SAME and _stands_for(one, new, odds[one.card])), None)
    plan: Plan[Key] = Plan(confirms=same.card if same else None, odds=odds)
    if same and (same.ended_at or not (same.disputed or new.claim.marker)):
        return plan
    for one, link in _without_bystanders(new, links, odds):
        if link and link is not Link.SAME and (not one.same_message or new.claim.marker == Marker.CORRECTION):
            _settle(plan, new, one, link, rules)
    if _means_one_of_several(plan, near):
        plan.disputes += [card for card, _ in plan.replaces]
        plan.replaces = []
    return plan


def _without_bystanders(
    new: Statement, links: list[tuple[Held[Key], Link | None]], odds: dict[Key, JudgeOdds | None]
) -> list[tuple[Held[Key], Link | None]]:
    """Leave out the cards that the statement only seems to touch.

    A change is mostly about one thing. Beside the card that it fits best, it takes a sure judge to touch another.
    """
    against = {card: 1 - one.stands_beside - one.repeats if one else 1 for card, one in odds.items()}
    least = min(CERTAIN, max((against[one.card] for one, link in links if link is Link.REPLACES), default=0))
    named = new.claim.attribute if new.claim.attribute not in SHAPELESS else None
    likeliest = max(against.values(), default=0)
    fitting = [
        (one, link) for one, link in links if against[one.card] >= least or one.statement.claim.attribute == named
    ]
    return [
        (one, link)
        for one, link in fitting
        if link is not Link.UNSURE or not _is_a_long_shot(odds[one.card], likeliest)
    ]


def _is_a_long_shot(odds: JudgeOdds | None, likeliest: float) -> bool:
    """Whether a doubt is too slight to file. At under even odds, only the likeliest card is worth a person's time."""
    return bool(odds and odds.stands_beside > EVEN and 1 - odds.stands_beside - odds.repeats < likeliest)


def _stands_for(one: Held[Key], new: Statement, odds: JudgeOdds | None) -> bool:
    """Whether the card held when the statement was made, and has all of its details."""
    return (one.ended_at is None or new.at < one.ended_at) and not adds_a_detail(new.claim, one.statement.claim, odds)


def _means_one_of_several(plan: Plan[Key], near: Sequence[Held[Key]]) -> bool:
    """Whether the plan ends several appointments.

    Of two meetings, "The meeting is off" ends one, and does not say which.
    """
    replaced = [card for card, _ in plan.replaces]
    standing = [one for one in near if one.card in replaced and not one.disputed and one.ended_at is None]
    return sum(one.statement.claim.attribute == DETAILS for one in standing) > 1


def _settle(plan: Plan[Key], new: Statement, one: Held[Key], link: Link, rules: Rules) -> None:
    """Add to the plan what follows from the new statement's link to one card."""
    is_later = one.statement.at <= new.at
    earlier, later = (one.statement, new) if is_later else (new, one.statement)
    if is_later and plan.confirms and one.disputed:
        plan.replaces.append((one.card, Ending.SETTLED))
    elif ending := _ending(link, earlier, later, rules):
        (plan.replaces if is_later else plan.overtaken_by).append((one.card, ending))
    elif one.ended_at is None and not plan.confirms:
        plan.disputes.append(one.card)


def _ending(link: Link, earlier: Statement, later: Statement, rules: Rules) -> Ending | None:
    """Return why the earlier statement ends, or None if the two are left to dispute."""
    if link is Link.UNSURE:
        return None
    if later.claim.marker in (Marker.CORRECTION, Marker.CLARIFICATION):
        return Ending.CORRECTION
    if link is Link.REPLACES:
        return Ending.CHANGE
    attribute = earlier.claim.attribute
    if earlier.is_vital or (is_fixed(attribute) and attribute not in rules.declared_many):
        return None
    is_an_appointment = later.claim.attribute == DETAILS
    drift_after = APPOINTMENTS_DRIFT_AFTER if is_an_appointment else timedelta(days=rules.thresholds.drift_after_days)
    return Ending.DRIFT if later.at - earlier.at >= drift_after else None


# --- Partial changes: "make it 9 instead" gives the old sentence with one detail replaced

# "It" can only mean something that was said lately.
LATEST_CARDS = 2
LATELY = timedelta(days=7)
# An age is corrected, and never moved as a meeting is.
UNMOVABLE = (CardKind.PROFILE, CardKind.RELATION)


def amend(statement: Statement, cards: Sequence[Card]) -> tuple[Statement, Card] | None:
    """Return the whole statement that an amendment stands for, and the card that it amends."""
    claim = statement.claim
    if claim.only_ends:
        return None
    recent = [
        card
        for card in cards
        if card.ending in ("", Card.Ending.EXPIRED) and timedelta(0) <= statement.at - card.last_said_at <= LATELY
        if card.memory.speaker == statement.said_by
    ]
    recent.sort(key=lambda card: (card.last_said_at, card.pk), reverse=True)
    for place, card in enumerate(recent[:LATEST_CARDS]):
        may_rename = place == 0 and claim.marker == Marker.CORRECTION
        if card.memory.kind in UNMOVABLE and claim.marker != Marker.CORRECTION:
            continue
        if (text := _amended_text(card, claim.value, may_rename=may_rename)) and text != card.memory.text:
            return _restated(statement, card, text), card
    return None


def merge(statement: Statement, old: Card) -> Statement | None:
    """Complete "The review has moved to Friday" with the old card's time and room. None if it had nothing more."""
    claim = statement.claim
    if claim.attribute != DETAILS or claim.stance < 0 or terms(without_details(claim.value)):
        return None
    text = with_details(old.memory.text, claim.value)
    if text is None or text == old.memory.text or set(terms(text)) <= set(terms(claim.text)):
        return None
    return _restated(statement, old, text)


def inherit_sources(card: Card, old: Card) -> None:
    messages = Source.objects.filter(memory=old.memory).values_list("message_id", flat=True)
    Source.objects.bulk_create([Source(memory=card.memory, message_id=pk) for pk in messages], ignore_conflicts=True)


def _amended_text(card: Card, value: str, *, may_rename: bool) -> str | None:
    text = card.memory.text
    if detailed := with_details(text, value):
        return detailed
    # "Sorry, I meant Joan": a name for a name.
    is_like_for_like = (
        card.value in text and card.value[:1].isupper() and value[:1].isupper() and len(value.split()) <= 3
    )
    return text.replace(card.value, value, 1) if may_rename and card.attribute and is_like_for_like else None


def _restated(statement: Statement, old: Card, text: str) -> Statement:
    """Return the statement with this text, filed as the old card was."""
    claim = replace(claim_in(text), attribute=old.attribute, marker=statement.claim.marker or Marker.CHANGE)
    until = plan_ends(text, statement.at) if old.memory.valid_until else None
    return replace(
        statement,
        claim=claim,
        kind=old.memory.kind,
        domains=old.domains,
        valid_until=until or statement.valid_until,
        sensitivity=highest(statement.sensitivity, old.memory.sensitivity),
    )
