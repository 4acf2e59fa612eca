"""A skill as the API takes and gives it."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from layers.procedural import trials
from layers.procedural.canary import Comparison, Verdict
from layers.procedural.models import Run, Skill, Transition
from memoryhub.api.fields import Choice, Strict, Text, storable_json


@extend_schema_field(OpenApiTypes.OBJECT)
class Object(serializers.Field[dict[str, Any], Any, dict[str, Any], Any]):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Expected an object.")
        return dict(storable_json(data))

    def to_representation(self, value: dict[str, Any]) -> dict[str, Any]:
        return value


class SkillStepSerializer(Strict):
    tool = Text()
    arguments = Object(required=False, help_text="Placeholders such as `{order_id}`, or fixed values.")
    sources = Object(
        required=False,
        help_text="By argument: `{origin: user|step|agent, step, field}`. Steps count from 1; the default is `user`.",
    )
    note = Text(required=False, allow_blank=True)


class ContentSerializer(Strict):
    """`layers.procedural.content` checks the limits."""

    name = Text()
    trigger = Text(help_text="When to use it. A query is matched with its quoted examples, or else its sentences.")
    steps = SkillStepSerializer(many=True, required=False)
    parameters = Object(required=False, help_text="A JSON Schema. A placeholder that it leaves out is a string.")
    cautions = serializers.ListField(child=Text(), required=False)
    instructions = Text(required=False, allow_blank=True, help_text="Prose, beside the steps or in their place.")


class TallySerializer(serializers.Serializer[Any]):
    runs = serializers.IntegerField()
    successes = serializers.IntegerField()
    users = serializers.IntegerField()
    rate = serializers.FloatField(help_text="A user's many runs count for less than as many users' would.")
    interval = serializers.ListField(child=serializers.FloatField(), help_text="At 95%.")


class ComparisonSerializer(serializers.Serializer[Comparison]):
    canary = TallySerializer()
    control = TallySerializer()
    difference = serializers.FloatField()
    interval = serializers.ListField(child=serializers.FloatField(), help_text="The verdict is clear if 0 is outside.")
    verdict = Choice([verdict.value for verdict in Verdict])


class TransitionSerializer(serializers.Serializer[Transition]):
    state = Choice(Skill.State.choices)
    canary_percent = serializers.IntegerField()
    actor = serializers.CharField()
    reason = serializers.CharField()
    at = serializers.DateTimeField(source="created_at")


class SkillSerializer(serializers.Serializer[Any]):
    """One version of a skill. A recall gives it as a memory with the same id."""

    id = serializers.UUIDField(source="pk")
    family = serializers.UUIDField(help_text="The id of its first version.")
    version = serializers.IntegerField()
    revision = serializers.IntegerField(source="memory.version", help_text="It rises with every change.")
    state = Choice(Skill.State.choices)
    canary_percent = serializers.IntegerField()
    origin = Choice(Skill.Origin.choices)
    name = serializers.CharField()
    trigger = serializers.CharField(source="fields.trigger")
    steps = SkillStepSerializer(many=True, source="fields.steps")
    parameters = Object(source="fields.parameters")
    cautions = serializers.ListField(child=serializers.CharField(), source="fields.cautions")
    instructions = serializers.CharField(source="fields.instructions")
    text = serializers.CharField(source="memory.text", help_text="As an agent is given it.")
    successes = serializers.IntegerField(help_text="Of the runs that followed its path.")
    failures = serializers.IntegerField()
    run_ids = serializers.SerializerMethodField(help_text="The callers' ids of the successful runs.")
    trial = serializers.SerializerMethodField(help_text="Its latest canary against the control, if it has had one.")
    history = TransitionSerializer(many=True, source="transitions")
    created_at = serializers.DateTimeField()

    def get_run_ids(self, skill: Skill) -> list[str]:
        won = skill.runs().filter(outcome=Run.Outcome.SUCCESS)
        return list(won.order_by("pk").values_list("external_id", flat=True))

    @extend_schema_field(ComparisonSerializer(allow_null=True))
    def get_trial(self, skill: Skill) -> dict[str, Any] | None:
        return ComparisonSerializer(trials.compare(skill)).data if skill.trial else None
