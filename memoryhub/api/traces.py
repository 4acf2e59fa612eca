"""The routes about past recalls: traces, feedback, diagnosis and replay."""

from datetime import date, timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Feedback, Memory, Sensitivity, Trace
from layers.core.policy import changed_policy, policy_of
from layers.procedural.models import Arm
from layers.working.models import Message
from memoryhub.api.base import Route
from memoryhub.api.fields import EARLIEST_YEAR, LATEST_YEAR, Identifier, ListedChoice, Metadata, Strict, Text
from memoryhub.api.serializers import SourceSerializer
from services.recall.always_loaded import Ground
from services.recall.diagnosis.causes import Cause, Diagnosis
from services.recall.diagnosis.complaints import DAYS_BY_DEFAULT, why_not, why_not_text, why_not_then
from services.recall.diagnosis.lookup import LONGEST_COMPLAINT
from services.recall.feedback import give_feedback
from services.recall.ranking import CandidateOutcome
from services.recall.replay import replay
from services.recall.traces import Inspection, inspect

TRACES = Trace.objects.select_related("workspace", "end_user")
EXAMPLE = OpenApiExample("In your own words", {"text": "her sister teaches the cello"}, request_only=True)


class CandidateSerializer(serializers.Serializer[Any]):
    memory_id = serializers.UUIDField()
    version = serializers.IntegerField()
    layer = serializers.CharField()
    score = serializers.FloatField()
    signals = serializers.DictField(child=serializers.FloatField(), help_text="Contributions, which sum to the score.")
    odds = serializers.FloatField(allow_null=True, help_text="That it is of use, which is what the threshold judges.")
    factors = serializers.DictField(child=serializers.FloatField(), help_text="They sum to the logit of the odds.")
    relevance = serializers.FloatField(help_text="How near it is to the query's own words and meaning.")
    tokens = serializers.IntegerField(help_text="0 if it never reached the budget.")
    outcome = ListedChoice([outcome.value for outcome in CandidateOutcome])
    because_of = serializers.UUIDField(allow_null=True, help_text="The memory that it repeats or came along with.")
    ground = ListedChoice(
        [ground.value for ground in Ground], allow_null=True, help_text="Why it need not clear the threshold."
    )


class ArmSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    version = serializers.IntegerField()
    arm = ListedChoice(Arm.choices, help_text="In `control`, the skill matched and was withheld.")


class TraceSerializer(serializers.Serializer[Inspection]):
    id = serializers.UUIDField(source="trace.id")
    user_id = serializers.CharField(source="trace.end_user.external_id")
    conversation_id = serializers.CharField(source="trace.conversation_id")
    agent_id = serializers.CharField(source="trace.agent_id")
    at = serializers.DateTimeField(source="trace.at")
    query = serializers.CharField(source="trace.query")
    sensitivity = ListedChoice(Sensitivity.values, source="trace.sensitivity")
    rewritten_query = serializers.CharField(source="trace.rewritten_query")
    reading = serializers.DictField(source="trace.reading")
    filters = serializers.DictField(source="trace.filters")
    depth = serializers.CharField(source="trace.depth")
    gate = ListedChoice(Trace.Gate.values, source="trace.gate")
    policy_version = serializers.IntegerField(source="trace.policy_version")
    threshold = serializers.DictField(source="trace.threshold")
    budget = serializers.DictField(source="trace.budget")
    tokens = serializers.IntegerField(source="trace.tokens")
    context = serializers.CharField(help_text="The prompt block, rendered again.")  # type: ignore[assignment]
    exact = serializers.BooleanField(help_text="False if the block has changed, as when a memory was deleted.")
    candidates = CandidateSerializer(many=True)
    skills = ArmSerializer(many=True, source="trace.skills", help_text="A run that names this trace credits these.")
    window = serializers.DictField(source="trace.window", help_text="For /context: `zones`, and the `turns`' fates.")
    timings = serializers.DictField(source="trace.timings", child=serializers.FloatField(), help_text="Milliseconds.")


class OneTrace(Route):
    per_user = True

    @extend_schema(summary="Read a trace", responses=TraceSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """Why a recall loaded what it did, and dropped the rest."""
        return Response(TraceSerializer(inspect(self.find(Trace.objects.select_related("end_user"), id))).data)


class WhyNotSerializer(Strict):
    text = Text(max_length=LONGEST_COMPLAINT, required=False, help_text="What it should have remembered.")
    memory_id = serializers.UUIDField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if len(attrs) != 1:
            raise serializers.ValidationError({"text": ["Give either `text` or `memory_id`."]})
        return attrs


class ComplaintSerializer(Strict):
    user_id = Identifier()
    text = Text(max_length=LONGEST_COMPLAINT, help_text="What it should have remembered.")
    first = serializers.DateField(required=False, help_text="In the workspace's time zone; six days before `last`.")
    last = serializers.DateField(required=False, help_text="Today, if left out.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name, day in attrs.items():
            if isinstance(day, date) and not EARLIEST_YEAR <= day.year <= LATEST_YEAR:
                raise serializers.ValidationError({name: [f"Expected a year from {EARLIEST_YEAR} to {LATEST_YEAR}."]})
        attrs.setdefault("last", timezone.localdate(timezone=self.context["workspace"].zone))
        return {"first": attrs["last"] - timedelta(days=DAYS_BY_DEFAULT - 1)} | attrs


class DiagnosisSerializer(serializers.Serializer[Any]):
    verdict = ListedChoice(Cause.choices)
    explanation = serializers.CharField()
    fix = serializers.CharField(help_text="Empty if there is nothing to mend.")
    memory_id = serializers.UUIDField(allow_null=True)
    message = SourceSerializer(allow_null=True, help_text="The message that made no memory in time.")
    evidence = serializers.DictField(help_text="The numbers, times and ids behind the explanation.")


class TurnDiagnosisSerializer(DiagnosisSerializer):
    trace_id = serializers.UUIDField()
    query = serializers.CharField()


class AnswerSerializer(DiagnosisSerializer):
    turns = TurnDiagnosisSerializer(many=True, help_text="Those whose queries are nearest. The verdict is the first's.")


class FeedbackSerializer(Strict):
    memory_id = serializers.UUIDField(help_text="One that the turn loaded.")
    verdict = ListedChoice(Feedback.Verdict.choices)


class ReplayAskSerializer(Strict):
    policy = Metadata(required=False, help_text="Changes to the live policy, for this replay alone.")


class ChangeSerializer(serializers.Serializer[Any]):
    memory_id = serializers.UUIDField()
    text = serializers.CharField(source="record.text", allow_null=True)
    change = ListedChoice(["added", "dropped", "changed", "same"], source="kind")
    before = CandidateSerializer(allow_null=True)
    after = CandidateSerializer(allow_null=True)


class ReplaySerializer(serializers.Serializer[Any]):
    context = serializers.CharField(source="after.context")  # type: ignore[assignment]
    tokens = serializers.IntegerField(source="after.trace.tokens")
    changes = ChangeSerializer(many=True, help_text="Every memory that either recall loaded.")
    unapplied = serializers.ListField(
        child=serializers.CharField(), help_text="The filters of a mem0 or store search that this recall went without."
    )


class WhyNot(Route):
    per_user = True

    @extend_schema(
        summary="Ask why a turn did not remember",
        request=WhyNotSerializer,
        responses=DiagnosisSerializer,
        examples=[EXAMPLE],
    )
    def post(self, request: Request, id: UUID) -> Response:
        """Names the stage that lost it, as things stood then."""
        trace = self.find(TRACES, id)
        given = self.body(WhyNotSerializer)
        with timezone.override(self.workspace.zone):
            if "text" in given:
                return Response(_rendered(why_not_text(trace, given["text"])))
            return Response(_rendered(why_not(trace, self.find(Memory.objects.all(), given["memory_id"]))))


class Complaint(Route):
    @extend_schema(
        summary="Ask why a user's turns did not remember", request=ComplaintSerializer, responses=AnswerSerializer
    )
    def post(self, request: Request) -> Response:
        """Takes a reviewer's key, since the answer can name another user."""
        self.require_reviewer("Searching all of a workspace's users")
        with timezone.override(self.workspace.zone):
            answer = why_not_then(workspace=self.workspace, **self.body(ComplaintSerializer))
        turns = [{"trace_id": trace.pk, "query": trace.query, **_rendered(found)} for trace, found in answer.turns]
        return Response(_rendered(answer.diagnosis) | {"turns": turns})


class GiveFeedback(Route):
    per_user = True

    @extend_schema(summary="Judge a loaded memory", request=FeedbackSerializer, responses=FeedbackSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """`wrong` and `outdated` send the memory to review. A second verdict replaces the first."""
        feedback = give_feedback(trace=self.find(TRACES, id), actor=self.actor, **self.body(FeedbackSerializer))
        return Response(FeedbackSerializer(feedback).data)


class ReplayRoute(Route):
    per_user = True

    @extend_schema(summary="Replay a turn", request=ReplayAskSerializer, responses=ReplaySerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Asks its query of today's memory, and says what differs. It leaves no trace and counts as no use."""
        trace = self.find(TRACES, id)
        policy = changed_policy(policy_of(self.workspace), self.body(ReplayAskSerializer).get("policy", {}))
        return Response(ReplaySerializer(replay(trace, policy)).data)


def _rendered(diagnosis: Diagnosis) -> dict[str, Any]:
    named = Message.objects.filter(pk=diagnosis.message_id or 0).values_list("conversation__external_id", "external_id")
    message = next(({"conversation_id": conversation, "message_id": own} for conversation, own in named), None)
    return dict(DiagnosisSerializer({**vars(diagnosis), "message": message}).data)
