"""A user's card that is kept word for word: it is not read, and so confirms, replaces and disputes no other."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from layers.core.embeddings import Embeddings
from layers.core.guarding import guard
from layers.core.models import Memory, Subject
from layers.core.policy import policy_of
from layers.core.remarks import in_the_clear
from layers.core.workspaces import lock_owner
from layers.language.statements.claim import Claim
from layers.semantic import cards
from layers.semantic.editing import checked_text
from layers.semantic.extraction import domains_of
from layers.semantic.models import Card, Kind
from layers.semantic.statement import Statement


@transaction.atomic
def keep_verbatim(
    *,
    subject: Subject,
    text: str,
    speaker: str,
    at: datetime | None,
    agent_id: str,
    metadata: dict[str, Any],
    actor: str,
) -> Memory:
    workspace, embeddings = subject.workspace, Embeddings(subject.workspace_id, subject.pk)
    guarded = guard(checked_text(text), rules=policy_of(workspace).privacy)
    at = at or timezone.localtime(timezone=workspace.zone)
    statement = Statement(
        claim=Claim(guarded.text),
        kind=Kind.PROFILE,
        at=at,
        said_on=at.date(),
        origin=Card.Origin.APP,
        domains=domains_of(guarded.text, embeddings),
        speaker=speaker,
        agent_id=agent_id,
        metadata=in_the_clear(metadata, workspace),
        sensitivity=guarded.sensitivity,
    )
    lock_owner(workspace.pk, subject.pk)
    return cards.create_card(statement=statement, entity=None, embeddings=embeddings, actor=actor).memory
