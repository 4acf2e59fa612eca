"""The routes that list, write and edit memories, and give their history."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.memories import current_or_asleep
from layers.core.models import Layer, Memory, Revision, State
from layers.core.reviews import LONGEST_REASON
from layers.core.workspaces import ensure_end_user
from layers.semantic import editing
from layers.semantic.cards import ever_said, readable_by
from layers.semantic.direct_cards import WORKSPACE_KINDS, write_card
from layers.semantic.graph import chain_of, held_at
from layers.semantic.knowledge import patch, write_knowledge
from layers.semantic.models import Card, CardKind
from memoryhub.api.base import PageQuery, Route, page_of, paged
from memoryhub.api.fields import (
    Asker,
    Identifier,
    Level,
    ListedChoice,
    Metadata,
    Moment,
    OneOwner,
    Strict,
    Text,
    of_owner,
)
from memoryhub.api.serializers import MemorySerializer, OddsSerializer
from memoryhub.api.users import DeletedSerializer
from services.forgetting.deleting import delete_memory
from services.recall.records import Record, current_records
from services.recall.waking import as_awake

EXAMPLE = OpenApiExample("A user's card", {"user_id": "ada", "text": "I am allergic to peanuts."}, request_only=True)


class MemoriesQuery(OneOwner, Asker, PageQuery):
    layer = ListedChoice(Layer.values, required=False)
    kind = Identifier(required=False)
    state = ListedChoice(State.choices, required=False, help_text="Active and disputed, if left out.")
    since = Moment(required=False, help_text="Said at this time or later.")
    as_of = Moment(
        required=False, help_text="What had been said and still held at this time, even if superseded since."
    )


class NewMemorySerializer(OneOwner):
    text = Text(max_length=editing.LONGEST_TEXT)
    kind = ListedChoice(
        [one for one in CardKind.choices if one[0] != CardKind.PORTRAIT],
        required=False,
        help_text="Read from a user's text, if left out.",
    )
    at = Moment(required=False, help_text="When it became so, which decides what it replaces. A user's card only.")
    valid_until = Moment(required=False, help_text="When it runs out. A user's card only.")
    pinned = serializers.BooleanField(default=False)
    agent_id = Identifier(required=False)
    metadata = Metadata(required=False)
    sensitivity = Level("a user's card")

    def validate_kind(self, kind: str) -> str:
        if kind in WORKSPACE_KINDS:
            raise serializers.ValidationError("Rules, cases and experts have fields. Post them to /knowledge.")
        return kind

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        attrs = super().validate(attrs)
        if "scope" in attrs and (personal := attrs.keys() & {"at", "valid_until", "sensitivity"}):
            raise serializers.ValidationError({name: ["Only a user's card takes this."] for name in personal})
        if "valid_until" in attrs and attrs["valid_until"] <= attrs.get("at", timezone.now()):
            raise serializers.ValidationError({"valid_until": ["This must be later than `at`, which defaults to now."]})
        return attrs


class Edit(Strict):
    version = serializers.IntegerField(required=False, help_text="If the memory is at another, the answer is a 409.")
    reason = Text(max_length=LONGEST_REASON, required=False, allow_blank=True, help_text="Kept in the history.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs.keys() - {"version", "reason"}:
            raise serializers.ValidationError("Give at least one field to change.")
        return attrs


class MemoryEditSerializer(Edit):
    text = Text(max_length=editing.LONGEST_TEXT, required=False)
    metadata = Metadata(required=False, help_text="Replaces all of the memory's metadata.")
    pinned = serializers.BooleanField(required=False)
    state = ListedChoice(
        [State.ACTIVE, State.ARCHIVED], required=False, help_text="`active` restores a superseded memory too."
    )


class Memories(Route):
    per_user = True
    writes = "memories"
    query_shape = MemoriesQuery

    @extend_schema(
        summary="List memories",
        operation_id="memories_list",
        parameters=[MemoriesQuery],
        responses=paged(MemorySerializer),
    )
    def get(self, request: Request) -> Response:
        """Newest first. What the sweep has put to sleep is listed as active, and a list wakes nothing."""
        given = self.parameters
        memories = Memory.objects.filter(
            of_owner(self.workspace, given.get("user_id")),
            readable_by(self.workspace, given["agent_id"]),
            _in_state(given.get("state"), with_the_past="as_of" in given),
            **{name: given[name] for name in ("layer", "kind") if name in given},
        )
        if "since" in given:
            memories = memories.filter(ever_said(Q(at__gte=given["since"])))
        if "as_of" in given:
            memories = memories.filter(held_at(given["as_of"]))
        page = page_of(memories.only("at"), request, given)
        records = list(current_records(self.workspace.pk, [memory.pk for memory in page.rows]).values())
        return page.response(records if given.get("state") == State.ARCHIVED else as_awake(records))

    @extend_schema(
        summary="Write a card", request=NewMemorySerializer, responses={201: MemorySerializer}, examples=[EXAMPLE]
    )
    def post(self, request: Request) -> Response:
        """A user's card is evidence like their own words: it may confirm a card, which is then the answer, or replace
        or dispute others. `scope=workspace` takes a reviewer's key."""
        given = self.body(NewMemorySerializer)
        if given.pop("scope", None):
            self.require_reviewer("Writing for the whole workspace")
            card = write_knowledge(workspace=self.workspace, content=given.pop("text"), actor=self.actor, **given)
        else:
            card = self._write_for_user(**given)
        return Response(record_of(card.memory), status=201)

    @transaction.atomic
    def _write_for_user(self, *, user_id: str, pinned: bool, **fields: Any) -> Card:
        origin = Card.Origin.PERSON if self.is_reviewer else Card.Origin.APP
        end_user = ensure_end_user(workspace=self.workspace, user_id=user_id)
        card = write_card(end_user=end_user, origin=origin, actor=self.actor, **fields)
        if pinned:
            editing.pin(memory=card.memory, pinned=True, actor=self.actor)
        return card


class OneMemory(Route):
    per_user = True

    @extend_schema(summary="Read a memory", responses=MemorySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(record_of(self.find(Memory.objects.only("workspace", "end_user"), id)))

    @extend_schema(summary="Edit a memory", request=MemoryEditSerializer, responses=MemorySerializer)
    def patch(self, request: Request, id: UUID) -> Response:
        """All of the changes are made, or none. A workspace-wide memory takes a reviewer's key."""
        memory = self.find(Memory.objects.all(), id)
        if memory.end_user_id is None:
            self.require_reviewer("Editing for the whole workspace")
        patch(memory=memory, actor=self.actor, **self.body(MemoryEditSerializer))
        return Response(record_of(memory))

    @extend_schema(summary="Delete a memory", responses=DeletedSerializer)
    def delete(self, request: Request, id: UUID) -> Response:
        """Its statement goes from its messages, episodes, revisions, summaries and traces too. It cannot be undone."""
        memory = self.find(Memory.objects.all(), id)
        if memory.end_user_id is None:
            self.require_reviewer("Deleting for the whole workspace")
        return Response({"deleted": delete_memory(memory=memory, actor=self.actor)})


def _in_state(state: str | None, *, with_the_past: bool) -> Q:
    """Return the condition for a list's `state`. A memory that is asleep counts as active."""
    if state is None:
        return current_or_asleep() | Q(state=State.SUPERSEDED) if with_the_past else current_or_asleep()
    return Q(state=state) | Q(forgotten__isnull=False) if state == State.ACTIVE else Q(state=state)


def record_of(memory: Memory) -> Record:
    """Read a memory afresh, as the API gives it."""
    return current_records(memory.workspace_id, [memory.pk])[memory.pk]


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
    state = ListedChoice(State.choices, source="memory.state")
    at = serializers.DateTimeField(source="memory.at")
    valid_until = serializers.DateTimeField(source="memory.valid_until", allow_null=True)
    ending = ListedChoice(Card.Ending.choices, allow_null=True, help_text="The kind of change that ended it.")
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


class HistoryRoute(Route):
    per_user = True
    query_shape = PageQuery

    @extend_schema(summary="Read a memory's history", parameters=[PageQuery], responses=HistorySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """Its own versions, and the chain of cards that replaced one another, both newest first."""
        memory = self.find(Memory.objects.all(), id)
        page = page_of(memory.revisions.all(), request, self.parameters, time="created_at")
        return Response(HistorySerializer({"page": page, "chain": chain_of(memory=memory)}).data)
