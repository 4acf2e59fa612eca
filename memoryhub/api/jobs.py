"""The routes that tell how far a job has got, and retry one that has failed."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.jobs import retry
from layers.core.models import Job, Memory
from layers.semantic.models import ForgetRequest
from memoryhub.api.base import Route


class ForgottenMemorySerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    text = serializers.CharField(allow_null=True, help_text="Null once it has been deleted.")


class ForgetRequestSerializer(serializers.Serializer[Any]):
    message_id = serializers.CharField(source="message.external_id")
    off_the_record = serializers.BooleanField(help_text="The message asked not to be remembered itself, and was not.")
    memories = serializers.SerializerMethodField(help_text="What was forgotten. Empty if nothing was found.")
    restored_ids = serializers.ListField(child=serializers.UUIDField(), help_text="What has been restored since.")
    delete_after = serializers.DateTimeField(source="due_at", help_text="Until then, restoring a memory undoes it.")
    deleted_at = serializers.DateTimeField(allow_null=True)

    @extend_schema_field(ForgottenMemorySerializer(many=True))
    def get_memories(self, request: ForgetRequest) -> list[dict[str, Any]]:
        texts = dict(Memory.objects.filter(pk__in=request.memory_ids).values_list("pk", "text"))
        return [{"id": pk, "text": texts.get(pk)} for pk in request.memory_ids]


class JobSerializer(serializers.ModelSerializer[Job]):
    error = serializers.SerializerMethodField(help_text="Why it failed, or why it is being tried again.")
    forgotten = serializers.SerializerMethodField(help_text="One entry for each request to forget in its messages.")

    class Meta:
        model = Job
        fields = ["id", "task", "state", "error", "counts", "forgotten", "created_at", "finished_at"]

    def get_error(self, job: Job) -> str | None:
        return job.error or None

    @extend_schema_field(ForgetRequestSerializer(many=True))
    def get_forgotten(self, job: Job) -> Any:
        requests = ForgetRequest.objects.filter(end_user=job.end_user_id or 0, message__job=job).order_by("pk")
        return ForgetRequestSerializer(requests.select_related("message", "end_user__workspace"), many=True).data


class OneJob(Route):
    per_user = True

    @extend_schema(summary="Read a job", responses=JobSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """`done` means that the job's memories can be recalled."""
        return Response(JobSerializer(self.find(Job.objects.all(), id)).data)


class RetryJob(Route):
    per_user = True

    @extend_schema(summary="Retry a failed job", request=None, responses=JobSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Reads again the messages that it gave up on. A job that has not failed is left as it is."""
        retry(job=self.find(Job.objects.all(), id), actor=self.actor)
        return Response(JobSerializer(self.find(Job.objects.all(), id)).data)
