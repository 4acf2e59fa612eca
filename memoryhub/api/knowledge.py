from dataclasses import MISSING, fields
from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Memory
from layers.semantic.editing import LONGEST_TEXT
from layers.semantic.knowhow import FORMS
from layers.semantic.knowledge import write_knowledge
from layers.semantic.patching import patch
from layers.semantic.writing import WORKSPACE_KINDS
from memoryhub.api.base import Route
from memoryhub.api.fields import SCALAR, Choice, Identifier, Metadata, Scalar, Strict, Text
from memoryhub.api.memories import Edit, record_of
from memoryhub.api.shapes import MemorySerializer

EXAMPLES = [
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


@extend_schema_field(
    {"type": "object", "additionalProperties": {"oneOf": [SCALAR, {"type": "array", "items": SCALAR}]}}
)
class Condition(Metadata):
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
    kind = Choice(WORKSPACE_KINDS)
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
        examples=EXAMPLES,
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
        memory = self.find(Memory.objects.filter(subject=None, kind__in=FORMS), id, called="rule, case or expert")
        self.require_reviewer("Editing for the whole workspace")
        given = self.body(KnowledgeEditSerializer)
        details = _pop_details(given, memory.kind)
        patch(memory=memory, details=details, actor=self.actor, **given)
        return Response(record_of(memory))


def _pop_details(given: dict[str, Any], kind: str) -> dict[str, Any]:
    own = [one.name for one in fields(FORMS[kind])]
    details = {name: given.pop(name) for name in Details().get_fields() if name in given}
    if foreign := [name for name in details if name not in own]:
        message = f"The kind {kind} has no such field. It has: {', '.join(own)}."
        raise serializers.ValidationError({name: [message] for name in foreign}, code="unknown")
    return details
