"""Turns and memories whose figures are known in advance, stored at chosen moments."""

from datetime import datetime

from django.utils import timezone

from layers.core.memories import store_memories
from layers.core.models import Memory, Trace
from layers.core.workspaces import ensure_end_user
from services.recall.ranking import Candidate, CandidateDecision, CandidateOutcome
from services.recall.records import current_records
from services.recall.traces import pack_candidates


def moment(when):
    return datetime.fromisoformat(when) if isinstance(when, str) else when or timezone.now()


def memory_at(workspace, when=None, *, layer="episodic", kind="event", text="I bought a kayak.", **fields):
    memory = Memory(
        workspace=workspace,
        end_user=ensure_end_user(workspace=workspace, user_id="ada"),
        layer=layer,
        kind=kind,
        text=text,
        speaker="user",
        importance=0.5,
        confidence=1,
        at=moment("2020-01-01T00:00Z"),
        said_on="2020-01-01",
        created_at=moment(when),
        **fields,
    )
    store_memories(memories=[memory], passages=[], actor="test", reason="said")
    return memory


def turn_at(workspace, when=None, *, loaded=None, dropped=(), took=20, tokens=0, gate="passed", **fields):
    """`loaded` gives each memory's cosine."""
    loaded = loaded or {}
    records = current_records(workspace.pk, [memory.pk for memory in [*loaded, *dropped]])
    decisions = [
        *(
            CandidateDecision(Candidate(records[one.pk], cosine=cosine), CandidateOutcome.LOADED)
            for one, cosine in loaded.items()
        ),
        *(
            CandidateDecision(Candidate(records[one.pk], cosine=0.1), CandidateOutcome.BELOW_THRESHOLD)
            for one in dropped
        ),
    ]
    return Trace.objects.create(
        workspace=workspace,
        end_user=ensure_end_user(workspace=workspace, user_id="ada"),
        query="What did I buy?",
        depth="fast",
        gate=gate,
        policy_version=1,
        tokens=tokens,
        candidates=pack_candidates(decisions),
        loaded=[memory.pk for memory in loaded],
        block_checksum=0,
        timings={"embed": took / 4, "score": 3 * took / 4},
        at=moment(when),
        created_at=moment(when),
        **fields,
    )
