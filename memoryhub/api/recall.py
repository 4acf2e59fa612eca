"""The routes `/recall` and `/search`, and the shapes that `/context` shares with them."""

from itertools import islice
from typing import Any

from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Depth, Layer
from layers.episodic.models import EpisodeKind
from layers.procedural.models import SKILL_KIND
from layers.semantic.models import CardKind
from memoryhub import telemetry
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, Level, ListedChoice, Metadata, Moment, Scalar, Strict, Text
from memoryhub.api.media import AnswerByMedia, ByMedia, with_media_read
from memoryhub.api.serializers import MemorySerializer
from services.recall.always_loaded import Ground
from services.recall.pipeline import Recalled, recall, search
from services.recall.ranking import Candidate
from services.recall.request import LARGEST_BUDGET, LONGEST_QUERY, Ask, Filters

KINDS = [*EpisodeKind.values, *CardKind.values, SKILL_KIND]
MOST_TOOLS = 1000
MOST_NAMED = 1000
MORE = "At least this many other memories were likely enough to load, and did not fit the budget."
EXAMPLE = OpenApiExample("A question", {"user_id": "ada", "query": "What does my sister teach?"}, request_only=True)


class FiltersSerializer(Strict):
    kinds = serializers.ListField(child=ListedChoice(KINDS), required=False, allow_empty=False, max_length=50)
    since = Moment(required=False, help_text="Said at this time or later.")
    until = Moment(required=False, help_text="Said before this time.")
    agent_id = Identifier(required=False, help_text="Written by this agent.")
    metadata = Metadata(required=False, help_text="Contained in the memory's metadata.")

    def validate(self, attrs: dict[str, Any]) -> Filters:
        filters = Filters(**attrs)
        if filters.since and filters.until and filters.since > filters.until:
            raise serializers.ValidationError({"until": ["This is earlier than `since`."]})
        return filters


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "object"}]})
class ToolName(Identifier):
    """A tool's name, given alone or in the definition that the agent gives its model."""

    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, dict):
            data = data["function"].get("name") if isinstance(data.get("function"), dict) else data.get("name")
        if not isinstance(data, str):
            raise serializers.ValidationError("Expected a tool's name, or a definition with a `name`.")
        return super().to_internal_value(data)


class AskSerializer(Strict):
    user_id = Identifier()
    query = Text(max_length=LONGEST_QUERY, allow_blank=True)
    conversation_id = Identifier(required=False, help_text="Lets a follow-up be completed from the turns before it.")
    agent_id = Identifier(required=False, help_text="Who asks.")
    at = Moment(required=False, help_text='The moment of asking. It anchors "last week", and hides nothing.')
    depth = ListedChoice(Depth.values, required=False, help_text="`deep` adds the cross-encoder.")
    layers = serializers.ListField(child=ListedChoice(Layer.values), required=False, allow_empty=False, max_length=10)
    filters = FiltersSerializer(required=False)
    include_archived = serializers.BooleanField(required=False)
    as_of = Moment(required=False, help_text="See only what had been said, and still held, at this time.")
    tools = serializers.ListField(
        child=ToolName(), required=False, max_length=MOST_TOOLS, help_text="A skill that needs another is withheld."
    )


class SearchSerializer(ByMedia, AskSerializer):
    limit = serializers.IntegerField(min_value=1, max_value=200, default=10)


class RecallSerializer(AskSerializer):
    budget_tokens = serializers.IntegerField(
        min_value=0, max_value=LARGEST_BUDGET, required=False, help_text="Markup included. The default is 2,000."
    )
    facts = Metadata(
        required=False, help_text='What the workspace\'s rules are matched against, such as `{"plan": "pro"}`.'
    )
    sensitivity = Level("the query in its trace")

    def validate_facts(self, facts: dict[str, Any]) -> dict[str, list[str]]:
        listed = {name: one if isinstance(one, list) else [one] for name, one in facts.items() if one is not None}
        for name, values in listed.items():
            if not all(isinstance(value, str | int | float) for value in values):
                raise serializers.ValidationError({name[:80]: ["Expected a string, number or boolean, or a list."]})
        return {name: [Scalar().to_internal_value(value) for value in values] for name, values in listed.items()}


class RecallByMediaSerializer(ByMedia, RecallSerializer):
    brief = serializers.BooleanField(
        required=False, help_text="Give the user's name, standing instructions and open plans apart, in `brief`."
    )


class ScoredMemorySerializer(MemorySerializer):
    score = serializers.FloatField(help_text="Orders the memories of one query, and has no scale beyond it.")


class SearchResultsSerializer(AnswerByMedia):
    results = ScoredMemorySerializer(many=True)


class OmittedSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    ground = ListedChoice([Ground.PINNED.value, Ground.INSTRUCTION.value, Ground.RULE.value])


class LeftOutSerializer(serializers.Serializer[Any]):
    """The pinned memories, standing instructions and matching rules that the budget had no room for."""

    count = serializers.IntegerField()
    memories = OmittedSerializer(many=True, help_text=f"The {MOST_NAMED} that were first in line, at most.")


class RecalledSerializer(AnswerByMedia):
    trace_id = serializers.UUIDField()
    context = serializers.CharField(help_text="The prompt block; empty when nothing is loaded.")  # type: ignore[assignment]
    brief = serializers.CharField(
        help_text="A block that seldom changes, for the system prompt. Empty unless asked for."
    )
    tokens = serializers.IntegerField(help_text="Of both blocks.")
    summary = serializers.CharField(help_text="One line of plain text for the app's user, in the query's language.")
    memories = ScoredMemorySerializer(many=True)
    left_out = LeftOutSerializer()
    more = serializers.IntegerField(help_text=MORE)


class SearchRoute(Route):
    per_user = True

    @extend_schema(summary="Search", request=SearchSerializer, responses=SearchResultsSerializer, examples=[EXAMPLE])
    def post(self, request: Request) -> Response:
        """One ranking over the layers, with no gate, threshold or budget. It leaves no trace and counts as no use."""
        given, remarks = with_media_read(self, self.body(SearchSerializer))
        limit = given.pop("limit")
        ask = Ask(workspace=self.workspace, **given)
        with telemetry.searching(ask, request.headers, route="search") as span:
            found = search(ask, limit=limit)
            span[telemetry.RECORD_COUNT] = len(found)
        return Response({"results": scored(found), **remarks})


class RecallRoute(Route):
    per_user = True

    @extend_schema(summary="Recall", request=RecallByMediaSerializer, responses=RecalledSerializer, examples=[EXAMPLE])
    def post(self, request: Request) -> Response:
        """The few memories that belong in the next prompt, as a block to put in it. There may be none."""
        given, remarks = with_media_read(self, self.body(RecallByMediaSerializer))
        budget_tokens = given.pop("budget_tokens", None)
        ask = Ask(workspace=self.workspace, **given)
        with telemetry.searching(ask, request.headers, route="recall") as span:
            recalled = recall(ask, budget_tokens=budget_tokens)
            span.update(span_attributes(recalled, tokens=recalled.trace.tokens))
        return Response(
            {
                "trace_id": recalled.trace.pk,
                "context": recalled.context,
                "brief": recalled.brief,
                "tokens": recalled.trace.tokens,
                "summary": recalled.summary,
                "memories": scored(recalled.memories),
                "left_out": left_out_of(recalled),
                "more": recalled.more,
                **remarks,
            }
        )


def span_attributes(recalled: Recalled, *, tokens: int) -> dict[str, str | int]:
    """Return what a recall's OpenTelemetry span records of its result."""
    return {
        telemetry.RECORD_COUNT: len(recalled.memories),
        "memoryhub.trace.id": str(recalled.trace.pk),
        "memoryhub.gate": str(recalled.trace.gate),
        "memoryhub.tokens": tokens,
    }


def left_out_of(recalled: Recalled) -> dict[str, Any]:
    """Return what the budget had no room for, in the shape of `LeftOutSerializer`."""
    named = [{"id": pk, "ground": ground.value} for pk, ground in islice(recalled.left_out.items(), MOST_NAMED)]
    return {"count": len(recalled.left_out), "memories": named}


def scored(candidates: list[Candidate]) -> list[dict[str, Any]]:
    """Return candidates in the shape of `ScoredMemorySerializer`."""
    return [{**vars(candidate.record), "score": candidate.score} for candidate in candidates]
