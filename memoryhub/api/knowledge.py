"""The routes of the workspace's knowledge and its declared attributes."""

from dataclasses import MISSING, fields
from typing import Any
from uuid import UUID

from django.db import transaction
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import EndUser, Memory, Workspace
from layers.core.workspaces import ensure_end_user, find_end_user
from layers.semantic import declared_attributes
from layers.semantic.direct_cards import WORKSPACE_KINDS
from layers.semantic.editing import LONGEST_TEXT
from layers.semantic.knowledge import FORMS, patch, write_knowledge
from layers.semantic.models import Attribute
from memoryhub.api.base import PageQuery, Route, page_of, paged
from memoryhub.api.fields import SCALAR, Asker, Identifier, ListedChoice, Metadata, Moment, Scalar, Strict, Text
from memoryhub.api.memories import Edit, record_of
from memoryhub.api.serializers import BriefCardSerializer, MemorySerializer

KNOWLEDGE_EXAMPLES = [
    OpenApiExample(name, body, request_only=True)
    for name, body in {
        "A rule": {
            "kind": "rule",
            "condition": {"plan": ["pro", "team"]},
            "action": "Offer a call back.",
            "priority": 5,
        },
        "A case": {"kind": "case", "problem": "Exports time out.", "solution": "Export one month at a time."},
        "An expert": {"kind": "expertise", "person": "Dana", "topic": "billing"},
    }.items()
]

VALUE_EXAMPLE = OpenApiExample("A CRM field", {"user_id": "ada", "value": "pro"}, request_only=True)


@extend_schema_field(
    {"type": "object", "additionalProperties": {"oneOf": [SCALAR, {"type": "array", "items": SCALAR}]}}
)
class Condition(Metadata):
    """A rule's condition, with each fact's values as a list of strings."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        return {
            name: [*map(Scalar().to_internal_value, values if isinstance(values, list) else [values])]
            for name, values in super().to_internal_value(data).items()
        }


def _text(help_text: str) -> Text:
    return Text(max_length=LONGEST_TEXT, required=False, allow_blank=True, help_text=help_text)


class Details(Strict):
    condition = Condition(required=False, help_text="Of a rule: the values that each of a recall's `facts` may have.")
    when = _text("Of a rule: when it applies, in words.")
    action = _text("Of a rule, which needs it.")
    priority = serializers.IntegerField(required=False, help_text="Of a rule: higher loads first. The default is 0.")
    problem = _text("Of a case, which needs it.")
    solution = _text("Of a case, which needs it.")
    outcome = _text("Of a case.")
    person = _text("Of an expert, who needs it.")
    topic = _text("Of an expert, who needs it.")


class NewKnowledgeSerializer(Details):
    kind = ListedChoice(WORKSPACE_KINDS)
    pinned = serializers.BooleanField(required=False)
    agent_id = Identifier(required=False)
    metadata = Metadata(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        form = FORMS[attrs["kind"]]
        needed = [one.name for one in fields(form) if one.default is one.default_factory is MISSING]
        if missing := [name for name in needed if name not in attrs]:
            raise serializers.ValidationError({name: ["This field is required."] for name in missing}, code="required")
        return attrs


class KnowledgeEditSerializer(Details, Edit):
    pass


class Knowledge(Route):
    @extend_schema(
        summary="Write a rule, case or expert",
        request=NewKnowledgeSerializer,
        responses={201: MemorySerializer},
        examples=KNOWLEDGE_EXAMPLES,
    )
    def post(self, request: Request) -> Response:
        """Takes a reviewer's key. It becomes a workspace-wide memory, whose text is worded from the fields."""
        self.require_reviewer("Writing for the whole workspace")
        given = self.body(NewKnowledgeSerializer)
        kind = given.pop("kind")
        content = FORMS[kind](**_pop_details(given, kind))
        card = write_knowledge(workspace=self.workspace, content=content, actor=self.actor, **given)
        return Response(record_of(card.memory), status=201)


class OneKnowledge(Route):
    @extend_schema(summary="Revise a rule, case or expert", request=KnowledgeEditSerializer, responses=MemorySerializer)
    def patch(self, request: Request, id: UUID) -> Response:
        """Takes a reviewer's key. The fields that are left out stay. Pin and archive it as any other memory."""
        memory = self.find(Memory.objects.filter(end_user=None, kind__in=FORMS), id, called="rule, case or expert")
        self.require_reviewer("Editing for the whole workspace")
        given = self.body(KnowledgeEditSerializer)
        details = _pop_details(given, memory.kind)
        patch(memory=memory, details=details, actor=self.actor, **given)
        return Response(record_of(memory))


def _pop_details(given: dict[str, Any], kind: str) -> dict[str, Any]:
    """Take a rule's, case's or expert's own fields out of a request, and refuse those of another kind."""
    own = [one.name for one in fields(FORMS[kind])]
    details = {name: given.pop(name) for name in Details().get_fields() if name in given}
    if foreign := [name for name in details if name not in own]:
        message = f"The kind {kind} has no such field. It has: {', '.join(own)}."
        raise serializers.ValidationError({name: [message] for name in foreign}, code="unknown")
    return details


class AttributeSerializer(serializers.ModelSerializer[Attribute]):
    class Meta:
        model = Attribute
        fields = ["key", "many", "description"]


class DeclarationSerializer(Strict):
    many = serializers.BooleanField(help_text="If not, a new value replaces the old.")  # type: ignore[assignment]
    description = Text(max_length=declared_attributes.LONGEST_DESCRIPTION, required=False, allow_blank=True)


class ValuesQuery(Asker):
    user_id = Identifier()


class RemovalQuery(ValuesQuery):
    value = Text(max_length=declared_attributes.LONGEST_VALUE, required=False, help_text="All of them, if left out.")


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
        attribute = declared_attributes.declare(workspace=self.workspace, key=key, actor=self.actor, **given)
        return Response(AttributeSerializer(attribute).data)

    @extend_schema(summary="Withdraw a declaration", responses={204: None})
    def delete(self, request: Request, key: str) -> Response:
        """Takes a reviewer's key. Users keep their cards."""
        self.require_reviewer("Withdrawing an attribute")
        declared_attributes.undeclare(attribute=_declared(self.workspace, key), actor=self.actor)
        return Response(status=204)


class Values(Route):
    per_user = True
    writes = "attributes"
    query_shape = ValuesQuery
    delete_shape = RemovalQuery

    @extend_schema(summary="Read a user's values", parameters=[ValuesQuery], responses=ValuesSerializer)
    def get(self, request: Request, key: str) -> Response:
        """Whether an app wrote them or the user said them."""
        end_user = find_end_user(workspace=self.workspace, user_id=self.parameters["user_id"])
        return _values(end_user, _declared(self.workspace, key), self.parameters["agent_id"])

    @extend_schema(
        summary="Write a value", request=NewValueSerializer, responses=ValuesSerializer, examples=[VALUE_EXAMPLE]
    )
    def post(self, request: Request, key: str) -> Response:
        """Answers with the user's values after the write."""
        attribute, given = _declared(self.workspace, key), self.body(NewValueSerializer)
        with transaction.atomic():
            end_user = ensure_end_user(workspace=self.workspace, user_id=given.pop("user_id"))
            declared_attributes.write_value(end_user=end_user, attribute=attribute, key=key, actor=self.actor, **given)
        return _values(end_user, attribute, given["agent_id"])

    @extend_schema(summary="Remove values", parameters=[RemovalQuery], responses={200: ValuesSerializer})
    def delete(self, request: Request, key: str) -> Response:
        """Their cards end, and stay in the history. Answers with the values that are left."""
        attribute, given = _declared(self.workspace, key), dict(self.parameters)
        if end_user := find_end_user(workspace=self.workspace, user_id=given.pop("user_id")):
            declared_attributes.remove_value(end_user=end_user, attribute=attribute, actor=self.actor, **given)
        return _values(end_user, attribute, given["agent_id"])


def _declared(workspace: Workspace, key: str) -> Attribute:
    if (attribute := declared_attributes.find_attribute(workspace=workspace, key=key)) is None:
        raise NotFound("This workspace has not declared that attribute. A reviewer does so with PUT /attributes/{key}.")
    return attribute


def _values(end_user: EndUser | None, attribute: Attribute, agent_id: str) -> Response:
    values = (
        declared_attributes.read_values(end_user=end_user, attribute=attribute, agent_id=agent_id) if end_user else []
    )
    return Response(ValuesSerializer({"attribute": attribute, "values": values}).data)
