"""Partial changes: "make it 9 instead" gives the old sentence with one detail replaced."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from layers.core.models.sealing import highest
from layers.language.statements.claim import DETAILS, Marker
from layers.language.statements.details import with_details, without_details
from layers.language.terms import terms
from layers.semantic.models import Card, Kind
from layers.semantic.rereading import claim_in
from layers.semantic.statement import Statement
from layers.semantic.validity import plan_ends
from layers.working.models import Source

# "It" can only mean something that was said lately.
LATEST_CARDS = 2
LATELY = timedelta(days=7)
# An age is corrected, and never moved as a meeting is.
UNMOVABLE = (Kind.PROFILE, Kind.RELATION)


def amend(statement: Statement, cards: Sequence[Card]) -> tuple[Statement, Card] | None:
    """The whole statement that an amendment stands for, and the card that it amends."""
    claim = statement.claim
    if claim.only_ends:
        return None
    recent = [
        card
        for card in cards
        if card.ending in ("", Card.Ending.EXPIRED) and timedelta(0) <= statement.at - card.last_said_at <= LATELY
        if card.memory.speaker == (statement.speaker or "user")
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
    """ "The review has moved to Friday" with the time and room that the old card had. None if it had nothing more."""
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
