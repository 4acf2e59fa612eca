"""A search of the store as a turn, which the console shows like a recall."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from layers.core.guarding import Guarded
from layers.core.models import Depth, Trace, Workspace
from layers.core.models.memories import ITEM_KIND
from layers.core.remarks import in_the_clear
from layers.core.workspaces import ensure_subject
from layers.recall.listing import save_listing
from layers.recall.outcomes import Decision, Outcome
from layers.recall.ranking import Candidate
from layers.recall.records import Record, current_records
from layers.recall.standing import Ground


@transaction.atomic
def trace_search(
    *,
    workspace: Workspace,
    user_id: str,
    query: Guarded,
    prefix: Sequence[str],
    filter: dict[str, Any],
    scores: Mapping[UUID, float],
    limit: int,
    timings: dict[str, float],
) -> Trace:
    """`scores` has the best first, and the first `limit` of them were returned."""
    returned = set(list(scores)[:limit])
    records = current_records(workspace.pk, list(scores) if returned else [])
    decisions = [_decision(record, round(scores[pk], 3), pk in returned) for pk, record in records.items()]
    given = {"filter": in_the_clear(filter, workspace, query.sensitivity)} if filter else {}
    trace = Trace(
        workspace=workspace,
        subject=ensure_subject(workspace=workspace, user_id=user_id),
        sensitivity=query.sensitivity,
        query=query.text,
        rewritten_query=query.text,
        # The namespace is not masked, here as in the items, since an erasure finds the trace by it.
        filters={"kinds": [ITEM_KIND], "namespace": list(prefix), **given},
        depth=Depth.FAST,
        policy_version=workspace.policy_version,
        timings=timings,
        at=timezone.now(),
    )
    save_listing(trace, decisions)
    return trace


def _decision(record: Record, cosine: float, is_returned: bool) -> Decision:
    candidate = Candidate(record, {"meaning": cosine}, cosine, cosine, ground=Ground.STORE if is_returned else None)
    return Decision(candidate, Outcome.LOADED if is_returned else Outcome.PAST_LIMIT)
