"""Writing single cards with their evidence, and which agents may read and change them.

Whoever writes holds `lock_owner`, and calls `bookkeeping.refresh` on what they have changed.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from layers.core import inference
from layers.core.embeddings import Embeddings, text_digest
from layers.core.memories import revise_memory, store_memories
from layers.core.models import Layer, Memory, Passage, State, Workspace
from layers.core.models.encryption import keyed_digest
from layers.core.models.memories import BY_RULES, VERBATIM
from layers.core.models.owners import owned_by
from layers.core.passages import Indexing, build_passages
from layers.core.policy import Policy, policy_of
from layers.core.sql import insert_all
from layers.language.dates import first_period_in
from layers.language.entities import find_entities
from layers.language.statements.attributes import asked_by
from layers.language.traits import importance
from layers.semantic.comparison import Rules
from layers.semantic.models import Attribute, Card, CardKind, Entity, Evidence
from layers.semantic.statements import Statement
from layers.working.models import Source

# --- How sure a card is

# What one mention is worth at most: even a firm one may be a slip, or a misreading of ours.
ONE_MENTION = 0.8
HALF_LIFE_DAYS = 180
SUREST = 0.99


def confidence(mentions: Sequence[tuple[datetime, float]]) -> float:
    """Return how sure a card is, from the times that it was said.

    Each mention, given as its time and firmness, removes a share of the doubt. Older ones remove less.
    """
    latest = max(at for at, _ in mentions)
    doubt = math.prod(
        1 - ONE_MENTION * firmness * 0.5 ** ((latest - at).days / HALF_LIFE_DAYS) for at, firmness in mentions
    )
    return round(min(1 - doubt, SUREST), 2)


# --- Writing single cards

# Raise it when a change in reading statements is worth a `reextract`.
EXTRACTOR = f"{BY_RULES}-3"
LEAST_IMPORTANCE = {
    CardKind.INSTRUCTION: 0.9,
    CardKind.CONSTRAINT: 0.85,
    CardKind.RULE: 0.85,
    CardKind.DECISION: 0.8,
    CardKind.STATE: 0.4,
}


def is_by_older_rules(card: Card) -> bool:
    return card.memory.extractor != EXTRACTOR and card.memory.extractor.startswith(BY_RULES)


def cards_of(workspace_id: int, end_user_id: int | None) -> QuerySet[Card]:
    """Return all the cards of a user or, for None, of the workspace, in whatever state."""
    owned = Memory.objects.filter(owned_by(workspace_id, end_user_id), layer=Layer.SEMANTIC)
    return Card.objects.filter(memory__in=owned).select_related("memory", "entity")


def rules_for(workspace: Workspace, embeddings: Embeddings) -> Rules:
    """Load what comparing this workspace's cards needs, so that `comparison` reads no database."""
    declared = Attribute.objects.filter(workspace=workspace).values_list("key", "many")
    return Rules(lambda pairs: inference.judge().odds(pairs), embeddings.of, dict(declared), policy_of(workspace).cards)


def create_card(*, statement: Statement, entity: Entity | None, embeddings: Embeddings, actor: str) -> Card:
    """Store a statement as a current card of the owner of `embeddings`.

    It is compared with no other: `learning.learn` does that.
    """
    claim, by_person = statement.claim, statement.origin == Card.Origin.PERSON
    first_day, last_day = first_period_in(claim.text, statement.said_on)
    memory = Memory(
        workspace_id=embeddings.workspace_id,
        end_user_id=embeddings.end_user_id,
        layer=Layer.SEMANTIC,
        kind=statement.kind,
        text=claim.text,
        extractor=statement.extractor or (EXTRACTOR if statement.episode else VERBATIM),
        speaker=statement.speaker or ("user" if embeddings.end_user_id else "workspace"),
        importance=max(importance(claim.text), LEAST_IMPORTANCE.get(CardKind(statement.kind), 0.65)),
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
        domains=[] if memory.is_encrypted else statement.domains,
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
    """Build the unsaved passages by which a recall finds the card."""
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
        digest=keyed_digest(digest, card.end_user_id) if statement.is_encrypted or card.is_encrypted else digest,
        firmness=statement.firmness,
        at=statement.at,
        agent_id=statement.agent_id,
        metadata=statement.metadata,
    )


def _sources(card: Card, statement: Statement) -> list[Source]:
    return [Source(memory=card.memory, message_id=statement.message_id)] if statement.message_id else []


def confirm_card(*, card: Card, statement: Statement, actor: str) -> None:
    """Record that a card was said again: add the evidence, and update its confidence and times."""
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
    """Make a card history from the time `at`, for the reason `ending`."""
    until = max(min(at, card.memory.valid_until or at), card.memory.at)
    changes: dict[str, Any] = {"state": state, "outdated": True, "valid_until": until, "to_ask": False}
    if ending == Card.Ending.REVIEWED:  # one that is rejected stays as history, which no agent is to be given
        changes["served"] = "" if state == State.SUPERSEDED else None
    revise_memory(memory=card.memory, actor=actor, reason=reason or ending, passages=None, **changes)
    card.ending, card.replaced_by = ending, successor
    card.save(update_fields=["ending", "replaced_by"])


def own_end(card: Card) -> datetime | None:
    """Return when an ended card would have run out, had nothing ended it."""
    return card.memory.revisions.filter(outdated=False).latest("version").valid_until


def revive_card(*, card: Card, until: datetime | None, actor: str, reason: str) -> None:
    """Make an ended card current again."""
    revise_memory(memory=card.memory, actor=actor, reason=reason, state=State.ACTIVE, outdated=False, valid_until=until)
    card.ending, card.replaced_by = "", None
    card.save(update_fields=["ending", "replaced_by"])


# --- Which memories an agent may read, and which cards it may change


def readable_by(workspace: Workspace, agent_id: str | None, *, through: str = "") -> Q:
    """Return the condition that an agent may read a memory, or a row that reaches one `through` a lookup.

    An `agent_id` of None is a person, who reads them all.
    """
    if agent_id is None or policy_of(workspace).agents_share_memories:
        return Q()
    path = f"{through}__" if through else ""
    # From the time when they shared, a card may be several agents', and a short profile was written from them all.
    said_too = Exists(Evidence.objects.filter(card=OuterRef(through or "pk"), agent_id=agent_id))
    return (Q(**{f"{path}agent_id__in": ["", agent_id]}) | Q(said_too)) & ~Q(**{f"{path}kind": CardKind.PORTRAIT})


def changeable_by(agent_id: str, cards: Iterable[Card], policy: Policy) -> list[Card]:
    """Return the cards that a statement of this agent's may confirm, amend, end or dispute.

    While agents are kept apart, those are its own. A card that no agent wrote is read by them all, so none changes it.
    """
    return [card for card in cards if policy.agents_share_memories or card.memory.agent_id == agent_id]


def within_reach(card: Card, others: Iterable[Card]) -> list[Card]:
    """Return those of the other cards that this one may end or dispute."""
    return changeable_by(card.memory.agent_id, others, policy_of(card.memory.workspace))


# --- Filtering by when, by which agent and with what metadata a card was said

RELABELLED = "metadata changed"


def ever_said(condition: Q) -> Q:
    """Widen a condition on a memory's `at`, `agent_id` and `metadata` to any of the times that a card was said."""
    return condition | Q(Exists(Evidence.objects.filter(condition, card=OuterRef("pk"))))


def relabel(memory: Memory, metadata: dict[str, Any]) -> None:
    """Carry an edit of a card's metadata over to its evidence. Call it before the card's own is replaced.

    A key that the edit leaves alone keeps the value that it had each time.
    """
    removed = memory.metadata.keys() - metadata.keys()
    changed = {key: new for key, new in metadata.items() if key not in memory.metadata or memory.metadata[key] != new}
    rows = list(Evidence.objects.filter(card=memory.pk))
    for row in rows:
        row.metadata = {key: value for key, value in row.metadata.items() if key not in removed} | changed
    Evidence.objects.bulk_update(rows, ["metadata"])


def fill_in(evidence: Evidence) -> None:
    """Give the agent and metadata to evidence from an export that lacks them. Metadata that was edited wins."""
    card = evidence.card.memory
    source = evidence.episode or card
    evidence.agent_id = source.agent_id
    evidence.metadata = card.metadata if card.revisions.filter(reason=RELABELLED).exists() else source.metadata
