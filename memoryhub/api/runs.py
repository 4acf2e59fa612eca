"""The route by which an agent reports a finished task, from which skills are learned."""

import json
from dataclasses import asdict
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.language.tool_calls import arguments_in, error_in, error_told
from layers.procedural.content import LONGEST_TOOL
from layers.procedural.models import Run
from layers.procedural.paths import Step, steps_of
from layers.procedural.runs import MOST_STEPS, record_run
from layers.working.posting import unread_in
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, Level, ListedChoice, Metadata, Moment, Strict, Text, storable_json
from memoryhub.api.messages import MOST_CHARACTERS, MOST_MESSAGES, ChatMessageSerializer, UnreadSerializer
from services.recall.request import LONGEST_QUERY

NOT_IN_A_RUN = "A run is read from its text, its tool calls and the text of their results."
EXAMPLE = {
    "id": "ticket-81",
    "user_id": "ada",
    "task": "Please refund order 1042.",
    "outcome": "success",
    "steps": [
        {"tool": "get_order", "arguments": {"order_id": "1042"}, "result": {"payment_id": "pay-7"}},
        {"tool": "refund_payment", "arguments": {"payment_id": "pay-7"}},
    ],
}


@extend_schema_field(OpenApiTypes.ANY)
class AnyValue(serializers.Field[str, Any, Any, Any]):
    """A string as it is, and any other value as JSON."""

    def to_internal_value(self, data: Any) -> str:
        value = storable_json(data)
        if len(text := value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)) > MOST_CHARACTERS:
            raise serializers.ValidationError(f"Expected at most {MOST_CHARACTERS:,} characters.")
        return text


class StepSerializer(Strict):
    tool = Text(max_length=LONGEST_TOOL)
    arguments = AnyValue(required=False, help_text="An object, or a string of one.")
    result = AnyValue(required=False, help_text="Shows which later arguments came from this step.")
    error = AnyValue(required=False, help_text="The message, or true. If left out, it is read from `result`.")

    def to_internal_value(self, data: Any) -> Step:
        given = super().to_internal_value(data)
        result, error = given.get("result"), given.get("error")
        error = error_in(result or "") if error is None else error_told(error, result or "")
        return Step(given["tool"], arguments_in(given.get("arguments", "")), result, error)


class RunSerializer(Strict):
    id = Identifier(required=False, help_text="An id that the user's runs already have marks a duplicate.")
    user_id = Identifier()
    task = Text(max_length=LONGEST_QUERY, help_text="What was asked, as a query would put it.")
    outcome = ListedChoice(Run.Outcome.values)
    messages = ChatMessageSerializer(many=True, required=False, max_length=MOST_MESSAGES)  # type: ignore[call-arg]
    steps = StepSerializer(many=True, required=False, max_length=MOST_STEPS)  # type: ignore[call-arg]
    trace_id = serializers.UUIDField(required=False, help_text="The recall for this task. The run credits its arm.")
    at = Moment(required=False, help_text="When it ended; now, if left out.")
    agent_id = Identifier(required=False)
    metadata = Metadata(required=False, help_text="Copied to the run's episode.")
    sensitivity = Level("the run")

    def validate_task(self, task: str) -> str:
        if not task.strip():
            raise serializers.ValidationError("This field may not be blank.")
        return task

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("messages" in attrs) == ("steps" in attrs):
            raise serializers.ValidationError({"steps": ["Give either `steps` or `messages`. Either may be empty."]})
        if "messages" in attrs:
            messages = attrs["messages"]
            attrs["steps"], attrs["unread"] = steps_of(messages), unread_in(messages, lambda part: NOT_IN_A_RUN)
        return attrs


class RunReceiptSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(help_text="The caller's, or one that the hub made up.")
    duplicate = serializers.BooleanField()
    job_id = serializers.UUIDField(allow_null=True, help_text="For a duplicate, the job of the first post.")
    unread = UnreadSerializer(
        many=True, required=False, help_text="The parts of `messages` that were not read, if any."
    )


class Runs(Route):
    per_user = True
    writes = "runs"

    @extend_schema(
        summary="Report a finished task",
        request=RunSerializer,
        responses={202: RunReceiptSerializer},
        examples=[OpenApiExample("A refund", EXAMPLE, request_only=True)],
    )
    def post(self, request: Request) -> Response:
        """Failures count too. A job then writes the run's episode, and proposes any skill that it completes."""
        given = self.body(RunSerializer)
        unread = list(map(asdict, given.pop("unread", [])))
        receipt = record_run(workspace=self.workspace, actor=self.actor, **given)
        return Response(asdict(receipt) | ({"unread": unread} if unread else {}), status=202)
