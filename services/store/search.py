"""Getting, searching and listing items. An archived one is as good as gone, until it is restored or put again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, FloatField, QuerySet, Value
from django.db.models.expressions import RawSQL
from django.utils import timezone

from layers.core import inference
from layers.core.embeddings import current_space
from layers.core.models import Depth, Trace, Workspace
from layers.core.models.memories import ITEM_KIND
from layers.core.policy import policy_of
from layers.core.sensitive_data import Guarded, guard, in_the_clear
from layers.core.sql import vector_literal
from layers.core.workspaces import ensure_end_user
from services.recall.always_loaded import Ground
from services.recall.plain_search import save_listing
from services.recall.ranking import Candidate, CandidateDecision, CandidateOutcome
from services.recall.records import Record, current_records
from services.recall.request import Stopwatch
from services.store.models import Item, address_of
from services.store.owners import Reach
from services.store.values import compile_filter

# --- Reading items

ANY_LABEL = "*"
# How many items past the limit a trace shows.
RUNNERS_UP = 10
_NEAREST_PART = """
    SELECT max(-(p.vector <#> %s::halfvec)) FROM core_passage p
    WHERE p.memory_id = store_item.memory_id AND p.space_id = %s
"""


@dataclass(frozen=True)
class FoundItems:
    items: list[Item]
    """Each has `created_at` and `score`, which is None without a query or if nothing of it is indexed."""
    trace_id: UUID | None = None


def get_item(reach: Reach, *, namespace: Sequence[str], key: str) -> Item | None:
    return _annotated(reach.current().filter(address=address_of(namespace, key))).first()


def search_items(
    reach: Reach, *, prefix: Sequence[str], filter: dict[str, Any], query: str, limit: int, offset: int
) -> FoundItems:
    """Find items under a prefix: the nearest to the query first, or else by namespace and age.

    A query leaves a trace.
    """
    items = reach.current()
    if prefix:  # `contains` is what the index serves
        items = items.filter(namespace__contains=prefix, **{f"namespace__0_{len(prefix)}": prefix})
    if not query:
        return FoundItems(_page(_annotated(items), filter, limit, offset))
    watch, guarded = Stopwatch(), guard(query, rules=policy_of(reach.workspace).privacy)
    vector = inference.embedder().embed_query(guarded.text)
    watch.lap("embed")
    score = RawSQL(_NEAREST_PART, [vector_literal(vector), current_space()], FloatField())
    ranked: list[Any] = _page(_annotated(items, score), filter, limit + RUNNERS_UP, offset)
    watch.lap("score")
    trace = trace_search(
        workspace=reach.workspace,
        user_id=reach.user_id,
        query=guarded,
        prefix=prefix,
        filter=filter,
        scores={item.pk: item.score or 0.0 for item in ranked},
        limit=limit,
        timings=watch.laps,
    )
    return FoundItems(ranked[:limit], trace.pk)


def list_namespaces(
    reach: Reach,
    *,
    prefixes: Sequence[Sequence[str]],
    suffixes: Sequence[Sequence[str]],
    max_depth: int | None = None,
    limit: int,
    offset: int,
) -> list[tuple[str, ...]]:
    """List, in order, the namespaces that hold an item and have every one of these beginnings and ends."""
    items = reach.current()
    if labels := [label for path in [*prefixes, *suffixes] for label in path if label != ANY_LABEL]:
        items = items.filter(namespace__contains=labels)
    matching = {
        tuple(namespace[:max_depth])
        for namespace in items.values_list("namespace", flat=True).distinct()
        if all(_begins(namespace, path) for path in prefixes)
        and all(_begins(namespace[::-1], path[::-1]) for path in suffixes)
    }
    return sorted(matching)[offset : offset + limit]


def _begins(namespace: Sequence[str], path: Sequence[str]) -> bool:
    pairs = zip(namespace, path, strict=False)
    return len(namespace) >= len(path) and all(wanted in (label, ANY_LABEL) for label, wanted in pairs)


def _annotated(items: QuerySet[Item], score: RawSQL | None = None) -> QuerySet[Item]:
    """Add `created_at` and `score` to items, and put them in a search's order."""
    annotated: QuerySet[Any] = items.annotate(
        created_at=F("memory__created_at"), score=score or Value(None, FloatField())
    )
    nearest = [F("score").desc(nulls_last=True)] if score else []
    return annotated.order_by(*nearest, "namespace", "created_at", "pk")


def _page(items: QuerySet[Item], filter: dict[str, Any], limit: int, offset: int) -> list[Item]:
    if not filter:
        return list(items[offset : offset + limit])
    passes = compile_filter(filter)
    with transaction.atomic():  # outside one, Postgres would copy every row for the cursor
        return list(islice((item for item in items.iterator(100) if passes(item.value)), offset, offset + limit))


# --- Tracing a search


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
    """Store the trace of a search, which the console shows like a recall's.

    `scores` has the best first, and the first `limit` of them were returned.
    """
    returned = set(list(scores)[:limit])
    records = current_records(workspace.pk, list(scores) if returned else [])
    decisions = [_decision(record, round(scores[pk], 3), pk in returned) for pk, record in records.items()]
    given = {"filter": in_the_clear(filter, workspace, query.sensitivity)} if filter else {}
    trace = Trace(
        workspace=workspace,
        end_user=ensure_end_user(workspace=workspace, user_id=user_id),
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


def _decision(record: Record, cosine: float, is_returned: bool) -> CandidateDecision:
    candidate = Candidate(record, {"meaning": cosine}, cosine, cosine, ground=Ground.STORE if is_returned else None)
    return CandidateDecision(candidate, CandidateOutcome.LOADED if is_returned else CandidateOutcome.PAST_LIMIT)
