from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.recall.asks import Ask
from layers.recall.assembling import assemble
from memoryhub import telemetry
from memoryhub.api.base import Route
from memoryhub.api.chat import MOST_CHARACTERS
from memoryhub.api.fields import Text
from memoryhub.api.recall import (
    MORE,
    LeftOutSerializer,
    RecallSerializer,
    ScoredMemorySerializer,
    left_out_of,
    scored,
    span_attributes,
)

LARGEST_BUDGET = 2_000_000
EXAMPLE = {
    "user_id": "ada",
    "conversation_id": "1",
    "system": "Be brief.",
    "query": "What next?",
    "budget_tokens": 8000,
}


class ContextAskSerializer(RecallSerializer):
    system = Text(
        max_length=MOST_CHARACTERS, required=False, allow_blank=True, help_text="If left out, the one last posted."
    )
    budget_tokens = serializers.IntegerField(
        min_value=0,
        max_value=LARGEST_BUDGET,
        required=False,
        help_text="For all of the messages. The default is 2,000.",
    )


class ContextSerializer(serializers.Serializer[Any]):
    trace_id = serializers.UUIDField()
    messages = serializers.ListField(child=serializers.DictField(), help_text="In OpenAI's chat shape.")
    tokens = serializers.IntegerField()
    zones = serializers.DictField(child=serializers.IntegerField(), help_text="The tokens set aside for each.")
    memories = ScoredMemorySerializer(many=True, help_text="The long-term ones that were loaded.")
    left_out = LeftOutSerializer()
    more = serializers.IntegerField(help_text=MORE)


class Context(Route):
    per_user = True

    @extend_schema(
        summary="Build a prompt",
        request=ContextAskSerializer,
        responses=ContextSerializer,
        examples=[OpenApiExample("The next turn", EXAMPLE, request_only=True)],
    )
    def post(self, request: Request) -> Response:
        """The system prompt with the user's brief, the conversation so far, and the query after its memories."""
        given = self.body(ContextAskSerializer)
        options = {name: given.pop(name, None) for name in ("system", "budget_tokens")}
        ask = Ask(workspace=self.workspace, **given)
        with telemetry.searching(ask, request.headers, route="context") as span:
            context = assemble(ask, **options)
            span.update(span_attributes(context.recalled, tokens=context.tokens))
        trace = context.recalled.trace
        return Response(
            {
                "trace_id": trace.pk,
                "messages": context.messages,
                "tokens": context.tokens,
                "zones": trace.window["zones"],
                "memories": scored(context.recalled.memories),
                "left_out": left_out_of(context.recalled),
                "more": context.recalled.more,
            }
        )
