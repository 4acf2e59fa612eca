"""Partial changes: "make it 9 instead" gives the old sentence with one detail replaced."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from layers.core.models.sealing import highest
from layers.language.statements.claim import Marker
from layers.language.statements.details import with_details, without_details
from layers.language.statements.parsing import parse
from layers.language.terms import terms
from layers.semantic.facts import fact_of
from layers.semantic.models import Card
from layers.semantic.statement import Statement
from layers.semantic.validity import plan_ends
from layers.working.models import Source

# "It" can only mean something that was said lately.
LATEST_CARDS = 2
LATELY = timedelta(days=7)


def amend(statement: Statement, cards: Sequence[Card]) -> tuple[Statement, Card] | None:
    """The whole statement that an amendment stands for, and the card that it amends."""
    claim = statement.claim
    recent = [
        card
        for card in cards
        if card.ending in ("", Card.Ending.EXPIRED) and timedelta(0) <= statement.at - card.last_said_at <= LATELY
    ]
    recent.sort(key=lambda card: (card.last_said_at, card.pk), reverse=True)
    for place, card in enumerate(recent if claim.replaces else recent[:LATEST_CARDS]):
        if text := _amended_text(
            card, claim.value, claim.replaces, is_latest=place == 0 and claim.marker != Marker.SWITCH
        ):
            return _restated(statement, card, text), card
    return None


def retarget(statement: Statement, cards: Sequence[Card]) -> tuple[Statement, Card] | None:
    """ "Yoga has moved to Thursday" amends "I do yoga on Tuesdays", though that was not said of yoga as such."""
    claim = statement.claim
    if claim.attribute != "details" or not claim.marker or not claim.about:
        return None
    thing = set(terms(claim.about[-1].role or claim.about[-1].name))
    earlier = [card for card in cards if not card.ending and card.last_said_at <= statement.at]
    fitting = [card for card in earlier if thing and thing <= fact_of(card).words]
    if len(fitting) != 1 or fitting[0].attribute == "details":
        return None
    text = with_details(fitting[0].memory.text, claim.value)
    return (_restated(statement, fitting[0], text), fitting[0]) if text and text != fitting[0].memory.text else None


def merge(statement: Statement, old: Card) -> Statement | None:
    """ "The review has moved to Friday" with the time and room that the old card had. None if it had nothing more."""
    if statement.claim.attribute != "details" or statement.claim.text == old.memory.text:
        return None
    text = with_details(old.memory.text, statement.claim.value)
    if text is None or set(terms(text)) <= set(terms(statement.claim.text)):
        return None
    if not set(terms(without_details(statement.claim.value))) <= set(terms(text)):  # the new one adds something too
        text = f"{text} {statement.claim.text}"
    return _restated(statement, old, text)


def inherit_sources(card: Card, old: Card) -> None:
    messages = Source.objects.filter(memory=old.memory).values_list("message_id", flat=True)
    Source.objects.bulk_create([Source(memory=card.memory, message_id=pk) for pk in messages], ignore_conflicts=True)


def _amended_text(card: Card, value: str, old_value: str, *, is_latest: bool) -> str | None:
    text = card.memory.text
    if old_value:
        changed, count = re.subn(
            rf"(?i)(?<![a-z0-9]){re.escape(old_value)}(?![a-z0-9])", lambda _: value, text, count=1
        )
        return changed if count else None
    if detailed := with_details(text, value):
        return detailed
    # "Sorry, I meant Joan": a name for a name.
    is_like_for_like = (
        card.value in text and card.value[:1].isupper() and value[:1].isupper() and len(value.split()) <= 3
    )
    return text.replace(card.value, value, 1) if is_latest and card.attribute and is_like_for_like else None


def _restated(statement: Statement, old: Card, text: str) -> Statement:
    claim = replace(parse(text)[0], text=text, marker=statement.claim.marker or Marker.CHANGE, amends=False)
    if old.attribute == "details":
        claim = replace(claim, attribute=old.attribute, about=statement.claim.about or claim.about)
    until = plan_ends(text, statement.at) if old.memory.valid_until else None
    return replace(
        statement,
        claim=claim,
        kind=old.memory.kind,
        domains=old.domains,
        valid_until=until or statement.valid_until,
        sensitivity=highest(statement.sensitivity, old.memory.sensitivity),
    )
