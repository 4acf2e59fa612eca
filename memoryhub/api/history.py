from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Memory, Revision, State
from layers.semantic.models import Card
from layers.semantic.succession import chain_of
from memoryhub.api.base import Route
from memoryhub.api.fields import Choice
from memoryhub.api.paging import PageQuery, page_of
from memoryhub.api.shapes import OddsSerializer


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    class Meta:
        model = Revision
        fields = [
            *("version", "text", "state", "outdated", "pinned", "valid_until", "confidence"),
            *("actor", "reason", "created_at"),
        ]


class ChainLinkSerializer(serializers.Serializer[Card]):
    id = serializers.UUIDField(source="pk")
    text = serializers.CharField(source="memory.text")
    state = Choice(State.choices, source="memory.state")
    at = serializers.DateTimeField(source="memory.at")
    valid_until = serializers.DateTimeField(source="memory.valid_until", allow_null=True)
    ending = Choice(Card.Ending.choices, allow_null=True, help_text="The kind of change that ended it.")
    replaced_by = serializers.UUIDField(source="replaced_by_id", allow_null=True)
    odds = OddsSerializer(allow_null=True, help_text="The judge's, on its replacement. Null if it was not asked.")

    def to_representation(self, instance: Card) -> dict[str, Any]:
        return super().to_representation(instance) | {"ending": instance.ending or None}


class HistorySerializer(serializers.Serializer[Any]):
    results = RevisionSerializer(many=True, source="page.rows")
    next = serializers.URLField(allow_null=True, source="page.next")
    chain = ChainLinkSerializer(
        many=True, help_text="This card, those before it and those after. Empty for an episode."
    )


class History(Route):
    per_user = True
    query_shape = PageQuery

    @extend_schema(summary="Read a memory's history", parameters=[PageQuery], responses=HistorySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """Its own versions, and the chain of cards that replaced one another, both newest first."""
        memory = self.find(Memory.objects.all(), id)
        page = page_of(memory.revisions.all(), request, self.parameters, time="created_at")
        return Response(HistorySerializer({"page": page, "chain": chain_of(memory=memory)}).data)
