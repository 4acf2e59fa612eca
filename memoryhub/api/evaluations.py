"""The routes of golden questions, evaluations and alerts. They quote every user, so all take a reviewer's key."""

from typing import Any
from uuid import UUID

from django.utils import timezone
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.errors import InvalidInput
from layers.core.models import Depth, Job, Trace
from layers.core.policy import changed_policy, policy_of
from memoryhub.api.base import PageQuery, Route, page_of, paged
from memoryhub.api.fields import Identifier, ListedChoice, Metadata, Moment, Strict, Text
from memoryhub.api.serializers import SourceSerializer
from services.evaluation import alerts, golden, runs
from services.evaluation.alerts import notice_of
from services.evaluation.comparing import compare
from services.evaluation.golden import Manner
from services.evaluation.models import SET_NAME_LENGTH, Alert, Evaluation, Expectation, GoldenQuestion, Result
from services.evaluation.scores import findings_of
from services.evaluation.sheets import add_by_names, end_user_named, import_questions, with_answers
from services.recall.request import LONGEST_QUERY

# --- Golden questions

QUESTIONS = with_answers(GoldenQuestion.objects.all())
GOLDEN_WORK = "Working with golden questions"
NAMING = "Each is a memory's id, a message's id, `conversation_id/message_id`, or their words."


class GoldenQuery(PageQuery):
    user_id = Identifier(required=False)
    set = Text(required=False)


class NewGoldenSerializer(Strict):
    trace_id = serializers.UUIDField(required=False, help_text="Ask it as this turn did, in place of the next four.")
    user_id = Identifier(required=False)
    query = Text(max_length=LONGEST_QUERY, required=False)
    agent_id = Identifier(required=False)
    at = Moment(required=False, help_text="When every run asks it. Now, if left out.")
    should = serializers.ListField(child=Text(), default=list, max_length=100, help_text=NAMING)
    must_not = serializers.ListField(child=Text(), default=list, max_length=100, help_text=NAMING)
    set = Text(max_length=SET_NAME_LENGTH, default="")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "trace_id" in attrs and (extra := attrs.keys() & {"user_id", "query", "agent_id", "at"}):
            raise serializers.ValidationError({min(extra): ["Leave this out with `trace_id`."]})
        if "trace_id" not in attrs and (missing := {"user_id", "query"} - attrs.keys()):
            raise serializers.ValidationError({min(missing): ["Give `user_id` and `query`, or `trace_id`."]})
        return attrs


class MessageNameSerializer(SourceSerializer):
    conversation_id = serializers.CharField(source="conversation.external_id")
    message_id = serializers.CharField(source="external_id")


class ExpectationSerializer(serializers.ModelSerializer[Expectation]):
    memory_id = serializers.UUIDField(allow_null=True)
    message = MessageNameSerializer(allow_null=True)
    text = serializers.SerializerMethodField(help_text="Null once it has been deleted.")

    class Meta:
        model = Expectation
        fields = ["id", "forbidden", "memory_id", "message", "text"]

    def get_text(self, expectation: Expectation) -> str | None:
        row = expectation.memory or expectation.message
        return row.text if row else None


class GoldenQuestionSerializer(serializers.ModelSerializer[GoldenQuestion]):
    user_id = serializers.CharField(source="end_user.external_id")
    set = serializers.CharField(source="golden_set.name")
    trace_id = serializers.UUIDField(allow_null=True)
    answers = ExpectationSerializer(source="expectations", many=True)

    class Meta:
        model = GoldenQuestion
        fields = ["id", "user_id", "query", "set", "answers", "asked", "trace_id", "created_at"]


class SheetSerializer(Strict):
    text = Text(help_text="The whole of a CSV or JSON Lines file.")
    set = Text(max_length=SET_NAME_LENGTH, default="", help_text="For the rows that name none.")


class SkippedRowSerializer(serializers.Serializer[Any]):
    row = serializers.IntegerField()
    column = serializers.CharField()
    reason = serializers.CharField()


class SheetReportSerializer(serializers.Serializer[Any]):
    added = serializers.IntegerField()
    extended = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    skipped = SkippedRowSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())


class GoldenQuestions(Route):
    query_shape = GoldenQuery

    @extend_schema(
        summary="List golden questions",
        operation_id="golden_questions_list",
        parameters=[GoldenQuery],
        responses=paged(GoldenQuestionSerializer),
    )
    def get(self, request: Request) -> Response:
        self.require_reviewer(GOLDEN_WORK)
        lookups = {"user_id": "end_user__external_id", "set": "golden_set__name"}
        wanted = {lookup: self.parameters[name] for name, lookup in lookups.items() if name in self.parameters}
        page = page_of(QUESTIONS.filter(workspace=self.workspace, **wanted), request, self.parameters, "created_at")
        return page.response(GoldenQuestionSerializer(page.rows, many=True).data)

    @extend_schema(summary="Add a golden question", request=NewGoldenSerializer, responses=GoldenQuestionSerializer)
    def post(self, request: Request) -> Response:
        """A question that its user already has is extended, so this is safe to repeat."""
        self.require_reviewer(GOLDEN_WORK)
        given = self.body(NewGoldenSerializer)
        trace = self.find(Trace.objects.all(), given["trace_id"]) if "trace_id" in given else None
        at = given.get("at") or timezone.localtime(timezone=self.workspace.zone)
        question, _guesses = add_by_names(
            end_user=trace.end_user if trace else end_user_named(self.workspace, given["user_id"]),
            query=trace.query if trace else given["query"],
            should=given["should"],
            must_not=given["must_not"],
            actor=self.actor,
            set_name=given["set"],
            trace=trace,
            manner=Manner(at=at, agent_id=given.get("agent_id", "")),
        )
        return Response(GoldenQuestionSerializer(QUESTIONS.get(pk=question.pk)).data)


class OneGoldenQuestion(Route):
    @extend_schema(summary="Read a golden question", responses=GoldenQuestionSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        self.require_reviewer(GOLDEN_WORK)
        return Response(GoldenQuestionSerializer(self.find(QUESTIONS, id, called="golden question")).data)

    @extend_schema(summary="Delete a golden question", responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        self.require_reviewer(GOLDEN_WORK)
        golden.delete_question(question=self.find(QUESTIONS, id, called="golden question"), actor=self.actor)
        return Response(status=204)


class ImportSheet(Route):
    @extend_schema(summary="Import golden questions", request=SheetSerializer, responses=SheetReportSerializer)
    def post(self, request: Request) -> Response:
        """Each row stands or falls alone, so read `skipped`."""
        self.require_reviewer(GOLDEN_WORK)
        given = self.body(SheetSerializer)
        try:
            data = given["text"].encode()
            report = import_questions(workspace=self.workspace, data=data, actor=self.actor, set_name=given["set"])
        except InvalidInput as error:
            raise InvalidInput("text", str(error)) from None
        return Response(SheetReportSerializer(report).data)


# --- Evaluations, their results and their alerts

EVALUATIONS = Evaluation.objects.select_related("job", "alert")
EVALUATION_WORK = "Working with evaluations"


class NewEvaluationSerializer(Strict):
    policy = Metadata(required=False, help_text="Changes to the live policy. The run is then a trial.")
    depth = ListedChoice(Depth.values, required=False, help_text="For every question, as a trial.")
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
    state = ListedChoice(Job.State.choices, source="job.state", default=Job.State.DONE)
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
        self.require_reviewer(EVALUATION_WORK)
        page = page_of(EVALUATIONS.filter(workspace=self.workspace), request, self.parameters)
        return page.response(EvaluationSerializer(page.rows, many=True).data)

    @extend_schema(
        summary="Start an evaluation", request=NewEvaluationSerializer, responses={202: EvaluationSerializer}
    )
    def post(self, request: Request) -> Response:
        """It asks every golden question in a job, and leaves no turn and no use behind."""
        self.require_reviewer(EVALUATION_WORK)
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
        self.require_reviewer(EVALUATION_WORK)
        return Response(ComparedEvaluationSerializer(self.find(EVALUATIONS, id)).data)


class Results(Route):
    query_shape = PageQuery

    @extend_schema(summary="List a run's results", parameters=[PageQuery], responses=paged(QuestionResultSerializer))
    def get(self, request: Request, id: UUID) -> Response:
        """One for each question, with the diagnosis of each answer that did not load."""
        self.require_reviewer(EVALUATION_WORK)
        page = page_of(self.find(EVALUATIONS, id).results.all(), request, self.parameters, "pk")
        return page.response(QuestionResultSerializer(page.rows, many=True).data)


class Acknowledge(Route):
    @extend_schema(summary="Acknowledge a run's alert", request=None, responses=EvaluationSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """It takes the alert off the overview. A run without one is left as it is."""
        self.require_reviewer(EVALUATION_WORK)
        if hasattr(evaluation := self.find(EVALUATIONS, id), "alert"):
            alerts.acknowledge(alert=evaluation.alert, actor=self.actor)
        return Response(EvaluationSerializer(evaluation).data)
