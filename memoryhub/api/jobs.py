from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.jobs.queue import retry
from layers.core.models import Job
from memoryhub.api.base import Route


class JobSerializer(serializers.ModelSerializer[Job]):
    error = serializers.SerializerMethodField(help_text="Why it failed, or why it is being tried again.")

    class Meta:
        model = Job
        fields = ["id", "task", "state", "error", "counts", "created_at", "finished_at"]

    def get_error(self, job: Job) -> str | None:
        return job.error or None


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
