"""Writing single cards. The caller holds `lock_owner`, and calls `bookkeeping.refresh` on what it has changed."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from layers.core.embeddings import Embeddings, text_digest
from layers.core.memories import revise_memory, store_memories
from layers.core.models import Layer, Memory, Passage, State
from layers.core.models.memories import BY_RULES, VERBATIM
from layers.core.models.owners import owned_by
from layers.core.models.sealing import keyed
from layers.core.passages import Indexing, build_passages
from layers.core.sql import insert_all
from layers.language.dates import pointed_to
from layers.language.entities import find_entities
from layers.language.salience import importance
from layers.language.statements.attributes import asked_by
from layers.semantic.confidence import confidence
from layers.semantic.models import Card, Entity, Evidence, Kind
from layers.semantic.statement import Statement
from layers.working.models import Source

# Raise it when a change in reading statements is worth a `reextract`.
EXTRACTOR = f"{BY_RULES}-3"
LEAST_IMPORTANCE = {Kind.INSTRUCTION: 0.9, Kind.CONSTRAINT: 0.85, Kind.RULE: 0.85, Kind.DECISION: 0.8, Kind.STATE: 0.4}


def is_by_older_rules(card: Card) -> bool:
    return card.memory.extractor != EXTRACTOR and card.memory.extractor.startswith(BY_RULES)


def cards_of(workspace_id: int, subject_id: int | None) -> QuerySet[Card]:
    owned = Memory.objects.filter(owned_by(workspace_id, subject_id), layer=Layer.SEMANTIC)
    return Card.objects.filter(memory__in=owned).select_related("memory", "entity")


def create_card(*, statement: Statement, entity: Entity | None, embeddings: Embeddings, actor: str) -> Card:
    """A current card for the owner of `embeddings`. It is compared with no other: `learning.learn` does that."""
    claim, by_person = statement.claim, statement.origin == Card.Origin.PERSON
    first_day, last_day = pointed_to(claim.text, statement.said_on)
    memory = Memory(
        workspace_id=embeddings.workspace_id,
        subject_id=embeddings.subject_id,
        layer=Layer.SEMANTIC,
        kind=statement.kind,
        text=claim.text,
        extractor=statement.extractor or (EXTRACTOR if statement.episode else VERBATIM),
        speaker=statement.speaker or ("user" if embeddings.subject_id else "workspace"),
        importance=max(importance(claim.text), LEAST_IMPORTANCE.get(Kind(statement.kind), 0.65)),
        confidence=1.0 if by_person else confidence([(statement.at, statement.firmness)]),
        at=statement.at,
        said_on=statement.said_on,
        happened_on=first_day,
        happened_until=last_day,
        valid_until=statement.valid_until,
        agent_id=statement.agent_id,
        metadata=statement.metadata,
        sensitivity=statement.sensitivity,
    )
    card = Card(
        memory=memory,
        entity=entity,
        about=str(statement.about_id) if statement.about_id and not entity else "",
        attribute=claim.attribute,
        value=claim.value,
        stance=claim.stance,
        context=claim.context,
        domains=[] if memory.is_sealed else statement.domains,
        details=statement.details,
        marker=claim.marker,
        origin=statement.origin,
        confirmed=by_person,
        curated=by_person,
        last_said_at=statement.at,
        utc_offset=statement.utc_offset,
    )
    parts = [card, _evidence(card, statement), *_sources(card, statement)]
    passages = passages_of(card, embeddings)
    store_memories(memories=[memory], passages=passages, parts=parts, actor=actor, reason=statement.origin)
    return card


def passages_of(card: Card, embeddings: Embeddings) -> list[Passage]:
    other = card.entity if card.entity and not card.entity.is_user else None
    other = other if other and other.name != card.memory.speaker else None
    indexing = Indexing(
        entities=[*find_entities(card.memory.served_text), *([other.name] if other and other.named else [])],
        domains=card.domains,
        implied=" ".join([asked_by(card.attribute), *([other.name, *other.aliases] if other else [])]),
    )
    return build_passages([(card.memory, indexing)], embeddings)


def _evidence(card: Card, statement: Statement) -> Evidence:
    digest = text_digest(statement.claim.text)
    return Evidence(
        card=card,
        episode=statement.episode,
        origin=statement.origin,
        digest=keyed(digest, card.subject_id) if statement.is_sealed or card.is_sealed else digest,
        firmness=statement.firmness,
        at=statement.at,
        agent_id=statement.agent_id,
        metadata=statement.metadata,
    )


def _sources(card: Card, statement: Statement) -> list[Source]:
    return [Source(memory=card.memory, message_id=statement.message_id)] if statement.message_id else []


def confirm_card(*, card: Card, statement: Statement, actor: str) -> None:
    """It was said again."""
    insert_all([_evidence(card, statement)])
    Source.objects.bulk_create(_sources(card, statement), ignore_conflicts=True)
    memory, is_latest = card.memory, statement.at >= card.last_said_at
    mentions = list(card.evidence.values_list("at", "firmness"))
    changes: dict[str, Any] = {"confidence": 1.0 if memory.confidence == 1 else confidence(mentions)}
    if is_latest:
        changes["said_on"] = statement.said_on
    if is_latest and memory.valid_until and not card.ending:
        changes["valid_until"], card.utc_offset = statement.valid_until, statement.utc_offset
    revise_memory(memory=memory, actor=actor, reason="said again", at=min(memory.at, statement.at), **changes)
    card.confirmed, card.last_said_at = True, max(card.last_said_at, statement.at)
    card.save(update_fields=["confirmed", "last_said_at", "utc_offset"])


def end_card(
    *,
    card: Card,
    ending: str,
    at: datetime,
    actor: str,
    successor: Card | None = None,
    state: str = State.SUPERSEDED,
    reason: str = "",
) -> None:
    until = max(min(at, card.memory.valid_until or at), card.memory.at)
    changes: dict[str, Any] = {"state": state, "outdated": True, "valid_until": until, "to_ask": False}
    if ending == Card.Ending.REVIEWED:  # one that is rejected stays as history, which no agent is to be given
        changes["served"] = "" if state == State.SUPERSEDED else None
    revise_memory(memory=card.memory, actor=actor, reason=reason or ending, passages=None, **changes)
    card.ending, card.replaced_by = ending, successor
    card.save(update_fields=["ending", "replaced_by"])


def own_end(card: Card) -> datetime | None:
    """When an ended card would have run out, had nothing ended it."""
    return card.memory.revisions.filter(outdated=False).latest("version").valid_until


def revive_card(*, card: Card, until: datetime | None, actor: str, reason: str) -> None:
    revise_memory(memory=card.memory, actor=actor, reason=reason, state=State.ACTIVE, outdated=False, valid_until=until)
    card.ending, card.replaced_by = "", None
    card.save(update_fields=["ending", "replaced_by"])
