"""Which of our memories a mem0 caller is shown, and in what shape."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Length

from layers.core.models import Layer, Memory, Revision, Workspace
from layers.core.models.memories import CURRENT_STATES, ITEM_KIND
from layers.episodic.models import Kind as EpisodeKind
from layers.recall.records import Record, current_records
from layers.recall.repeats import MOST_OF_IT
from layers.semantic.models import Card, Evidence, Kind
from layers.semantic.rebuilding.decisions import WITHDRAWN
from layers.semantic.remainders import remainders
from layers.transfer.formats.mem0_ids import STAND_IN
from memoryhub.api.mem0.ids import split_metadata

_LAST_REVISED = Subquery(Revision.objects.filter(memory=OuterRef("pk")).order_by("-version").values("created_at")[:1])


def reachable() -> QuerySet[Memory]:
    return Memory.objects.exclude(layer=Layer.PROCEDURAL).exclude(kind=ITEM_KIND)


def on_show(workspace: Workspace, condition: Q) -> QuerySet[Memory]:
    """Each thing once, and only while it holds, since mem0's shape has no place for a warning."""
    matching = (
        reachable()
        .alias(updated_at=_LAST_REVISED)
        .filter(condition, workspace=workspace, state__in=CURRENT_STATES)
        .exclude(kind__in=[Kind.PORTRAIT, EpisodeKind.SUMMARY])
    )
    same = ("subject", "said_on", "speaker", "text")
    latest = matching.filter(layer=Layer.EPISODIC).order_by(*same, "-pk").distinct(*same).values("pk")
    # Most turns have no card, and are spared the costly test.
    uncovered = ~Exists(Evidence.objects.filter(episode=OuterRef("pk"))) | ~Exists(_covering(matching))
    once = matching.filter(Q(layer=Layer.SEMANTIC) | Q(pk__in=latest), uncovered)
    return once.exclude(pk__in=[pk for pk, left in remainders(once).items() if not left])


def _covering(matching: QuerySet[Memory]) -> QuerySet[Any]:
    """Cards that hold most of an episode. One that it only confirmed counts if the same filters find that card."""
    is_first = ~Exists(Evidence.objects.filter(card=OuterRef("card"), pk__lt=OuterRef("pk")))
    drawn = Evidence.objects.filter(is_first | Exists(matching.filter(pk=OuterRef("card"))), episode=OuterRef("pk"))
    held = drawn.exclude(card__ending__in=[Card.Ending.PAST, WITHDRAWN], card__replaced_by=None)
    as_said = held.filter(card__memory__revisions__version=1).values("episode")
    sizes = as_said.annotate(size=Sum(Length("card__memory__revisions__text")))
    return sizes.filter(size__gte=MOST_OF_IT * Length(OuterRef("text")))


def shown(workspace: Workspace, ids: Iterable[UUID]) -> list[dict[str, Any]]:
    return shaped(list(current_records(workspace.pk, list(ids)).values()))


def shaped(records: Sequence[Record]) -> list[dict[str, Any]]:
    memories = Memory.objects.filter(pk__in=[record.id for record in records])
    revised, left = dict(memories.values_list("pk", _LAST_REVISED)), remainders(memories)
    return [_shape(one, left.get(one.id) or one.text, revised.get(one.id, one.at)) for one in records]


def _shape(record: Record, text: str, updated_at: datetime) -> dict[str, Any]:
    metadata, ids = split_metadata(record.metadata)
    return {
        "id": record.id,
        "memory": text,
        "user_id": None if (record.user_id or "").startswith(STAND_IN) else record.user_id,
        "agent_id": record.agent_id,
        "app_id": ids.get("app_id"),
        "run_id": ids.get("run_id"),
        "metadata": metadata,
        "categories": [record.kind],
        "created_at": record.at,
        "updated_at": updated_at,
        "expiration_date": record.valid_until and record.valid_until.date(),
        "state": record.state,
    }
