"""The routes of LangGraph's store. Reads are posts too, since a namespace may name a user and must stay out of URLs."""

import json
from typing import Any

import orjson
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryhub.api.authentication import key_of
from memoryhub.api.base import Route, WholeWorkspace
from memoryhub.api.fields import DEEPEST_JSON, Identifier, Level, Metadata, Strict, Text
from services.recall.request import LONGEST_QUERY
from services.store.items import ItemAddress, Put, write_items
from services.store.models import Item
from services.store.owners import Reach
from services.store.search import get_item, list_namespaces, search_items
from services.store.values import WHOLE

MOST_LABELS = 16
MOST_WRITES = 100
MOST_PATHS = 20
LARGEST_VALUE = 500_000
LARGEST_LIMIT = 1000
LARGEST_OFFSET = 10**9


class Labels(serializers.ListField):
    """A namespace, or a part of one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(child=Identifier(), max_length=MOST_LABELS, **options)


@extend_schema_field(OpenApiTypes.OBJECT)
class DocumentField(serializers.Field[dict[str, Any], Any, Any, Any]):
    """An item's value. Unlike metadata it is never mended, since it must come back as it was sent."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Expected an object.")
        if _is_deeper(data, DEEPEST_JSON):
            raise serializers.ValidationError(f"Nested more than {DEEPEST_JSON} levels deep.")
        try:
            size = len(json.dumps(data, ensure_ascii=False, allow_nan=False))
        except ValueError as error:
            raise serializers.ValidationError("A number is too large. Send it as a string.") from error
        if size > LARGEST_VALUE:
            raise serializers.ValidationError(f"Expected at most {LARGEST_VALUE:,} characters of JSON.")
        return data

    def to_representation(self, value: Any) -> orjson.Fragment:
        return orjson.Fragment(value)


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(one, levels - 1) for one in inner)


class StorePlaceSerializer(Strict):
    namespace = Labels(allow_empty=False)
    key = Identifier()


class StorePutSerializer(StorePlaceSerializer):
    value = DocumentField()
    index = serializers.ListField(
        child=Identifier(),
        max_length=MOST_PATHS,
        default=[WHOLE],
        help_text="Paths to the parts by which it is found. With none, no query finds it and no recall loads it.",
    )
    sensitivity = Level("the item")


class StoreRequest(Strict):
    user_id = Identifier()
    fallback_user_id = Identifier(
        required=False,
        help_text="Reach this user's items too, and those whose namespace names their user. "
        "A bound key gains only its own user's items, and only from `langgraph`.",
    )


class StoreWriteSerializer(StoreRequest):
    put = serializers.ListField(child=StorePutSerializer(), max_length=MOST_WRITES, default=list)
    delete = serializers.ListField(child=StorePlaceSerializer(), max_length=MOST_WRITES, default=list)


class StoreWrittenSerializer(serializers.Serializer[Any]):
    altered = StorePlaceSerializer(many=True, help_text="Where a credential was removed or an identifier masked.")


class StoreGetSerializer(StoreRequest):
    namespace = Labels()
    key = Identifier()


class StorePage(StoreRequest):
    all_users = serializers.BooleanField(default=False, help_text="Read the items of every user of the workspace.")
    limit = serializers.IntegerField(min_value=0, max_value=LARGEST_LIMIT, default=10)
    offset = serializers.IntegerField(min_value=0, max_value=LARGEST_OFFSET, default=0)


class StoreSearchSerializer(StorePage):
    prefix = Labels(default=list)
    filter = Metadata(default=dict, help_text="Fields of the value, with $eq, $ne, $gt, $gte, $lt or $lte.")
    query = Text(max_length=LONGEST_QUERY, allow_blank=True, default="")


class StoreListSerializer(StorePage):
    prefixes = serializers.ListField(child=Labels(), max_length=MOST_PATHS, default=list, help_text="`*` is any label.")
    suffixes = serializers.ListField(child=Labels(), max_length=MOST_PATHS, default=list)
    max_depth = serializers.IntegerField(min_value=0, max_value=LARGEST_LIMIT, required=False)


class StoreItemSerializer(serializers.Serializer[Item]):
    memory_id = serializers.UUIDField()
    namespace = serializers.ListField(child=serializers.CharField())
    key = serializers.CharField()
    value = DocumentField(source="document")
    created_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()
    score = serializers.FloatField(allow_null=True, help_text="The cosine of the query and its nearest part.")


class StoreGotSerializer(serializers.Serializer[Any]):
    item = StoreItemSerializer(allow_null=True)


class StoreFoundSerializer(serializers.Serializer[Any]):
    results = StoreItemSerializer(many=True, source="items")
    trace_id = serializers.UUIDField(allow_null=True)


class StoreNamespacesSerializer(serializers.Serializer[Any]):
    results = serializers.ListField(child=Labels())


class StoreRoute(Route):
    per_user = True

    def reach_and_rest(self, shape: type[Strict]) -> tuple[Reach, dict[str, Any]]:
        """Validate the body, and split it into whose items it reaches and its other fields."""
        given = self.body(shape)
        whose = {name: given.pop(name) for name in ("user_id", "fallback_user_id", "all_users") if name in given}
        reach = Reach(self.workspace, **whose, is_bound=bool(key_of(self.request).bound_to))
        if reach.all_users and reach.is_bound:
            raise WholeWorkspace
        return reach, given


class Write(StoreRoute):
    @extend_schema(summary="Put and delete items", request=StoreWriteSerializer, responses=StoreWrittenSerializer)
    def post(self, request: Request) -> Response:
        """All or nothing, the deletions first. It is safe to send again."""
        reach, given = self.reach_and_rest(StoreWriteSerializer)
        altered = write_items(
            reach,
            puts=[Put(**one) for one in given["put"]],
            deletes=[ItemAddress(**one) for one in given["delete"]],
            actor=self.actor,
        )
        return Response({"altered": [{"namespace": put.namespace, "key": put.key} for put in altered]})


class Get(StoreRoute):
    @extend_schema(summary="Read an item", request=StoreGetSerializer, responses=StoreGotSerializer)
    def post(self, request: Request) -> Response:
        reach, given = self.reach_and_rest(StoreGetSerializer)
        return Response(StoreGotSerializer({"item": get_item(reach, **given)}).data)


class StoreSearchRoute(StoreRoute):
    @extend_schema(summary="Search items", request=StoreSearchSerializer, responses=StoreFoundSerializer)
    def post(self, request: Request) -> Response:
        """The nearest to the query first; or else by namespace, and the oldest first. A query leaves a trace."""
        reach, given = self.reach_and_rest(StoreSearchSerializer)
        return Response(StoreFoundSerializer(search_items(reach, **given)).data)


class Namespaces(StoreRoute):
    @extend_schema(summary="List namespaces", request=StoreListSerializer, responses=StoreNamespacesSerializer)
    def post(self, request: Request) -> Response:
        reach, given = self.reach_and_rest(StoreListSerializer)
        return Response({"results": list_namespaces(reach, **given)})
