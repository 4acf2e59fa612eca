"""The routes of working memory: conversations, and `/context`.

A conversation is named in the query or the body and never in the path, since its id may hold any character.
"""

from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Workspace
from layers.core.workspaces import ensure_end_user
from layers.working.digests import PointKind, digested_messages
from layers.working.models import Conversation
from layers.working.scratchpads import write_scratchpad
from layers.working.summaries import entities_in_play, stages, summarise
from memoryhub import telemetry
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, ListedChoice, Metadata, Strict, Text
from memoryhub.api.messages import MOST_CHARACTERS
from memoryhub.api.recall import (
    MORE,
    LeftOutSerializer,
    RecallSerializer,
    ScoredMemorySerializer,
    left_out_of,
    scored,
    span_attributes,
)
from services.recall.context import assemble, standing_points
from services.recall.request import Ask
from services.writing.closing import close_conversation

LARGEST_BUDGET = 2_000_000
EXAMPLE = {
    "user_id": "ada",
    "conversation_id": "1",
    "system": "Be brief.",
    "query": "What next?",
    "budget_tokens": 8000,
}


class NamedConversation(Strict):
    user_id = Identifier()
    conversation_id = Identifier()


class ScratchpadEditSerializer(NamedConversation):
    values = Metadata(help_text="The keys to set. null removes one, and the others stay.")


class ScratchpadSerializer(serializers.Serializer[Any]):
    values = serializers.DictField(source="scratchpad")


class PointSerializer(serializers.Serializer[Any]):
    turn = serializers.IntegerField(source="message.number")
    speaker = serializers.CharField(source="message.speaker")
    kind = ListedChoice([kind.value for kind in PointKind], source="point.kind")
    text = serializers.CharField(source="point.text")
    confidence = serializers.FloatField(source="point.confidence")


class StageSerializer(serializers.Serializer[Any]):
    first = serializers.IntegerField()
    last = serializers.IntegerField()
    text = serializers.CharField()


class ConversationSerializer(serializers.Serializer[Any]):
    length = serializers.IntegerField(source="conversation.length")
    closed_at = serializers.DateTimeField(source="conversation.closed_at", allow_null=True)
    summary_id = serializers.UUIDField(source="conversation.summary_id", allow_null=True, help_text="Its episode.")
    scratchpad = serializers.DictField(source="conversation.scratchpad")
    entities = serializers.ListField(child=serializers.CharField(), help_text="Those in play, the foremost first.")
    points = PointSerializer(many=True, help_text="The goals, decisions, constraints and open items that stand.")
    stages = StageSerializer(many=True, help_text="A summary of every ten turns.")


class ClosedSerializer(serializers.Serializer[Any]):
    job_id = serializers.UUIDField(help_text="Once it is done, the summary is an episode.")


class OneConversation(Route):
    per_user = True
    query_shape = NamedConversation

    @extend_schema(
        summary="Read a conversation's state", parameters=[NamedConversation], responses=ConversationSerializer
    )
    def get(self, request: Request) -> Response:
        conversation = _find_conversation(self.workspace, **self.parameters)
        messages = digested_messages(conversation)
        points = standing_points(conversation, messages)
        summaries = [
            {"first": stage[0].number, "last": stage[-1].number, "text": summarise(stage, points).text}
            for stage in stages(messages)
        ]
        state = {
            "conversation": conversation,
            "entities": entities_in_play(messages),
            "points": points,
            "stages": summaries,
        }
        return Response(ConversationSerializer(state).data)


class Scratchpad(Route):
    per_user = True

    @extend_schema(summary="Write to the scratchpad", request=ScratchpadEditSerializer, responses=ScratchpadSerializer)
    def post(self, request: Request) -> Response:
        """It is in every `/context` of the conversation, until that closes."""
        given = self.body(ScratchpadEditSerializer)
        conversation = write_scratchpad(
            end_user=ensure_end_user(workspace=self.workspace, user_id=given["user_id"]),
            conversation_id=given["conversation_id"],
            changes=given["values"],
            actor=self.actor,
        )
        return Response(ScratchpadSerializer(conversation).data)


class Close(Route):
    per_user = True

    @extend_schema(summary="Close a conversation", request=NamedConversation, responses={202: ClosedSerializer})
    def post(self, request: Request) -> Response:
        """Its scratchpad goes at once. A later message opens it again."""
        job = close_conversation(
            conversation=_find_conversation(self.workspace, **self.body(NamedConversation)), actor=self.actor
        )
        return Response({"job_id": job.pk}, status=202)


def _find_conversation(workspace: Workspace, user_id: str, conversation_id: str) -> Conversation:
    own = Conversation.objects.filter(end_user__workspace=workspace, end_user__external_id=user_id)
    if (conversation := own.filter(external_id=conversation_id).first()) is None:
        raise NotFound("This user has no conversation with that id.")
    return conversation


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


class ContextRoute(Route):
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
