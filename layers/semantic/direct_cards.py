"""Writing a card that an app or a reviewer states outright, with no message behind it."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, Memory, Sensitivity
from layers.core.policy import policy_of
from layers.core.sensitive_data import guard, in_the_clear
from layers.core.workspaces import lock_owner
from layers.language.statements.claim import Claim
from layers.language.traits import confidence
from layers.semantic import cards, statements
from layers.semantic.bookkeeping import raise_card
from layers.semantic.card_text import claim_in
from layers.semantic.editing import checked_text
from layers.semantic.extraction import domains_of
from layers.semantic.learning import learn
from layers.semantic.models import Card, CardKind
from layers.semantic.statements import Statement

WORKSPACE_KINDS = (CardKind.RULE, CardKind.CASE, CardKind.EXPERTISE)


def write_card(
    *,
    end_user: EndUser,
    text: str,
    actor: str,
    origin: str = Card.Origin.APP,
    kind: str = "",
    at: datetime | None = None,
    valid_until: datetime | None = None,
    agent_id: str = "",
    metadata: dict[str, Any] | None = None,
    sensitivity: str = Sensitivity.NORMAL,
) -> Card:
    """Read a text as one statement and store it, as evidence like the user's own words.

    Return the card that it made, or the one that it confirmed.
    """
    statements.check_not_ahead(at)
    guarded = guard(checked_text(text), rules=policy_of(end_user.workspace).privacy, asked=sensitivity)
    text, at = guarded.text, at or timezone.localtime(timezone=end_user.workspace.zone)
    embeddings = Embeddings(end_user.workspace_id, end_user.pk)
    claim = claim_in(text)
    guessed = claim.kind or CardKind.PROFILE
    # Only what its own words or the caller give an end has one: a guess must not make an app's record run out.
    lasting = guessed if guessed not in (CardKind.STATE, CardKind.PLAN) else CardKind.PROFILE
    claim, timed_kind, until = statements.timed(claim, kind or lasting, at)
    statement = Statement(
        claim=claim,
        kind=kind or (timed_kind if until else guessed),
        at=at,
        said_on=at.date(),
        origin=origin,
        firmness=confidence(text),
        domains=domains_of(text, embeddings),
        valid_until=valid_until or until,
        agent_id=agent_id,
        metadata=in_the_clear(metadata or {}, end_user.workspace, sensitivity),
        sensitivity=guarded.sensitivity,
    )
    with transaction.atomic():
        (card,) = learn(end_user=end_user, statements=[statement], embeddings=embeddings, actor=actor)
        if statement.is_encrypted:  # it may have confirmed a card that was not
            raise_card(Card.objects.select_related("memory").get(pk=card.pk), statement.sensitivity, actor=actor)
    return Card.objects.select_related("memory").get(pk=card.pk)


@transaction.atomic
def keep_verbatim(
    *,
    end_user: EndUser,
    text: str,
    speaker: str,
    at: datetime | None,
    agent_id: str,
    metadata: dict[str, Any],
    actor: str,
) -> Memory:
    """Store a text as a card word for word. It is not read, and so confirms, replaces and disputes no other."""
    workspace, embeddings = end_user.workspace, Embeddings(end_user.workspace_id, end_user.pk)
    guarded = guard(checked_text(text), rules=policy_of(workspace).privacy)
    at = at or timezone.localtime(timezone=workspace.zone)
    statement = Statement(
        claim=Claim(guarded.text),
        kind=CardKind.PROFILE,
        at=at,
        said_on=at.date(),
        origin=Card.Origin.APP,
        domains=domains_of(guarded.text, embeddings),
        speaker=speaker,
        agent_id=agent_id,
        metadata=in_the_clear(metadata, workspace),
        sensitivity=guarded.sensitivity,
    )
    lock_owner(workspace.pk, end_user.pk)
    return cards.create_card(statement=statement, entity=None, embeddings=embeddings, actor=actor).memory
