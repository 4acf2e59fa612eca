from typing import Any

from django.db import transaction
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Subject, Workspace
from layers.core.workspaces import ensure_subject, find_subject
from layers.semantic import declared
from layers.semantic.models import Attribute
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, Metadata, Moment, Scalar, Strict, Text
from memoryhub.api.owners import Asker
from memoryhub.api.paging import PageQuery, page_of, paged
from memoryhub.api.shapes import BriefCardSerializer

EXAMPLE = OpenApiExample("A CRM field", {"user_id": "ada", "value": "pro"}, request_only=True)


class AttributeSerializer(serializers.ModelSerializer[Attribute]):
    class Meta:
        model = Attribute
        fields = ["key", "many", "description"]


class DeclarationSerializer(Strict):
    many = serializers.BooleanField(help_text="If not, a new value replaces the old.")  # type: ignore[assignment]
    description = Text(max_length=declared.LONGEST_DESCRIPTION, required=False, allow_blank=True)


class ValuesQuery(Asker):
    user_id = Identifier()


class RemovalQuery(ValuesQuery):
    value = Text(max_length=declared.LONGEST_VALUE, required=False, help_text="All of them, if left out.")


class NewValueSerializer(Strict):
    user_id = Identifier()
    value = Scalar(help_text="Kept as text.")
    at = Moment(required=False, help_text="When it became so. The latest value wins, whatever the order of writing.")
    agent_id = Identifier(default="")
    metadata = Metadata(required=False)


class ValuesSerializer(serializers.Serializer[Any]):
    key = serializers.CharField(source="attribute.key")
    many = serializers.BooleanField(source="attribute.many")  # type: ignore[assignment]
    values = BriefCardSerializer(many=True, help_text="The current ones, the latest said first.")


class Attributes(Route):
    query_shape = PageQuery

    @extend_schema(
        summary="List declared attributes",
        operation_id="attributes_list",
        parameters=[PageQuery],
        responses=paged(AttributeSerializer),
    )
    def get(self, request: Request) -> Response:
        page = page_of(Attribute.objects.filter(workspace=self.workspace), request, self.parameters, time="pk")
        return page.response(AttributeSerializer(page.rows, many=True).data)


class OneAttribute(Route):
    @extend_schema(summary="Read a declaration", responses=AttributeSerializer)
    def get(self, request: Request, key: str) -> Response:
        return Response(AttributeSerializer(_declared(self.workspace, key)).data)

    @extend_schema(summary="Declare an attribute", request=DeclarationSerializer, responses=AttributeSerializer)
    def put(self, request: Request, key: str) -> Response:
        """Takes a reviewer's key. `key` in the answer is the name under which the user's own words are filed too."""
        self.require_reviewer("Declaring an attribute")
        given = self.body(DeclarationSerializer)
        attribute = declared.declare(workspace=self.workspace, key=key, actor=self.actor, **given)
        return Response(AttributeSerializer(attribute).data)

    @extend_schema(summary="Withdraw a declaration", responses={204: None})
    def delete(self, request: Request, key: str) -> Response:
        """Takes a reviewer's key. Users keep their cards."""
        self.require_reviewer("Withdrawing an attribute")
        declared.undeclare(attribute=_declared(self.workspace, key), actor=self.actor)
        return Response(status=204)


class Values(Route):
    per_user = True
    writes = "attributes"
    query_shape = ValuesQuery
    delete_shape = RemovalQuery

    @extend_schema(summary="Read a user's values", parameters=[ValuesQuery], responses=ValuesSerializer)
    def get(self, request: Request, key: str) -> Response:
        """Whether an app wrote them or the user said them."""
        subject = find_subject(workspace=self.workspace, user_id=self.parameters["user_id"])
        return _values(subject, _declared(self.workspace, key), self.parameters["agent_id"])

    @extend_schema(summary="Write a value", request=NewValueSerializer, responses=ValuesSerializer, examples=[EXAMPLE])
    def post(self, request: Request, key: str) -> Response:
        """Answers with the user's values after the write."""
        attribute, given = _declared(self.workspace, key), self.body(NewValueSerializer)
        with transaction.atomic():
            subject = ensure_subject(workspace=self.workspace, user_id=given.pop("user_id"))
            declared.write_value(subject=subject, attribute=attribute, key=key, actor=self.actor, **given)
        return _values(subject, attribute, given["agent_id"])

    @extend_schema(summary="Remove values", parameters=[RemovalQuery], responses={200: ValuesSerializer})
    def delete(self, request: Request, key: str) -> Response:
        """Their cards end, and stay in the history. Answers with the values that are left."""
        attribute, given = _declared(self.workspace, key), dict(self.parameters)
        if subject := find_subject(workspace=self.workspace, user_id=given.pop("user_id")):
            declared.remove_value(subject=subject, attribute=attribute, actor=self.actor, **given)
        return _values(subject, attribute, given["agent_id"])


def _declared(workspace: Workspace, key: str) -> Attribute:
    if (attribute := declared.find_attribute(workspace=workspace, key=key)) is None:
        raise NotFound("This workspace has not declared that attribute. A reviewer does so with PUT /attributes/{key}.")
    return attribute


def _values(subject: Subject | None, attribute: Attribute, agent_id: str) -> Response:
    values = declared.read_values(subject=subject, attribute=attribute, agent_id=agent_id) if subject else []
    return Response(ValuesSerializer({"attribute": attribute, "values": values}).data)
