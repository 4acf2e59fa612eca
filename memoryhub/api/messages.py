from dataclasses import asdict
from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Sensitivity
from layers.media.posting import Posted, post_with_media
from layers.working.models import Message
from memoryhub.api.base import Route
from memoryhub.api.chat import ChatMessageSerializer, UnreadSerializer
from memoryhub.api.fields import Choice, Identifier, Level, Metadata, Strict
from memoryhub.api.media import AttachmentSerializer
from memoryhub.api.paging import PageQuery, page_of, paged

MOST_MESSAGES = 1000
EXAMPLE = {
    "user_id": "ada",
    "conversation_id": "1",
    "messages": [{"role": "user", "content": "My sister teaches the cello."}],
}


class PostSerializer(Strict):
    user_id = Identifier()
    conversation_id = Identifier()
    messages = ChatMessageSerializer(many=True, allow_empty=False, max_length=MOST_MESSAGES)  # type: ignore[call-arg]
    agent_id = Identifier(required=False)
    metadata = Metadata(required=False, help_text="Copied to the memories, for `filters` to match.")
    sensitivity = Level("each message")


class ReceiptSerializer(serializers.Serializer[Any]):
    accepted = serializers.IntegerField(help_text="With `duplicates`, it adds up to the messages that were sent.")
    duplicates = serializers.IntegerField()
    job_id = serializers.UUIDField(allow_null=True, help_text="On a retry, the job of the first post.")
    media = AttachmentSerializer(many=True, required=False, help_text="The images and clips that were kept, if any.")
    unread = UnreadSerializer(many=True, required=False, help_text="The parts that will not be read, if any.")
    media_skipped = UnreadSerializer(many=True, required=False, help_text="The images and clips among those.")


def unread_of(posted: Posted) -> dict[str, Any]:
    """Return the fields of a reply that name what will not be read."""
    lists = {"unread": posted.unread, "media_skipped": posted.skipped}
    return {name: list(map(asdict, unread)) for name, unread in lists.items() if unread}


class MessagesQuery(PageQuery):
    user_id = Identifier()
    conversation_id = Identifier(required=False)


class StoredMessageSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="external_id")
    conversation_id = serializers.CharField(source="conversation.external_id")
    role = serializers.CharField()
    speaker = serializers.CharField()
    own_words = serializers.BooleanField()
    text = serializers.CharField()
    sensitivity = Choice(Sensitivity.values)
    at = serializers.DateTimeField()
    outcome = Choice(Message.Outcome.values, help_text="`remembered`, or the reason why not.")
    error = serializers.CharField()
    memory_ids = serializers.SerializerMethodField()

    def get_memory_ids(self, message: Message) -> list[UUID]:
        return [source.memory_id for source in message.produced.all()]


class Messages(Route):
    per_user = True
    writes = "messages"
    query_shape = MessagesQuery

    @extend_schema(
        summary="Post messages",
        request=PostSerializer,
        responses={202: ReceiptSerializer},
        examples=[OpenApiExample("One turn", EXAMPLE, request_only=True)],
    )
    def post(self, request: Request) -> Response:
        """Answers once the messages are committed; a job then turns them into memories. A retry is harmless."""
        posted = post_with_media(workspace=self.workspace, actor=self.actor, **self.body(PostSerializer))
        answer = asdict(posted.receipt)
        if posted.attachments:
            answer["media"] = AttachmentSerializer(posted.attachments, many=True).data
        return Response(answer | unread_of(posted), status=202)

    @extend_schema(summary="List messages", parameters=[MessagesQuery], responses=paged(StoredMessageSerializer))
    def get(self, request: Request) -> Response:
        """Newest first, each with the memories that it produced or the reason why it was skipped."""
        messages = Message.objects.filter(
            conversation__subject__workspace=self.workspace,
            conversation__subject__external_id=self.parameters["user_id"],
        )
        if "conversation_id" in self.parameters:
            messages = messages.filter(conversation__external_id=self.parameters["conversation_id"])
        messages = messages.select_related("conversation").prefetch_related("produced").defer("attachments")
        page = page_of(messages, request, self.parameters)
        return page.response(StoredMessageSerializer(page.rows, many=True).data)
