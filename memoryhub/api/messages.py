"""The routes that take and list messages, and the reading of OpenAI's and Anthropic's chat shapes.

Providers add fields of their own to a message, so unknown ones are ignored.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core.models import Sensitivity
from layers.language.text import as_failure
from layers.working.models import Message, Role
from layers.working.posting import Incoming
from memoryhub.api.base import PageQuery, Route, page_of, paged
from memoryhub.api.fields import Identifier, Level, ListedChoice, Metadata, Moment, Strict, storable_json
from memoryhub.api.media import AttachmentSerializer
from services.writing.messages import Posted, receive

MOST_MESSAGES = 1000
MOST_CHARACTERS = 500_000
MOST_TOOL_CALLS = 128
# The types of content part that hold text, each with the key that it is under.
_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
EXAMPLE = {
    "user_id": "ada",
    "conversation_id": "1",
    "messages": [{"role": "user", "content": "My sister teaches the cello."}],
}

Part = dict[str, Any]

# --- Reading a chat message


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}], "nullable": True})
class ContentField(serializers.Field[tuple[str, list[Part]], Any, Any, Any]):
    """A string or a list of parts, as its text and the parts that are not text."""

    def to_internal_value(self, data: Any) -> tuple[str, list[Part]]:
        if not isinstance(data, str | list):
            raise serializers.ValidationError("Expected a string, a list of content parts or null.")
        return _text_and_others(storable_json([data] if isinstance(data, str) else data))


def _text_and_others(parts: Sequence[Any]) -> tuple[str, list[Part]]:
    """Split content parts into their joined text and the parts that are not text."""
    texts, others = [], []
    for number, part in enumerate(parts):
        if (text := _text_of(part, number)) is None:
            others.append(part)
        else:
            texts.append(text)
    return "\n".join(texts), others


def _text_of(part: Any, number: int) -> str | None:
    """Return a content part's text, or None if it is not a text part."""
    if isinstance(part, str):
        return part
    if not _is_typed(part):
        raise serializers.ValidationError(f"Part {number} must be an object with a `type`.")
    if (key := _TEXT_KEYS.get(part["type"])) is None:
        return None
    text = part.get(key)
    if not isinstance(text, str):
        raise serializers.ValidationError(f"Part {number} must have a string in `{key}`.")
    return text


def _is_typed(part: Any) -> bool:
    return isinstance(part, dict) and isinstance(part.get("type"), str)


@extend_schema_field({"type": "object", "example": {"id": "1", "function": {"name": "find", "arguments": "{}"}}})
class ToolCallField(serializers.Field[dict[str, Any], Any, Any, Any]):
    """A tool call in any provider's form. It is kept in OpenAI's, with its arguments as a string."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        call = storable_json(data) if isinstance(data, dict) else {}
        tool = call.get("function") or call.get("custom") or call
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            raise serializers.ValidationError("Expected an object with a `function` that has a `name`.")
        arguments = next((tool[key] for key in ("arguments", "args", "input") if tool.get(key) is not None), "")
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        return {"id": call.get("id"), "type": "function", "function": {"name": tool["name"], "arguments": arguments}}


class ChatMessageSerializer(Strict):
    ignores_unknown = True

    id = Identifier(required=False, help_text="An id seen before in the conversation marks a duplicate.")
    role = ListedChoice(Role.values)
    name = Identifier(required=False, help_text="Who speaks, where a conversation has several people.")
    content = ContentField(required=False)
    own_words = serializers.BooleanField(
        required=False,
        help_text="False for a `user` message that the user did not write, such as a forwarded e-mail. "
        "It is an episode, and makes, ends and forgets nothing.",
    )
    tool_calls = serializers.ListField(child=ToolCallField(), required=False, max_length=MOST_TOOL_CALLS)
    function_call = ToolCallField(required=False)
    tool_call_id = Identifier(required=False)
    is_error = serializers.BooleanField(required=False, help_text="On a `tool` message: its call failed.")
    at = Moment(required=False, help_text="When it was said; now, if left out.")
    trace_id = serializers.UUIDField(required=False, help_text="The recall behind this reply.")

    def to_internal_value(self, data: Any) -> Incoming:
        if isinstance(data, dict):
            if not {"content", "tool_calls", "function_call"} & data.keys():
                raise serializers.ValidationError({"content": ["This field is required; it may be null."]})
            data = _with_tool_uses_lifted({name: value for name, value in data.items() if value != ""})
        given = super().to_internal_value(data)
        # LangChain marks a failed tool call in `status`.
        has_failed = given.pop("is_error", False) or data.get("status") == "error"
        text, attachments = given.pop("content", ("", []))
        calls = [*given.pop("tool_calls", []), *filter(None, [given.pop("function_call", None)])]
        try:
            message = _with_results_apart(Incoming(text=text, attachments=attachments, tool_calls=calls, **given))
            _check_size(message)
        except serializers.ValidationError as error:
            raise serializers.ValidationError({"content": error.detail}) from None
        if has_failed and message.role == Role.TOOL and not message.pieces:
            return replace(message, pieces=[replace(message, text=as_failure(message.text), is_error=True)])
        return message


def _check_size(message: Incoming) -> None:
    """Refuse a message whose text and tool calls together are too long."""
    pieces = message.as_stored
    functions = [call["function"] for piece in pieces for call in piece.tool_calls]
    size = sum(len(piece.text) for piece in pieces) + sum(len(one["name"]) + len(one["arguments"]) for one in functions)
    if size > MOST_CHARACTERS:
        raise serializers.ValidationError(
            f"A message's text and tool calls may hold {MOST_CHARACTERS:,} characters, not {size:,}."
        )


def _with_tool_uses_lifted(message: dict[str, Any]) -> dict[str, Any]:
    """Move Anthropic's `tool_use` parts to `tool_calls`, where some frameworks have listed them already."""
    parts, listed = message.get("content"), message.get("tool_calls") or []
    if not isinstance(parts, list) or not isinstance(listed, list):
        return message
    uses = [part for part in parts if _is_typed(part) and part["type"] == "tool_use"]
    if not uses:
        return message
    ids = [use.get("id") for use in uses]
    others = [call for call in listed if not isinstance(call, dict) or call.get("id") not in ids]
    return message | {"content": [part for part in parts if part not in uses], "tool_calls": [*uses, *others]}


def _with_results_apart(message: Incoming) -> Incoming:
    """Split a message so that each of Anthropic's `tool_result` parts is stored as a `tool` message of its own.

    Whatever else it holds stays its sender's: before the results if it calls tools, and otherwise after them.
    """
    blocks = [part for part in message.attachments if part["type"] == "tool_result"]
    if not blocks:
        return message
    if len(blocks) > MOST_TOOL_CALLS:
        raise serializers.ValidationError(f"A message may hold {MOST_TOOL_CALLS} tool results, not {len(blocks):,}.")
    results = list(map(_read_result, blocks))
    own = replace(message, attachments=[part for part in message.attachments if part["type"] != "tool_result"])
    if own.tool_calls:
        return replace(message, pieces=[own, *results])
    if not own.is_empty:
        return replace(message, pieces=[*results, own])
    text, others = _text_and_others([part for block in blocks for part in _parts_of_result(block)])
    call_id = results[0].tool_call_id if len(results) == 1 else ""
    joined = replace(message, role=Role.TOOL, text=text, attachments=others, tool_call_id=call_id)
    return replace(joined, pieces=[replace(result, name=message.name) for result in results])


def _read_result(block: Part) -> Incoming:
    """Read a `tool_result` part as a `tool` message.

    A failed one says so in its text, which is all that episodes and chat models are shown.
    """
    text, others = _text_and_others(_parts_of_result(block))
    call_id, flag = block.get("tool_use_id"), block.get("is_error")
    try:
        call_id = "" if call_id in (None, "") else Identifier().to_internal_value(call_id)
        is_error = None if flag is None else serializers.BooleanField().to_internal_value(flag)
    except serializers.ValidationError:
        raise serializers.ValidationError(
            "A tool result has an id in `tool_use_id`, and a boolean in `is_error`."
        ) from None
    text = as_failure(text) if is_error else text
    return Incoming(Role.TOOL, text, attachments=others, tool_call_id=call_id, is_error=is_error)


def _parts_of_result(block: Part) -> list[Any]:
    """Return a result's content as parts. A tool's bare JSON is text."""
    content = block.get("content")
    if content is None or content == "":
        return []
    parts = content if isinstance(content, list) else [content]
    return [
        part if isinstance(part, str) or _is_typed(part) else json.dumps(part, ensure_ascii=False) for part in parts
    ]


# --- Posting and listing messages


class PostSerializer(Strict):
    user_id = Identifier()
    conversation_id = Identifier()
    messages = ChatMessageSerializer(many=True, allow_empty=False, max_length=MOST_MESSAGES)  # type: ignore[call-arg]
    agent_id = Identifier(required=False)
    metadata = Metadata(required=False, help_text="Copied to the memories, for `filters` to match.")
    sensitivity = Level("each message")


class UnreadSerializer(serializers.Serializer[Any]):
    message = serializers.IntegerField(help_text="Its place in `messages`.")
    type = serializers.CharField(allow_null=True, help_text="The part's, or null for a message with nothing in it.")
    reason = serializers.CharField()


class ReceiptSerializer(serializers.Serializer[Any]):
    accepted = serializers.IntegerField(help_text="With `duplicates`, it adds up to the messages that were sent.")
    duplicates = serializers.IntegerField()
    job_id = serializers.UUIDField(allow_null=True, help_text="On a retry, the job of the first post.")
    media = AttachmentSerializer(many=True, required=False, help_text="The images and clips that were kept, if any.")
    unread = UnreadSerializer(many=True, required=False, help_text="The parts that will not be read, if any.")
    media_skipped = UnreadSerializer(many=True, required=False, help_text="The images and clips among those.")


def unread_of(posted: Posted) -> dict[str, Any]:
    """Return the fields of a reply that name what will not be read."""
    lists = {"unread": posted.unread, "media_skipped": posted.skipped_media}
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
    sensitivity = ListedChoice(Sensitivity.values)
    at = serializers.DateTimeField()
    outcome = ListedChoice(Message.Outcome.values, help_text="`remembered`, or the reason why not.")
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
        posted = receive(workspace=self.workspace, actor=self.actor, **self.body(PostSerializer))
        answer = asdict(posted.receipt)
        if posted.attachments:
            answer["media"] = AttachmentSerializer(posted.attachments, many=True).data
        return Response(answer | unread_of(posted), status=202)

    @extend_schema(summary="List messages", parameters=[MessagesQuery], responses=paged(StoredMessageSerializer))
    def get(self, request: Request) -> Response:
        """Newest first, each with the memories that it produced or the reason why it was skipped."""
        messages = Message.objects.filter(
            conversation__end_user__workspace=self.workspace,
            conversation__end_user__external_id=self.parameters["user_id"],
        )
        if "conversation_id" in self.parameters:
            messages = messages.filter(conversation__external_id=self.parameters["conversation_id"])
        messages = messages.select_related("conversation").prefetch_related("produced").defer("attachments")
        page = page_of(messages, request, self.parameters)
        return page.response(StoredMessageSerializer(page.rows, many=True).data)
