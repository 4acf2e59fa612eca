"""The routes that list and settle conflicts between two cards."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import ReviewItem, Workspace
from layers.core.reviews import LONGEST_REASON
from layers.semantic.bookkeeping import CONFLICT
from layers.semantic.conflicts import ConflictDecision, decide
from layers.semantic.profile import open_conflicts
from memoryhub.api.base import PageQuery, Route, page_of, paged
from memoryhub.api.fields import Asker, Identifier, ListedChoice, Strict, Text, of_owner
from memoryhub.api.serializers import MemorySerializer, OddsSerializer
from services.recall.records import current_records

# By whether the older and the newer card are kept.
DECISIONS = {
    (True, False): ConflictDecision.OLD,
    (False, True): ConflictDecision.NEW,
    (True, True): ConflictDecision.BOTH,
    (False, False): ConflictDecision.NEITHER,
}


class ConflictSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    user_id = serializers.CharField(allow_null=True)
    state = ListedChoice(ReviewItem.State.choices)
    created_at = serializers.DateTimeField()
    memories = MemorySerializer(many=True, help_text="The older, then the newer.")
    odds = OddsSerializer(allow_null=True, help_text="The judge's. Null if it was not asked.")


class ConflictsQuery(Asker, PageQuery):
    user_id = Identifier(required=False, help_text="Every user's, if left out.")


class ResolutionSerializer(Strict):
    keep = serializers.ListField(child=serializers.UUIDField(), max_length=2, help_text="One id, both or none.")
    reason = Text(max_length=LONGEST_REASON, required=False, allow_blank=True)
    many_valued = serializers.BooleanField(
        required=False, help_text="With both kept, lets every user of the workspace have several such values."
    )


class Conflicts(Route):
    per_user = True
    query_shape = ConflictsQuery

    @extend_schema(summary="List open conflicts", parameters=[ConflictsQuery], responses=paged(ConflictSerializer))
    def get(self, request: Request) -> Response:
        """Newest first. A reviewer's key that names no agent sees those of every agent."""
        agent_id = self.parameters["agent_id"] or (None if self.is_reviewer else "")
        items = open_conflicts(workspace=self.workspace, agent_id=agent_id)
        if "user_id" in self.parameters:
            items = items.filter(of_owner(self.workspace, self.parameters["user_id"]))
        page = page_of(items, request, self.parameters, time="created_at")
        return page.response(rendered(self.workspace, page.rows))


class Resolve(Route):
    @extend_schema(summary="Settle a conflict", request=ResolutionSerializer, responses=ConflictSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Takes a reviewer's key. If someone else, or newer evidence, has settled it, the answer is a 409."""
        item = self.find(ReviewItem.objects.filter(kind=CONFLICT), id, called="conflict")
        self.require_reviewer("Settling a conflict")
        given = self.body(ResolutionSerializer)
        keep = set(given.pop("keep"))
        if keep - {item.memory_id, item.other_id}:
            raise serializers.ValidationError({"keep": ["Give only the ids of this conflict's two memories."]})
        item = decide(
            item=item, decision=DECISIONS[item.memory_id in keep, item.other_id in keep], actor=self.actor, **given
        )
        return Response(rendered(self.workspace, [item])[0])


def rendered(workspace: Workspace, items: Sequence[ReviewItem]) -> list[dict[str, Any]]:
    """Return conflicts in the shape of `ConflictSerializer`."""
    sides = {item: [pk for pk in (item.memory_id, item.other_id) if pk] for item in items}
    records = current_records(workspace.pk, [pk for pair in sides.values() for pk in pair])
    return [
        {
            "id": item.pk,
            "user_id": records[item.memory_id].user_id,
            "state": item.state,
            "created_at": item.created_at,
            "memories": [records[pk] for pk in pair],
            "odds": item.odds,
        }
        for item, pair in sides.items()
    ]
