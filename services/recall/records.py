"""A memory as callers and the prompt block see it, whatever its layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any
from uuid import UUID

from layers.core.models.encryption import MARK, decrypt, decrypt_json
from layers.core.sql import array_of, fetch


@dataclass(frozen=True)
class Record:
    """A memory at one version, decrypted, with what its layer adds to it."""

    id: UUID
    layer: str
    kind: str
    user_id: str | None
    agent_id: str | None
    speaker: str
    role: str
    """An episode's. Its speaker may be a name."""
    importance: float
    at: datetime
    metadata: dict[str, Any]
    sensitivity: str
    version: int
    text: str
    """Without any statement that a person has ruled out."""
    withheld: bool
    extractor: str
    state: str
    outdated: bool
    pinned: bool
    to_ask: bool
    valid_until: datetime | None
    confidence: float
    said_on: date
    happened_on: date | None
    happened_until: date | None
    entities: list[str]
    emotion: str | None
    sources: list[dict[str, str]]
    card: dict[str, Any] | None
    """What a card has beyond other memories, as it stands today whatever the version."""


_RECORDS = """
    SELECT m.id, m.layer, m.kind, (SELECT external_id FROM core_subject WHERE id = m.subject_id),
        nullif(m.agent_id, ''), m.speaker, coalesce(e.role, ''), m.importance, m.at, m.metadata, m.sensitivity,
        v.version, coalesce(nullif(v.served, ''), v.text), v.served IS NOT NULL,
        v.extractor, v.state, v.outdated, v.pinned, v.to_ask, v.valid_until,
        v.confidence, v.said_on, v.happened_on, v.happened_until,
        coalesce(e.entities, '{{}}'), nullif(e.emotion, ''),
        (
            SELECT coalesce(json_agg(json_build_object(
                'conversation_id', (SELECT external_id FROM working_conversation WHERE id = said.conversation_id),
                'message_id', said.external_id
            ) ORDER BY said.at, said.id), '[]')
            FROM working_source s, LATERAL (SELECT * FROM working_message WHERE id = s.message_id OFFSET 0) said
            WHERE s.memory_id = m.id
        ),
        (
            SELECT json_build_object(
                'entity_id', c.entity_id, 'entity', (SELECT name FROM semantic_entity WHERE id = c.entity_id),
                'attribute', c.attribute, 'value', coalesce(nullif(m.served, ''), c.value),
                'stance', c.stance, 'context', c.context,
                'domains', c.domains, 'details', c.details, 'origin', c.origin, 'confirmed', c.confirmed,
                'stability', c.stability, 'ending', nullif(c.ending, ''), 'replaced_by', c.replaced_by_id,
                'last_day', CASE WHEN v.valid_until IS NOT NULL THEN greatest(
                    (v.valid_until AT TIME ZONE 'UTC' + c.utc_offset - interval '1 microsecond')::date, v.said_on
                ) END,
                'episodes', ARRAY(
                    SELECT DISTINCT episode_id FROM semantic_evidence WHERE card_id = m.id AND episode_id IS NOT NULL
                )
            )
            FROM semantic_card c WHERE m.layer = 'semantic' AND c.memory_id = m.id
        )
    FROM unnest(%(ids)s::uuid[], %(versions)s::int4[]) AS wanted (id, version)
    CROSS JOIN LATERAL (SELECT * FROM core_memory WHERE id = wanted.id AND workspace_id = %(workspace)s OFFSET 0) m
    CROSS JOIN LATERAL ({version}) v
    LEFT JOIN LATERAL (SELECT * FROM episodic_episode WHERE memory_id = m.id OFFSET 0) e ON true
"""
_CURRENT = _RECORDS.format(version="SELECT m.*")
_PAST = _RECORDS.format(version="SELECT * FROM core_revision WHERE memory_id = m.id AND version = wanted.version")


def current_records(workspace_id: int, ids: Sequence[UUID]) -> dict[UUID, Record]:
    """Read these memories as they are now, in the order given, without those that no longer exist."""
    return _records(_CURRENT, workspace_id, dict.fromkeys(ids, 0))


def past_records(workspace_id: int, versions: dict[UUID, int]) -> dict[UUID, Record]:
    """Read these memories as they were at these versions."""
    return _records(_PAST, workspace_id, versions)


def _records(statement: str, workspace_id: int, versions: dict[UUID, int]) -> dict[UUID, Record]:
    parameters = {"workspace": workspace_id, "ids": array_of(versions), "versions": array_of(versions.values())}
    found = {row[0]: _decrypted(Record(*row)) for row in fetch(statement, parameters)} if versions else {}
    return {pk: found[pk] for pk in versions if pk in found}


def _decrypted(record: Record) -> Record:
    if card := record.card:
        card |= {name: decrypt(card[name]) for name in ("attribute", "value", "context")}
        card["details"] = decrypt_json(card["details"])
    return replace(record, text=decrypt(record.text)) if record.text.startswith(MARK) else record
