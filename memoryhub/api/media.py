"""The routes that upload, list and delete images and clips, and the fields that let one serve as a query."""

from collections.abc import Mapping
from typing import IO, Any
from uuid import UUID, uuid4

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.admin.messages import file_response
from layers.core.errors import AlreadyDecided
from layers.core.models import Sensitivity
from layers.working.models import Role
from layers.working.posting import Incoming
from memoryhub.api.base import FileRoute, PageQuery, Route, page_of, paged
from memoryhub.api.codec import Parser, TooLarge
from memoryhub.api.fields import Identifier, Level, ListedChoice, Metadata, Moment, Strict, Text, storable_json
from memoryhub.api.users import DeletedSerializer
from services.forgetting.deleting import delete_attachment
from services.media import posting
from services.media.file_types import Media, UnreadableMedia, identify
from services.media.models import Attachment
from services.media.posting import upload
from services.media.queries import query_of
from services.recall.request import LONGEST_QUERY

ATTACHMENTS = Attachment.objects.select_related("message__conversation").prefetch_related("extracts")


class FormParser(parsers.MultiPartParser):
    """Parses a multipart form within the limit on a body's size, which Django does not apply to files."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if int((parser_context or {})["request"].META["CONTENT_LENGTH"]) > limit:
            raise TooLarge(f"The body is larger than {limit // 2**20} MB.")
        return super().parse(stream, media_type, parser_context)


@extend_schema_field(OpenApiTypes.BINARY)
class File(serializers.Field[Media, Any, Any, Any]):
    """An uploaded file, or in JSON its base64, checked and identified by its bytes."""

    def to_internal_value(self, data: Any) -> Media:
        if not isinstance(data, UploadedFile | str):
            raise serializers.ValidationError("Expected a file, or in JSON its base64.")
        try:
            return identify(posting.decoded(data) if isinstance(data, str) else data.read())
        except UnreadableMedia as error:
            raise serializers.ValidationError(str(error)) from None


@extend_schema_field({"type": "object", "example": {"type": "image_url", "image_url": {"url": "data:…;base64,…"}}})
class MediaPart(serializers.Field[Media, Any, Any, Any]):
    """An image or a clip, given as a chat message's content part."""

    def to_internal_value(self, data: Any) -> Media:
        try:
            return posting.media_of(storable_json(data) if isinstance(data, dict) else {})
        except UnreadableMedia as error:
            raise serializers.ValidationError(str(error)) from None


class ByMedia(Strict):
    """For a search or a recall, in which an image or a clip may stand beside the query or in its place."""

    query = Text(max_length=LONGEST_QUERY, allow_blank=True, required=False, help_text="Required without `media`.")
    media = MediaPart(required=False, help_text="An image or a clip, as a content part. Its text joins the query.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs.keys() & {"query", "media"}:
            raise serializers.ValidationError({"query": ["This field is required."]}, code="required")
        return attrs


class AnswerByMedia(serializers.Serializer[Any]):
    media_error = serializers.CharField(required=False, help_text="Why only some of the text of `media` was had.")


def with_media_read(route: Route, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Add the text of a request's `media` to its query. Return the request's fields, and what to add to the answer."""
    if (media := given.pop("media", None)) is None:
        return given, {}
    read = query_of(
        media,
        workspace=route.workspace,
        user_id=given["user_id"],
        agent_id=given.get("agent_id", ""),
        sensitivity=given.get("sensitivity", Sensitivity.NORMAL),
    )
    query = "\n".join(filter(None, [given.get("query", ""), read.words]))
    if not query.strip():
        raise serializers.ValidationError({"media": ["No text was found in it. Give it a `caption`, or add a query."]})
    asked = given | {"query": query[:LONGEST_QUERY], "sensitivity": read.sensitivity}
    return asked, {"media_error": read.error} if read.error else {}


class UploadSerializer(Strict):
    user_id = Identifier()
    file = File(help_text="In JSON, its base64 or a data URL.")
    caption = Text(max_length=posting.LONGEST_CAPTION, allow_blank=True, default="")
    conversation_id = Identifier(default="uploads")
    message_id = Identifier(required=False, help_text="Of the message that will hold it. It makes a retry harmless.")
    at = Moment(required=False)
    agent_id = Identifier(required=False)
    metadata = Metadata(required=False, help_text="In JSON only.")
    sensitivity = Level("its text")


class MediaQuery(PageQuery):
    user_id = Identifier()
    conversation_id = Identifier(required=False)


class AttachmentSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    content_type = serializers.CharField(help_text="Going by its bytes.")
    size = serializers.IntegerField()
    caption = serializers.CharField()
    conversation_id = serializers.CharField(source="message.conversation.external_id")
    message_id = serializers.CharField(source="message.external_id")
    state = ListedChoice(Attachment.State.choices)
    error = serializers.CharField()
    job_id = serializers.UUIDField(allow_null=True, help_text="The job that reads it.")
    memory_ids = serializers.SerializerMethodField()
    created_at = serializers.DateTimeField()

    def get_memory_ids(self, attachment: Attachment) -> list[UUID]:
        return sorted(extract.memory_id for extract in attachment.extracts.all())


class Attachments(Route):
    per_user = True
    writes = "media"
    query_shape = MediaQuery
    parser_classes = [FormParser, Parser]

    @extend_schema(summary="Upload an image or a clip", request=UploadSerializer, responses={202: AttachmentSerializer})
    def post(self, request: Request) -> Response:
        """Answers once the file is kept; a job then reads it, and its text becomes memories."""
        given = self.body(UploadSerializer)
        file, name = given.pop("file"), given.pop("message_id", uuid4().hex[:16])
        media = Media(file.data, file.format, given.pop("caption").strip())
        message = Incoming(role=Role.USER, id=name, at=given.pop("at", None))
        attachment = upload(media=media, message=message, workspace=self.workspace, actor=self.actor, **given)
        if attachment is None:
            raise AlreadyDecided("The conversation has a message with that message_id already, and it holds no file.")
        return Response(AttachmentSerializer(attachment).data, status=202)

    @extend_schema(
        operation_id="media_list",
        summary="List images and clips",
        parameters=[MediaQuery],
        responses=paged(AttachmentSerializer),
    )
    def get(self, request: Request) -> Response:
        """Newest first."""
        own = ATTACHMENTS.filter(workspace=self.workspace, end_user__external_id=self.parameters["user_id"])
        if "conversation_id" in self.parameters:
            own = own.filter(message__conversation__external_id=self.parameters["conversation_id"])
        page = page_of(own, request, self.parameters, time="created_at")
        return page.response(AttachmentSerializer(page.rows, many=True).data)


class OneAttachment(Route):
    per_user = True

    @extend_schema(summary="Read about an image or a clip", responses=AttachmentSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(AttachmentSerializer(self.find(ATTACHMENTS, id, called="file")).data)

    @extend_schema(summary="Delete an image or a clip", responses={200: DeletedSerializer})
    def delete(self, request: Request, id: UUID) -> Response:
        """The memories that were read from it are deleted too."""
        attachment = self.find(ATTACHMENTS, id, called="file")
        return Response({"deleted": delete_attachment(attachment=attachment, actor=self.actor)})


class AttachmentFile(FileRoute):
    per_user = True

    @extend_schema(summary="Download an image or a clip", responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, id: UUID) -> HttpResponse:
        """As it was sent."""
        return file_response(self.find(Attachment.objects.all(), id, called="file"))
