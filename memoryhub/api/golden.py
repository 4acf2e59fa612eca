"""Golden questions. They quote every user, so all of this takes a reviewer's key."""

from typing import Any
from uuid import UUID

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.errors import InvalidInput
from layers.core.models import Trace
from layers.evaluation import golden
from layers.evaluation.asking import Manner
from layers.evaluation.models import SET_NAME_LENGTH, Expectation, GoldenQuestion
from layers.evaluation.sheets.exporting import with_answers
from layers.evaluation.sheets.importing import add_by_names, import_questions, subject_named
from layers.recall.asks import LONGEST_QUERY
from memoryhub.api.base import Route
from memoryhub.api.fields import Identifier, Moment, Strict, Text
from memoryhub.api.paging import PageQuery, page_of, paged
from memoryhub.api.shapes import SourceSerializer

QUESTIONS = with_answers(GoldenQuestion.objects.all())
DEED = "Working with golden questions"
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
    user_id = serializers.CharField(source="subject.external_id")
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
        self.require_reviewer(DEED)
        lookups = {"user_id": "subject__external_id", "set": "golden_set__name"}
        wanted = {lookup: self.parameters[name] for name, lookup in lookups.items() if name in self.parameters}
        page = page_of(QUESTIONS.filter(workspace=self.workspace, **wanted), request, self.parameters, "created_at")
        return page.response(GoldenQuestionSerializer(page.rows, many=True).data)

    @extend_schema(summary="Add a golden question", request=NewGoldenSerializer, responses=GoldenQuestionSerializer)
    def post(self, request: Request) -> Response:
        """A question that its user already has is extended, so this is safe to repeat."""
        self.require_reviewer(DEED)
        given = self.body(NewGoldenSerializer)
        trace = self.find(Trace.objects.all(), given["trace_id"]) if "trace_id" in given else None
        at = given.get("at") or timezone.localtime(timezone=self.workspace.zone)
        question, _guesses = add_by_names(
            subject=trace.subject if trace else subject_named(self.workspace, given["user_id"]),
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
        self.require_reviewer(DEED)
        return Response(GoldenQuestionSerializer(self.find(QUESTIONS, id, called="golden question")).data)

    @extend_schema(summary="Delete a golden question", responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        self.require_reviewer(DEED)
        golden.delete_question(question=self.find(QUESTIONS, id, called="golden question"), actor=self.actor)
        return Response(status=204)


class ImportSheet(Route):
    @extend_schema(summary="Import golden questions", request=SheetSerializer, responses=SheetReportSerializer)
    def post(self, request: Request) -> Response:
        """Each row stands or falls alone, so read `skipped`."""
        self.require_reviewer(DEED)
        given = self.body(SheetSerializer)
        try:
            data = given["text"].encode()
            report = import_questions(workspace=self.workspace, data=data, actor=self.actor, set_name=given["set"])
        except InvalidInput as error:
            raise InvalidInput("text", str(error)) from None
        return Response(SheetReportSerializer(report).data)
