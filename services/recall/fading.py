"""Within a conversation, what the agent has been given turn after turn, or has understood, is not given again."""

from collections.abc import Sequence
from uuid import UUID

from layers.core.models import Feedback, Layer, State, Trace
from layers.core.policy import Fading, Policy
from layers.core.sql import fetch
from layers.semantic.models import Card, CardKind
from services.recall.always_loaded import Ground
from services.recall.query import Query
from services.recall.ranking import Candidate
from services.recall.records import Record
from services.recall.request import Heard

# How far back an "understood" is looked for.
MOST_TURNS = 500
BINDING_KINDS = (CardKind.CONSTRAINT, CardKind.INSTRUCTION, CardKind.RULE)
CHANGED = (Card.Stability.CHANGED, Card.Stability.FLIPPING)


def heard_in(end_user_id: int, conversation_id: str, rules: Fading) -> Heard:
    """Look up how often the conversation's recent turns loaded each memory, and which were marked as understood."""
    if not conversation_id or not rules.enabled:
        return Heard()
    turns = f"""
        SELECT id, loaded FROM core_trace
        WHERE subject_id = %(end_user)s AND conversation_id = %(conversation)s AND conversation_id <> ''
            AND origin = '{Trace.Origin.API}' AND gate = '{Trace.Gate.PASSED}'
        ORDER BY created_at DESC"""
    statement = f"""
        SELECT memory, count(*) FROM ({turns} LIMIT %(lately)s) t, unnest(t.loaded) AS memory GROUP BY memory
        UNION ALL
        SELECT f.memory_id, NULL FROM ({turns} LIMIT {MOST_TURNS}) t,
            LATERAL (SELECT * FROM core_feedback WHERE trace_id = t.id OFFSET 0) f
        WHERE f.verdict = '{Feedback.Verdict.UNDERSTOOD}'
    """
    rows = fetch(statement, {"end_user": end_user_id, "conversation": conversation_id, "lately": rules.within_turns})
    return Heard({pk: loads for pk, loads in rows if loads}, frozenset(pk for pk, loads in rows if loads is None))


def among(heard: Heard, candidates: Sequence[Candidate]) -> Heard:
    """Narrow what was heard to these candidates.

    A card, its episodes and a repeat of its words count for each other.
    """
    if not heard.loads and not heard.understood:
        return heard
    loads, understood = {}, set()
    records = [candidate.record for candidate in candidates]
    known = [record for record in records if record.id in heard.loads or record.id in heard.understood]
    for record in records:
        kin = {other.id for other in known if other.text == record.text or record.id in _episodes(other)}
        kin |= {record.id, *_episodes(record)}
        if most := max(heard.loads.get(pk, 0) for pk in kin):
            loads[record.id] = most
        if kin & heard.understood:
            understood.add(record.id)
    return Heard(loads, frozenset(understood))


def masked(wanted: Sequence[Candidate], heard: Heard, policy: Policy, query: Query) -> set[UUID]:
    """Find the candidates that have been given often enough or understood, and that the query does not ask for."""
    rules = policy.fading
    worn = heard.understood | {pk for pk, loads in heard.loads.items() if loads >= rules.after_turns}
    if not worn:
        return set()
    worn -= {one.record.id for one in wanted if one.is_asked_for(query, policy, rules.asked_relevance)}
    quiet = {one.record.id: one.record for one in wanted if one.record.id in worn and _may_fade(one, rules)}
    # An outdated memory must not be given without what has replaced it.
    looks_back = any(one.record.outdated and one.record.id not in quiet for one in wanted)
    return {pk for pk, one in quiet.items() if not (looks_back and one.card and one.card["stability"] in CHANGED)}


def _may_fade(candidate: Candidate, rules: Fading) -> bool:
    """Whether a candidate may be left out for having been heard. What binds the agent never is."""
    record = candidate.record
    is_refusal = bool(record.card and record.card["stance"] < 0)
    binds = record.kind in BINDING_KINDS or is_refusal or record.importance >= rules.important
    is_due = (
        candidate.ground not in (None, Ground.DOMAIN, Ground.OVERVIEW, Ground.RESUMED) or record.state == State.DISPUTED
    )
    return not (binds or is_due or record.layer == Layer.PROCEDURAL)


def _episodes(record: Record) -> set[UUID]:
    return set(map(UUID, record.card["episodes"])) if record.card else set()
