"""Getting, searching and listing items. An archived one is as good as gone, until it is restored or put again."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, FloatField, QuerySet, Value
from django.db.models.expressions import RawSQL

from layers.core import inference
from layers.core.fields import vector_literal
from layers.core.guarding import guard
from layers.core.policy import policy_of
from layers.core.spaces import current_space
from layers.recall.stopwatch import Stopwatch
from layers.store.filters import compile_filter
from layers.store.models import Item, address_of
from layers.store.reach import Reach
from layers.store.tracing import trace_search

ANY_LABEL = "*"
# How many items past the limit a trace shows.
RUNNERS_UP = 10
_NEAREST_PART = """
    SELECT max(-(p.vector <#> %s::halfvec)) FROM core_passage p
    WHERE p.memory_id = store_item.memory_id AND p.space_id = %s
"""


@dataclass(frozen=True)
class Found:
    items: list[Item]
    """Each has `created_at` and `score`, which is None without a query or if nothing of it is indexed."""
    trace_id: UUID | None = None


def get_item(reach: Reach, *, namespace: Sequence[str], key: str) -> Item | None:
    return _annotated(reach.current().filter(address=address_of(namespace, key))).first()


def search_items(
    reach: Reach, *, prefix: Sequence[str], filter: dict[str, Any], query: str, limit: int, offset: int
) -> Found:
    """The nearest to the query first; or else by namespace, and the oldest first. A query leaves a trace."""
    items = reach.current()
    if prefix:  # `contains` is what the index serves
        items = items.filter(namespace__contains=prefix, **{f"namespace__0_{len(prefix)}": prefix})
    if not query:
        return Found(_page(_annotated(items), filter, limit, offset))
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
    return Found(ranked[:limit], trace.pk)


def list_namespaces(
    reach: Reach,
    *,
    prefixes: Sequence[Sequence[str]],
    suffixes: Sequence[Sequence[str]],
    max_depth: int | None = None,
    limit: int,
    offset: int,
) -> list[tuple[str, ...]]:
    """Those that hold an item and have every one of these beginnings and ends, in order."""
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
