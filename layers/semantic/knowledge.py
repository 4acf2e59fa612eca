"""Cards that belong to the workspace, and are recalled for every user. The caller checks that a reviewer writes.

Pin, archive and restore them through `editing`, which also corrects a plain one's text.
"""

from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.utils import timezone

from layers.core.embeddings import Embeddings
from layers.core.errors import InvalidInput
from layers.core.memories import revise_memory
from layers.core.models import Memory, Workspace
from layers.core.remarks import guarded_reason, in_the_clear
from layers.core.reviews import LONGEST_REASON
from layers.core.workspaces import lock_owner
from layers.language.statements.claim import Claim
from layers.semantic import cards, editing
from layers.semantic.clashes import review_clashes
from layers.semantic.entities import World
from layers.semantic.extraction import domains_of
from layers.semantic.knowhow import FORMS, Expertise, Knowhow, Rule
from layers.semantic.models import Card, Entity, Kind, Relation
from layers.semantic.profile import current_cards
from layers.semantic.statement import Statement

KNOWS = "knows"


def write_knowledge(
    *,
    workspace: Workspace,
    content: Knowhow | str,
    actor: str,
    kind: str = "",
    agent_id: str = "",
    pinned: bool = False,
    metadata: dict[str, Any] | None = None,
) -> Card:
    """A rule, case or expert, or plain text, which may be given any other `kind`. A repeat returns the first card.

    A text or a rule that clashes with a current one opens a conflict, and replaces nothing.
    """
    if not isinstance(content, str):
        content = _guarded(content, workspace)
        text, kind, details = content.text, content.kind, asdict(content)
    elif kind in FORMS:
        raise InvalidInput("kind", "A rule, a case or an expert is written as knowledge, by its fields.")
    else:
        text, kind, details = in_the_clear(editing.checked_text(content), workspace), kind or Kind.PROFILE, {}
    now, embeddings = timezone.localtime(timezone=workspace.zone), Embeddings(workspace.pk, None)
    statement = Statement(
        claim=Claim(text),
        kind=kind,
        at=now,
        said_on=now.date(),
        origin=Card.Origin.PERSON,
        firmness=1.0,
        domains=domains_of(text, embeddings),
        details=details,
        agent_id=agent_id,
        metadata=in_the_clear(metadata or {}, workspace),
    )
    with transaction.atomic():
        lock_owner(workspace.pk, None)
        if not (card := _written_before(workspace, statement)):
            card = cards.create_card(statement=statement, entity=None, embeddings=embeddings, actor=actor)
            if isinstance(content, Expertise):
                _link(card, content)
            review_clashes(card, embeddings, actor)
            card.memory.refresh_from_db()
        if pinned:
            editing.pin(memory=card.memory, pinned=True, actor=actor)
    return card


def knowhow_of(card: Card) -> Knowhow | None:
    """Its fields, or None for plain text."""
    return FORMS[card.memory.kind](**card.details) if card.memory.kind in FORMS else None


@transaction.atomic
def revise_knowledge(*, memory: Memory, content: Knowhow, actor: str, reason: str = "") -> None:
    """Give a rule, case or expert new fields, and the text that follows from them."""
    lock_owner(memory.workspace_id, None)
    memory.refresh_from_db()
    if memory.subject_id or memory.kind != content.kind:
        raise InvalidInput("kind", "Knowledge keeps its kind. Archive it, and write the other.")
    content, reason = _guarded(content, memory.workspace), guarded_reason(reason, memory.workspace)
    card = Card.objects.get(pk=memory.pk)
    card.memory = memory
    before = knowhow_of(card)
    if (before, memory.text) == (content, content.text):
        return
    embeddings, reason = Embeddings(memory.workspace_id, None), reason or "revised"
    if isinstance(before, Rule) and isinstance(content, Rule) and before.priority != content.priority:
        # A revision keeps the text, which holds every field but this one.
        reason = f"priority {before.priority} → {content.priority}: {reason}"[:LONGEST_REASON]
    memory.text, card.details, card.domains = content.text, asdict(content), domains_of(content.text, embeddings)
    card.save(update_fields=["details", "domains"])
    if isinstance(content, Expertise):
        _link(card, content)
    passages = cards.passages_of(card, embeddings)
    revise_memory(memory=memory, actor=actor, reason=reason, passages=passages, text=content.text)
    if before is None or before.text != content.text:  # a new priority must not reopen what a reviewer has settled
        review_clashes(card, embeddings, actor)
        memory.refresh_from_db()


def _guarded(content: Knowhow, workspace: Workspace) -> Knowhow:
    return type(content)(**in_the_clear(asdict(content), workspace))


def _written_before(workspace: Workspace, statement: Statement) -> Card | None:
    same = current_cards(workspace=workspace, subject_id=None).filter(
        details=statement.details,
        memory__text=statement.claim.text,
        memory__kind=statement.kind,
        memory__agent_id=statement.agent_id,
        memory__metadata=statement.metadata,
    )
    return same.first()


def _link(card: Card, expertise: Expertise) -> None:
    world = World(card.memory.workspace_id, None)
    person, topic = world.named(expertise.person, Entity.Type.PERSON), world.named(expertise.topic, Entity.Type.TOPIC)
    card.entity, card.attribute, card.value = person, KNOWS, expertise.topic
    card.save(update_fields=["entity", "attribute", "value"])
    card.relations.all().delete()
    Relation.objects.create(source=person, type=KNOWS, target=topic, card=card, implied=False)
