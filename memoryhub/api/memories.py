from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Layer, Memory, Revision, State
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import policy_of
from layers.recall.records import current_records
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, Moment
from memoryhub.api.paging import PageQuery, page_of, paged


class SourceSerializer(serializers.Serializer[Any]):
    conversation_id = serializers.CharField()
    message_id = serializers.CharField()


class MemorySerializer(serializers.Serializer[Any]):
    """A long-term memory of any layer."""

    # This describes `Record` to the schema. Records are rendered directly, which is many times faster.
    id = serializers.UUIDField()
    layer = serializers.ChoiceField(Layer.values)
    kind = serializers.CharField()
    user_id = serializers.CharField(allow_null=True)
    agent_id = serializers.CharField(allow_null=True)
    speaker = serializers.CharField()
    text = serializers.CharField()
    state = serializers.ChoiceField(State.choices)
    outdated = serializers.BooleanField()
    importance = serializers.FloatField()
    confidence = serializers.FloatField()
    version = serializers.IntegerField()
    at = serializers.DateTimeField(help_text="When it was said.")
    said_on = serializers.DateField(help_text="The date of `at` in the speaker's time zone.")
    happened_on = serializers.DateField(allow_null=True, help_text="The date that the text points to.")
    happened_until = serializers.DateField(allow_null=True, help_text="The last day, if it points to several.")
    entities = serializers.ListField(child=serializers.CharField())
    emotion = serializers.CharField(allow_null=True)
    sources = SourceSerializer(many=True)
    metadata = serializers.DictField()


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    class Meta:
        model = Revision
        fields = ["version", "text", "state", "outdated", "confidence", "actor", "reason", "created_at"]


class MemoriesQuery(PageQuery):
    user_id = Identifier(required=False)
    scope = serializers.ChoiceField(["workspace"], required=False, help_text="In place of `user_id`.")
    layer = serializers.ChoiceField(Layer.values, required=False)
    kind = Identifier(required=False)
    state = serializers.ChoiceField(State.choices, required=False, help_text="Active and disputed, if left out.")
    since = Moment(required=False, help_text="Said at this time or later.")
    agent_id = Identifier(required=False, help_text="Who asks.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("user_id" in attrs) == ("scope" in attrs):
            raise serializers.ValidationError({"user_id": ["Give either user_id or scope=workspace."]})
        return attrs


class Memories(Route):
    query_shape = MemoriesQuery

    @extend_schema(
        summary="List memories",
        operation_id="memories_list",
        parameters=[MemoriesQuery],
        responses=paged(MemorySerializer),
    )
    def get(self, request: Request) -> Response:
        """Newest first."""
        given = self.parameters
        lookups = {"user_id": "subject__external_id", "layer": "layer", "kind": "kind", "since": "at__gte"}
        memories = Memory.objects.filter(
            workspace=self.workspace,
            subject__isnull="scope" in given,
            state__in=[given["state"]] if "state" in given else CURRENT_STATES,
            **{lookup: given[name] for name, lookup in lookups.items() if name in given},
        )
        if "user_id" in given:
            memories = memories.filter(subject__workspace=self.workspace)
        if not policy_of(self.workspace).agents_share_memories:
            memories = memories.filter(agent_id__in=["", given.get("agent_id", "")])
        page = page_of(memories.only("at"), request, given)
        return page.response(list(current_records(self.workspace.pk, [memory.pk for memory in page.rows]).values()))


class OneMemory(Route):
    @extend_schema(summary="Read a memory", responses=MemorySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        memory = self.find(Memory.objects.only("pk"), id)
        return Response(current_records(self.workspace.pk, [memory.pk])[id])


class History(Route):
    query_shape = PageQuery

    @extend_schema(summary="List a memory's versions", parameters=[PageQuery], responses=paged(RevisionSerializer))
    def get(self, request: Request, id: UUID) -> Response:
        memory = self.find(Memory.objects.all(), id)
        page = page_of(memory.revisions.all(), request, self.parameters, time="created_at")
        return page.response(RevisionSerializer(page.rows, many=True).data)
