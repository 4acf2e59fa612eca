"""Attributes that a workspace declares, and a user's values of them, which an app reads and writes by key."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit, memories
from layers.core.embeddings import Embeddings
from layers.core.errors import InvalidInput
from layers.core.models import EndUser, Sensitivity, State, Workspace
from layers.core.policy import policy_of
from layers.core.sensitive_data import guard, in_the_clear
from layers.core.workspaces import lock_owner
from layers.language.lexicon import plain
from layers.language.statements.attributes import attribute_named, bare
from layers.language.statements.claim import Claim, Marker
from layers.language.statements.grammar import role_words
from layers.language.terms import canonical
from layers.language.text import storable
from layers.semantic import bookkeeping, cards, statements
from layers.semantic.card_text import sentence_for
from layers.semantic.cards import changeable_by, within_reach
from layers.semantic.comparison import SHAPELESS
from layers.semantic.extraction import domains_of
from layers.semantic.learning import learn
from layers.semantic.models import BY_KEY, Attribute, Card, CardKind
from layers.semantic.profile import current_cards
from layers.semantic.statements import Statement

LONGEST_KEY = 100
LONGEST_DESCRIPTION = 500
LONGEST_VALUE = 500
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])")


def name_of(key: str) -> str:
    """Return the attribute that a key means: `shoe_size` is "shoe size", and `jobTitle` "occupation"."""
    if not key.isprintable() or "/" in key or len(key) > LONGEST_KEY:
        raise InvalidInput(
            "key", gettext("A key has up to %(most)d printable characters, and no slash.") % {"most": LONGEST_KEY}
        )
    words = plain(_WORD_BREAK.sub(" ", key)).removeprefix("current ")
    # In a sentence "my previous employer" is an employer, but as a key it is an attribute of its own.
    name = role_words().get(words) or (attribute_named(words) if bare(words) == words else "") or words
    if name in (*SHAPELESS, "details") or len(name) > LONGEST_KEY:
        raise InvalidInput("key", gettext("This key names no attribute. Use a noun, such as plan or shoe_size."))
    return name


def find_attribute(*, workspace: Workspace, key: str) -> Attribute | None:
    return Attribute.objects.filter(workspace=workspace, key=name_of(key)).first()


@transaction.atomic
def declare(*, workspace: Workspace, key: str, many: bool, actor: str, description: str | None = None) -> Attribute:
    """Declare an attribute, or change its declaration. The cards that users already have stay as they are."""
    if description and len(description) > LONGEST_DESCRIPTION:
        raise InvalidInput("description", f"A description may have {LONGEST_DESCRIPTION} characters.")
    fields = {"many": many} | ({} if description is None else {"description": _described(workspace, description)})
    attribute, _ = Attribute.objects.update_or_create(workspace=workspace, key=name_of(key), defaults=fields)
    audit.record(workspace_id=workspace.pk, actor=actor, action="attribute.declare", target=attribute, many=many)
    return attribute


@transaction.atomic
def undeclare(*, attribute: Attribute, actor: str) -> None:
    """Remove an attribute's declaration. Its cards stay."""
    audit.record(workspace_id=attribute.workspace_id, actor=actor, action="attribute.undeclare", target=attribute)
    attribute.delete()


def values_of(
    *, end_user: EndUser, attributes: Sequence[Attribute], agent_id: str | None = None
) -> dict[str, list[Card]]:
    """Return the current cards under each key, the latest said first.

    A one-valued attribute has two while they dispute.
    """
    found: dict[str, list[Card]] = {attribute.key: [] for attribute in attributes}
    current = current_cards(workspace=end_user.workspace, end_user_id=end_user.pk, agent_id=agent_id)
    for card in current.filter(Q(attribute__in=found) | Q(memory__sensitivity=Sensitivity.HIGH), entity__is_user=True):
        if card.stance > 0 and card.attribute in found:
            found[card.attribute].append(card)
    return found


@transaction.atomic
def read_values(*, end_user: EndUser, attribute: Attribute, agent_id: str) -> list[Card]:
    """Return the cards under one key, for an agent that asks for it. Any that the sweep has put to sleep wakes."""
    held = values_of(end_user=end_user, attributes=[attribute], agent_id=agent_id)[attribute.key]
    if asleep := [card.pk for card in held if card.memory.state == State.ARCHIVED]:
        lock_owner(end_user.workspace_id, end_user.pk)
        memories.wake_asked_for(asleep, actor="recall")
        held = values_of(end_user=end_user, attributes=[attribute], agent_id=agent_id)[attribute.key]
    # Kept apart, an agent's own value and one that no agent wrote cannot end each other. The later one counts.
    return held if attribute.many or not held else within_reach(held[0], held)


@transaction.atomic
def write_value(
    *,
    end_user: EndUser,
    attribute: Attribute,
    value: str,
    actor: str,
    key: str = "",
    at: datetime | None = None,
    agent_id: str = "",
    metadata: dict[str, Any] | None = None,
) -> Card:
    """Store a user's value of an attribute.

    Return the card that it made or confirmed, which is already superseded if a later value is known. `key` is the
    caller's own spelling of the attribute. A Chinese one gives a Chinese sentence.
    """
    if not 0 < len(value := storable(value).strip()) <= LONGEST_VALUE:
        raise InvalidInput("value", f"A value has 1 to {LONGEST_VALUE} characters.")
    value, level = _guarded(end_user.workspace, attribute, value, key=key)
    statements.check_not_ahead(at)
    lock_owner(end_user.workspace_id, end_user.pk)
    # The clock is read under the lock, so that of two writes the one that comes second wins.
    at = at or timezone.localtime(timezone=end_user.workspace.zone)
    held = _changeable(end_user, attribute, agent_id)
    is_change = not attribute.many and not any(_has(card, value) for card in held)
    text = sentence_for(attribute.key, key, value, many=attribute.many)
    embeddings = Embeddings(end_user.workspace_id, end_user.pk)
    # Not `write_card`, which would read a value such as "this week" or "maybe" as the card's own end or doubt.
    statement = Statement(
        claim=Claim(text, attribute=attribute.key, value=value, marker=Marker.CHANGE if is_change else Marker.NONE),
        kind=_kind(attribute.key),
        at=at,
        said_on=at.date(),
        origin=Card.Origin.APP,
        firmness=1.0,
        domains=domains_of(text, embeddings),
        details={BY_KEY: key or attribute.key},
        agent_id=agent_id,
        metadata=in_the_clear(metadata or {}, end_user.workspace),
        sensitivity=level,
    )
    (card,) = learn(end_user=end_user, statements=[statement], embeddings=embeddings, actor=actor)
    if card.origin == Card.Origin.APP and not _has(card, value):
        raise InvalidInput("value", "This would be taken for another value that the user has. Remove that one first.")
    return cards.cards_of(end_user.workspace_id, end_user.pk).get(pk=card.pk)


@transaction.atomic
def remove_value(
    *, end_user: EndUser, attribute: Attribute, actor: str, value: str | None = None, agent_id: str | None = None
) -> list[Card]:
    """End the cards with this value, whatever its case, or with None all of them. They stay in the history."""
    lock_owner(end_user.workspace_id, end_user.pk)
    held = _changeable(end_user, attribute, agent_id)
    stored = value and _guarded(end_user.workspace, attribute, value)[0]
    ended = [card for card in held if value is None or _has(card, value) or _has(card, stored or value)]
    for card in ended:
        cards.end_card(card=card, ending=Card.Ending.CHANGE, at=timezone.now(), actor=actor, reason="value removed")
    Card.objects.filter(pk__in=[card.pk for card in ended]).update(curated=True)
    bookkeeping.refresh(ended, actor=actor)
    return ended


def _changeable(end_user: EndUser, attribute: Attribute, agent_id: str | None) -> list[Card]:
    """Return the current cards under the key that this agent may end. None is a person, who may end them all."""
    held = values_of(end_user=end_user, attributes=[attribute], agent_id=agent_id)[attribute.key]
    return held if agent_id is None else changeable_by(agent_id, held, policy_of(end_user.workspace))


def _described(workspace: Workspace, description: str) -> str:
    return in_the_clear(storable(description), workspace)[:LONGEST_DESCRIPTION]


def _guarded(workspace: Workspace, attribute: Attribute, value: str, *, key: str = "") -> tuple[str, str]:
    """Return a value as it may be stored, and its sensitivity.

    It is judged in its sentence, since only the key tells that "hunter2" is a password.
    """
    opening = sentence_for(attribute.key, key, "\0", many=attribute.many).partition("\0")[0]
    rules = policy_of(workspace).privacy
    whole = guard(opening + value, rules=rules)
    return whole.text.removeprefix(opening), whole.sensitivity


def _has(card: Card, value: str) -> bool:
    return canonical(card.value) == canonical(value.strip())


def _kind(name: str) -> str:
    """Return the kind that the user's own words for it would get: an allergy is a constraint, whoever reports it."""
    if name in role_words():
        return CardKind.RELATION
    if name.startswith("favourite "):
        return CardKind.PREFERENCE
    return CardKind.CONSTRAINT if name in ("allergy", "diet", "medication", "budget") else CardKind.PROFILE
