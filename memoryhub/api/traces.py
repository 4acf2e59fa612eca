from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Sensitivity, Trace
from layers.procedural.models import Arm
from layers.recall.inspection import Inspection, inspect
from layers.recall.outcomes import Outcome
from layers.recall.standing import Ground
from memoryhub.api.base import Route
from memoryhub.api.fields import Choice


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
    outcome = Choice([outcome.value for outcome in Outcome])
    because_of = serializers.UUIDField(allow_null=True, help_text="The memory that it repeats or came along with.")
    ground = Choice(
        [ground.value for ground in Ground], allow_null=True, help_text="Why it need not clear the threshold."
    )


class ArmSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    version = serializers.IntegerField()
    arm = Choice(Arm.choices, help_text="In `control`, the skill matched and was withheld.")


class TraceSerializer(serializers.Serializer[Inspection]):
    id = serializers.UUIDField(source="trace.id")
    user_id = serializers.CharField(source="trace.subject.external_id")
    conversation_id = serializers.CharField(source="trace.conversation_id")
    agent_id = serializers.CharField(source="trace.agent_id")
    at = serializers.DateTimeField(source="trace.at")
    query = serializers.CharField(source="trace.query")
    sensitivity = Choice(Sensitivity.values, source="trace.sensitivity")
    rewritten_query = serializers.CharField(source="trace.rewritten_query")
    reading = serializers.DictField(source="trace.reading")
    filters = serializers.DictField(source="trace.filters")
    depth = serializers.CharField(source="trace.depth")
    gate = Choice(Trace.Gate.values, source="trace.gate")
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
        return Response(TraceSerializer(inspect(self.find(Trace.objects.select_related("subject"), id))).data)
