"""mem0's `search` and `get_all`."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from django.db.models import Case, QuerySet, When
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from layers.core.models import Depth, EndUser, Layer, Memory
from layers.semantic.cards import readable_by
from layers.working.models import Role
from memoryhub import telemetry
from memoryhub.api.fields import Identifier, Metadata, Strict, Text
from memoryhub.api.mem0.base import Mem0Route, Scoped, documented
from memoryhub.api.mem0.filters import CardMatch, Time, condition_of, has_id, ids_in, names_an_id, without_users
from memoryhub.api.mem0.visible import listable_memories, shown, wake
from services.formats.session import IDS, owner_of
from services.recall.plain_search import nearest, nearest_users
from services.recall.request import LONGEST_QUERY, Ask

MOST_RESULTS = 1000
MOST_USERS = 10
# A caller who puts the first few in a prompt, as DeerFlow does, gets lasting facts before any episode.
FACTS_FIRST = Case(When(layer=Layer.SEMANTIC, then=0), When(episode__role=Role.USER, then=1), default=2)


class Selecting(Scoped):
    metadata = Metadata(required=False)
    categories = serializers.ListField(child=Identifier(), required=False, max_length=100)
    fields = serializers.ListField(child=Identifier(), required=False, max_length=100)  # type: ignore[assignment]
    start_date = Text(required=False)
    end_date = Text(required=False)
    show_expired = serializers.BooleanField(required=False, help_text="Only false is supported.")
    latest_only = serializers.BooleanField(required=False, help_text="Changes nothing: it is always so.")
    version = serializers.CharField(required=False, help_text="Changes nothing.")
    output_format = serializers.RegexField(r"^v1\.1$", required=False)

    def validate_show_expired(self, wanted: bool) -> bool:
        if wanted:
            raise ValidationError("This is not supported. /api/v1/memories?state=superseded lists what has ended.")
        return wanted

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Join all the conditions into `filters`. Add `memories`, the ones that are meant, and the `match` for them."""
        workspace, filters = self.context["workspace"], attrs.get("filters", {})
        dates = {how: attrs[name] for how, name in {"gte": "start_date", "lte": "end_date"}.items() if name in attrs}
        beside = {name: attrs.get(name) for name in (*IDS, "metadata", "categories")} | {"created_at": dates}
        beside = {name: value for name, value in beside.items() if value and value != filters.get(name)}
        parts = [part for part in (filters, beside) if part]
        if not names_an_id(parts):
            raise ValidationError({"filters": [f"Name one of {', '.join(IDS)} outside any NOT; `*` stands for any."]})
        attrs["filters"] = parts[0] if len(parts) == 1 else {"AND": parts}
        try:
            match = CardMatch(condition_of(attrs["filters"], workspace))
        except ValidationError as error:
            raise ValidationError({"filters": error.detail}) from error
        within = readable_by(workspace, attrs.get("agent_id", ""))
        if "user_id" in attrs:  # the match has it too, but where no index can serve it
            within &= has_id("user_id", attrs["user_id"])
        return attrs | {"memories": listable_memories(workspace, within, match), "match": match}


class Mem0ListSerializer(Selecting):
    pass


class Mem0PageQuery(Strict):
    page = serializers.IntegerField(min_value=1, max_value=10**9, default=1)
    page_size = serializers.IntegerField(min_value=1, max_value=MOST_RESULTS, default=100)


class Mem0SearchSerializer(Selecting):
    query = Text(max_length=LONGEST_QUERY)
    top_k = serializers.IntegerField(min_value=1, max_value=MOST_RESULTS, default=10)
    limit = serializers.IntegerField(min_value=1, max_value=MOST_RESULTS, required=False, help_text="As `top_k`.")
    threshold = serializers.FloatField(min_value=0, max_value=1, default=0.1)
    rerank = serializers.BooleanField(default=False, help_text="Adds the cross-encoder.")
    keyword_search = serializers.BooleanField(required=False, help_text="Changes nothing: keywords always count.")
    reference_date = Time(required=False)


class List(Mem0Route):
    reads_by_post = True
    post_shape = Mem0PageQuery

    @documented("get_all", Mem0ListSerializer, parameters=[Mem0PageQuery])
    def post(self, request: Request) -> Response:
        """Cards, then the user's turns, then the others', each newest first. Those on the page wake."""
        given, page, size = self.body(Mem0ListSerializer), self.parameters["page"], self.parameters["page_size"]
        ids = list(given["memories"].order_by(FACTS_FIRST, "-at", "-pk").values_list("pk", flat=True))
        on_page = ids[(page - 1) * size : page * size]
        wake(on_page)
        url = request.build_absolute_uri()
        return Response(
            {
                "count": len(ids),
                "next": replace_query_param(url, "page", page + 1) if page * size < len(ids) else None,
                "previous": replace_query_param(url, "page", page - 1) if page > 1 else None,
                "results": _only_wanted_fields(shown(self.workspace, on_page, given["match"]), given),
            }
        )


class Mem0SearchRoute(Mem0Route):
    reads_by_post = True

    @documented("search", Mem0SearchSerializer)
    def post(self, request: Request) -> Response:
        """It leaves a trace, which each result names."""
        given = self.body(Mem0SearchSerializer)
        asks = [
            Ask(
                workspace=self.workspace,
                user_id=user_id,
                among=among,
                query=given["query"],
                agent_id=given.get("agent_id", ""),
                at=given.get("reference_date"),
                depth=Depth.DEEP if given["rerank"] else Depth.FAST,
            )
            for user_id, among in _by_user(given["memories"], given["query"], owner_of(ids_in(given))).items()
        ]
        # The trace is its user's already, and must name no other, whose erasure would not reach it.
        noted = {"filter": narrowing} if (narrowing := without_users(given["filters"])) else {}
        with telemetry.searching(asks[0], request.headers, route="search") as span:
            hits = nearest(asks, limit=given.get("limit", given["top_k"]), least=given["threshold"], noted=noted)
            span[telemetry.RECORD_COUNT] = len(hits)
        scores = {hit.candidate.record.id: {"score": hit.closeness, "trace_id": hit.trace.pk} for hit in hits}
        wake(list(scores))
        memories = _only_wanted_fields(shown(self.workspace, scores, given["match"]), given)
        return Response({"results": [memory | scores[memory["id"]] for memory in memories]})


def _by_user(memories: QuerySet[Memory], query: str, otherwise: str) -> dict[str, list[UUID]]:
    """Group the memories' ids by user, since a ranking is one user's. The workspace's own memories join the first."""
    owned: dict[int | None, list[UUID]] = defaultdict(list)
    for end_user_id, pk in memories.values_list("end_user", "pk"):
        owned[end_user_id].append(pk)
    shared = owned.pop(None, [])
    chosen = nearest_users(memories, query, most=MOST_USERS) if len(owned) > MOST_USERS else filter(None, owned)
    users = {one.external_id: owned[one.pk] for one in EndUser.objects.filter(pk__in=chosen)} or {otherwise: []}
    next(iter(users.values())).extend(shared)
    return users


def _only_wanted_fields(memories: list[dict[str, Any]], given: dict[str, Any]) -> list[dict[str, Any]]:
    if not (wanted := given.get("fields")):
        return memories
    return [{name: value for name, value in memory.items() if name in ("id", *wanted)} for memory in memories]
