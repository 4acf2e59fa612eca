"""Which of our memories a mem0 caller is shown, and in what shape."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Length

from layers.core.models import Layer, Memory, Revision, State, Workspace
from layers.core.models.memories import CURRENT_STATES, ITEM_KIND, VERBATIM
from layers.episodic.models import Kind as EpisodeKind
from layers.recall.records import Record, current_records
from layers.recall.repeats import MOST_OF_IT
from layers.semantic.models import Evidence, Kind
from memoryhub.api.mem0.ids import STAND_IN, split_metadata

_LAST_REVISED = Subquery(Revision.objects.filter(memory=OuterRef("pk")).order_by("-version").values("created_at")[:1])


def reachable() -> QuerySet[Memory]:
    return Memory.objects.exclude(layer=Layer.PROCEDURAL).exclude(kind=ITEM_KIND)


def on_show(workspace: Workspace, condition: Q) -> QuerySet[Memory]:
    """Each thing once, and only while it holds, since mem0's shape has no place for a warning."""
    matching = (
        reachable()
        .alias(updated_at=_LAST_REVISED)
        .filter(condition, workspace=workspace, state__in=CURRENT_STATES, outdated=False)
        .exclude(kind__in=[Kind.PORTRAIT, EpisodeKind.SUMMARY])
    )
    drawn = Evidence.objects.filter(episode=OuterRef("pk"))
    corrected = drawn.filter(card__curated=True, card__memory__extractor=VERBATIM)
    same = {name: OuterRef(name) for name in ("subject", "layer", "text", "speaker", "said_on")}
    repeated = matching.filter(**same, layer__exact=Layer.EPISODIC, pk__lt=OuterRef("pk"))
    return matching.filter(~Exists(corrected), ~Exists(repeated), ~Exists(_covering(drawn, matching)))


def _covering(drawn: QuerySet[Evidence], matching: QuerySet[Memory]) -> QuerySet[Any]:
    """Cards that hold most of an episode. One that it only confirmed counts if the same filters find that card."""
    is_first = ~Exists(Evidence.objects.filter(card=OuterRef("card"), pk__lt=OuterRef("pk")))
    cards = drawn.filter(is_first | Exists(matching.filter(pk=OuterRef("card"))))
    held = cards.exclude(card__memory__state=State.SUPERSEDED).values("episode")
    return held.annotate(size=Sum(Length("card__memory__text"))).filter(size__gte=MOST_OF_IT * Length(OuterRef("text")))


def shown(workspace: Workspace, ids: Iterable[UUID]) -> list[dict[str, Any]]:
    return shaped(list(current_records(workspace.pk, list(ids)).values()))


def shaped(records: Sequence[Record]) -> list[dict[str, Any]]:
    memories = Memory.objects.filter(pk__in=[record.id for record in records])
    revised = dict(memories.values_list("pk", _LAST_REVISED))
    return [_shape(record) | {"updated_at": revised.get(record.id, record.at)} for record in records]


def _shape(record: Record) -> dict[str, Any]:
    metadata, ids = split_metadata(record.metadata)
    return {
        "id": record.id,
        "memory": record.text,
        "user_id": None if (record.user_id or "").startswith(STAND_IN) else record.user_id,
        "agent_id": record.agent_id,
        "app_id": ids.get("app_id"),
        "run_id": ids.get("run_id"),
        "metadata": metadata,
        "categories": [record.kind],
        "created_at": record.at,
        "expiration_date": record.valid_until and record.valid_until.date(),
        "state": record.state,
    }
