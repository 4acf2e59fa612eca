"""Lists, newest first. A cursor is the last row's time and id: DRF's own skips rows when many share one time."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from memoryhub.api.fields import Strict

Row = TypeVar("Row", bound=Model)


class PageQuery(Strict):
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100)
    cursor = serializers.CharField(required=False, help_text="From `next`.")


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    next: str | None

    def response(self, results: Any) -> Response:
        return Response({"results": results, "next": self.next})


def page_of(rows: QuerySet[Row], request: Request, parameters: dict[str, Any], time: str = "at") -> Page[Row]:
    """`time` is the field to go by, which is "pk" for rows that have no time."""
    if "cursor" in parameters:
        try:
            moment, pk = signing.loads(parameters["cursor"], salt=request.path)
        except signing.BadSignature as error:
            raise serializers.ValidationError({"cursor": ["Use the link in `next` unchanged."]}) from error
        rows = rows.filter(Q(**{f"{time}__lt": moment}) | Q(pk__lt=pk), **{f"{time}__lte": moment})
    found = list(rows.order_by(f"-{time}", "-pk")[: parameters["limit"] + 1])
    if len(found) <= parameters["limit"]:
        return Page(found, None)
    last = found[-2]
    cursor = signing.dumps([str(getattr(last, time)), str(last.pk)], salt=request.path)
    return Page(found[:-1], replace_query_param(request.build_absolute_uri(), "cursor", cursor))


@cache
def paged(item: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    """A page's shape, for the OpenAPI schema."""
    fields = {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    return inline_serializer(f"{item.__name__.removesuffix('Serializer')}Page", fields)
