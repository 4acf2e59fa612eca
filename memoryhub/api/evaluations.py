"""Evaluations, their results and their alerts. All of this takes a reviewer's key."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Depth, Job
from layers.core.policy import changed_policy, policy_of
from layers.evaluation import alerts, runs
from layers.evaluation.comparing import compare
from layers.evaluation.findings import findings_of
from layers.evaluation.models import Alert, Evaluation, Result
from layers.evaluation.notices import notice_of
from memoryhub.api.base import Route
from memoryhub.api.fields import Choice, Metadata, Strict
from memoryhub.api.paging import PageQuery, page_of, paged

EVALUATIONS = Evaluation.objects.select_related("job", "alert")
DEED = "Working with evaluations"


class NewEvaluationSerializer(Strict):
    policy = Metadata(required=False, help_text="Changes to the live policy. The run is then a trial.")
    depth = Choice(Depth.values, required=False, help_text="For every question, as a trial.")
    baseline_id = serializers.UUIDField(required=False, help_text="The live run before it, if left out.")


class FigureSerializer(serializers.Serializer[Any]):
    value = serializers.FloatField()
    low = serializers.FloatField(help_text="Of its 95% interval.")
    high = serializers.FloatField()
    count = serializers.IntegerField(help_text="The questions that it applies to.")


class DifferenceSerializer(serializers.Serializer[Any]):
    before = serializers.FloatField()
    after = serializers.FloatField()
    change = serializers.FloatField()
    low = serializers.FloatField(help_text="Of the change's 95% interval.")
    high = serializers.FloatField()
    count = serializers.IntegerField(help_text="The questions that both runs share.")


class RunComparisonSerializer(serializers.Serializer[Any]):
    differences = serializers.DictField(child=DifferenceSerializer())
    worse = serializers.ListField(child=serializers.UUIDField(), help_text="Questions, the worst first.")
    better = serializers.ListField(child=serializers.UUIDField())


class AlertSerializer(serializers.ModelSerializer[Alert]):
    text = serializers.SerializerMethodField()

    class Meta:
        model = Alert
        fields = ["id", "text", "drop", "acknowledged_at", "recovered_at"]

    def get_text(self, alert: Alert) -> str:
        return notice_of(alert).words


class EvaluationSerializer(serializers.ModelSerializer[Evaluation]):
    state = Choice(Job.State.choices, source="job.state", default=Job.State.DONE)
    job_id = serializers.UUIDField(allow_null=True)
    baseline_id = serializers.UUIDField(allow_null=True)
    figures = serializers.DictField(child=FigureSerializer(), help_text="By metric. Empty until it is done.")
    alert = AlertSerializer(allow_null=True)

    class Meta:
        model = Evaluation
        fields = [
            *("id", "state", "job_id", "trial", "policy_version", "baseline_id"),
            *("questions", "figures", "alert", "at", "finished_at"),
        ]


class ComparedEvaluationSerializer(EvaluationSerializer):
    comparison = serializers.SerializerMethodField(help_text="With its baseline, once both are done.")

    class Meta(EvaluationSerializer.Meta):
        fields = [*EvaluationSerializer.Meta.fields, "comparison"]

    @extend_schema_field(RunComparisonSerializer(allow_null=True))
    def get_comparison(self, evaluation: Evaluation) -> dict[str, Any] | None:
        if not (evaluation.finished_at and evaluation.baseline and evaluation.baseline.finished_at):
            return None
        found = compare(evaluation.baseline, evaluation)
        worse, better = ([pair.question.pk for pair in pairs] for pairs in (found.worse, found.better))
        return dict(RunComparisonSerializer({"differences": found.differences, "worse": worse, "better": better}).data)


class AnswerFindingSerializer(serializers.Serializer[Any]):
    answer_id = serializers.IntegerField(source="expectation")
    rank = serializers.IntegerField(allow_null=True)
    loaded = serializers.BooleanField()
    verdict = serializers.CharField(source="miss.verdict", allow_null=True, help_text="Why it did not load.")
    explanation = serializers.CharField(source="miss.diagnosis.explanation", allow_null=True)
    fix = serializers.CharField(source="miss.diagnosis.fix", allow_null=True)


class QuestionResultSerializer(serializers.ModelSerializer[Result]):
    question_id = serializers.UUIDField()
    scores = serializers.DictField(child=serializers.FloatField())
    answers = serializers.SerializerMethodField()

    class Meta:
        model = Result
        fields = ["question_id", "scores", "answers", "leaked"]

    @extend_schema_field(AnswerFindingSerializer(many=True))
    def get_answers(self, result: Result) -> Any:
        return AnswerFindingSerializer(findings_of(result), many=True).data


class Evaluations(Route):
    query_shape = PageQuery

    @extend_schema(
        summary="List evaluations",
        operation_id="evaluations_list",
        parameters=[PageQuery],
        responses=paged(EvaluationSerializer),
    )
    def get(self, request: Request) -> Response:
        self.require_reviewer(DEED)
        page = page_of(EVALUATIONS.filter(workspace=self.workspace), request, self.parameters)
        return page.response(EvaluationSerializer(page.rows, many=True).data)

    @extend_schema(
        summary="Start an evaluation", request=NewEvaluationSerializer, responses={202: EvaluationSerializer}
    )
    def post(self, request: Request) -> Response:
        """It asks every golden question in a job, and leaves no turn and no use behind."""
        self.require_reviewer(DEED)
        if not (given := self.body(NewEvaluationSerializer)):
            evaluation = runs.ensure_evaluation(workspace=self.workspace, actor=self.actor)
        else:
            evaluation = runs.queue_evaluation(
                workspace=self.workspace,
                actor=self.actor,
                policy=changed_policy(policy_of(self.workspace), given["policy"]) if "policy" in given else None,
                baseline=self.find(EVALUATIONS, given["baseline_id"]) if "baseline_id" in given else None,
                depth=given.get("depth", ""),
            )
        return Response(EvaluationSerializer(evaluation).data, status=202)


class OneEvaluation(Route):
    @extend_schema(summary="Read an evaluation", responses=ComparedEvaluationSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        self.require_reviewer(DEED)
        return Response(ComparedEvaluationSerializer(self.find(EVALUATIONS, id)).data)


class Results(Route):
    query_shape = PageQuery

    @extend_schema(summary="List a run's results", parameters=[PageQuery], responses=paged(QuestionResultSerializer))
    def get(self, request: Request, id: UUID) -> Response:
        """One for each question, with the diagnosis of each answer that did not load."""
        self.require_reviewer(DEED)
        page = page_of(self.find(EVALUATIONS, id).results.all(), request, self.parameters, "pk")
        return page.response(QuestionResultSerializer(page.rows, many=True).data)


class Acknowledge(Route):
    @extend_schema(summary="Acknowledge a run's alert", request=None, responses=EvaluationSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """It takes the alert off the overview. A run without one is left as it is."""
        self.require_reviewer(DEED)
        if hasattr(evaluation := self.find(EVALUATIONS, id), "alert"):
            alerts.acknowledge(alert=evaluation.alert, actor=self.actor)
        return Response(EvaluationSerializer(evaluation).data)
