"""The routes of the entity graph: entities, their neighbours, paths between them and suggested links."""

from typing import Any
from uuid import UUID

from django.db.models import Q
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.semantic import graph
from layers.semantic.models import Entity
from layers.semantic.profile import describe
from memoryhub.api.base import PageQuery, Route, page_of, paged
from memoryhub.api.fields import Asker, Identifier, ListedChoice, OneOwner, of_owner
from memoryhub.api.serializers import BriefCardSerializer, EntitySerializer, RelationSerializer


class EntitiesQuery(OneOwner, Asker, PageQuery):
    type = ListedChoice(Entity.Type.choices, required=False)
    name = Identifier(required=False, help_text="Its whole name, in any case, or an alias such as `sister`.")


class WalkQuery(Asker):
    include_ended = serializers.BooleanField(default=False, help_text="Follow relations that no longer hold, too.")


class NeighboursQuery(WalkQuery):
    depth = serializers.IntegerField(min_value=1, max_value=graph.DEEPEST, default=1)
    limit = serializers.IntegerField(min_value=1, max_value=graph.MOST_NEIGHBOURS, default=100)


class PathQuery(WalkQuery):
    to = serializers.UUIDField(help_text="The other entity's id.")


class SuggestionsQuery(Asker):
    limit = serializers.IntegerField(min_value=1, max_value=100, default=10)


class DescriptionSerializer(EntitySerializer):
    properties = serializers.DictField(child=BriefCardSerializer(many=True), help_text="By attribute.")
    other = BriefCardSerializer(many=True, help_text="Its current cards that give no property.")
    relations = RelationSerializer(many=True)


class NeighbourSerializer(EntitySerializer):
    distance = serializers.IntegerField()


class NeighbourhoodSerializer(serializers.Serializer[Any]):
    entities = NeighbourSerializer(many=True, help_text="The entity itself, then the others, nearest first.")
    relations = RelationSerializer(many=True, help_text="All those among these entities.")
    truncated = serializers.BooleanField(help_text="More than `limit` entities are within the depth.")


class PathSerializer(serializers.Serializer[Any]):
    entities = EntitySerializer(many=True, help_text="From start to goal. Empty if nothing connects them.")
    relations = RelationSerializer(many=True, source="edges", help_text="In order; each may point either way.")


class SuggestionSerializer(serializers.Serializer[Any]):
    entity = EntitySerializer()
    inferred = serializers.BooleanField(help_text="Always true: nobody has stated this link.")
    score = serializers.FloatField(help_text="From 0 to 1. It orders the suggestions, and is no probability.")
    common_neighbours = EntitySerializer(many=True)


class Entities(Route):
    per_user = True
    query_shape = EntitiesQuery

    @extend_schema(
        summary="List entities",
        operation_id="entities_list",
        parameters=[EntitiesQuery],
        responses=paged(EntitySerializer),
    )
    def get(self, request: Request) -> Response:
        """The people and things in one user's graph, or in the workspace's. Newest first."""
        given = self.parameters
        entities = graph.known_entities(workspace=self.workspace, agent_id=given["agent_id"])
        entities = entities.filter(of_owner(self.workspace, given.get("user_id")))
        if "type" in given:
            entities = entities.filter(type=given["type"])
        if "name" in given:
            entities = entities.filter(Q(name__iexact=given["name"]) | Q(aliases__contains=[given["name"].lower()]))
        page = page_of(entities, request, given, time="created_at")
        return page.response(EntitySerializer(page.rows, many=True).data)


class EntityRoute(Route):
    per_user = True

    def entity(self, id: UUID) -> Entity:
        return self.find(graph.known_entities(workspace=self.workspace, agent_id=self.parameters["agent_id"]), id)


class OneEntity(EntityRoute):
    query_shape = Asker

    @extend_schema(summary="Read an entity", parameters=[Asker], responses=DescriptionSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        found = describe(entity=self.entity(id), **self.parameters)
        return Response(DescriptionSerializer(vars(found.entity) | vars(found)).data)


class Neighbours(EntityRoute):
    query_shape = NeighboursQuery

    @extend_schema(summary="Read its neighbours", parameters=[NeighboursQuery], responses=NeighbourhoodSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """Relations are followed in both directions."""
        given = dict(self.parameters)
        found = graph.neighbours(entity=self.entity(id), ended=given.pop("include_ended"), **given)
        entities = [vars(entity) | {"distance": found.distances[entity.pk]} for entity in found.entities]
        answer = {"entities": entities, "relations": found.edges, "truncated": found.truncated}
        return Response(NeighbourhoodSerializer(answer).data)


class ShortestPath(EntityRoute):
    query_shape = PathQuery

    @extend_schema(summary="Find the shortest path to another", parameters=[PathQuery], responses=PathSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        given = self.parameters
        path = graph.shortest_path(
            start=self.entity(id),
            goal=self.entity(given["to"]),
            ended=given["include_ended"],
            agent_id=given["agent_id"],
        )
        return Response(PathSerializer(path).data)


class Suggestions(EntityRoute):
    query_shape = SuggestionsQuery

    @extend_schema(summary="Suggest links", parameters=[SuggestionsQuery], responses=paged(SuggestionSerializer))
    def get(self, request: Request, id: UUID) -> Response:
        """The best few that share neighbours with this entity, and have no relation with it. There is one page."""
        found = graph.suggestions(entity=self.entity(id), **self.parameters)
        return Response({"results": SuggestionSerializer(found, many=True).data, "next": None})
