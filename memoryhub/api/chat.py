"""A message in OpenAI's chat shape. Providers add fields of their own, so unknown ones are ignored here."""

import json
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from layers.working.models import Role
from layers.working.posting import Incoming
from memoryhub.api.fields import Choice, Identifier, Moment, Strict, storable_json

MOST_CHARACTERS = 500_000
MOST_TOOL_CALLS = 128
_TEXT_OF_PART = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}], "nullable": True})
class Content(serializers.Field[tuple[str, list[dict[str, Any]]], Any, Any, Any]):
    """A string or a list of parts, as its text and the parts that are not text."""

    def to_internal_value(self, data: Any) -> tuple[str, list[dict[str, Any]]]:
        if not isinstance(data, str | list):
            raise serializers.ValidationError("Expected a string, a list of content parts or null.")
        texts, others = [], []
        for number, part in enumerate(storable_json([data] if isinstance(data, str) else data)):
            if (text := _text_of(part, number)) is None:
                others.append(part)
            else:
                texts.append(text)
        return "\n".join(texts), others


def _text_of(part: Any, number: int) -> str | None:
    if isinstance(part, str):
        return part
    if not isinstance(part, dict) or not isinstance(part.get("type"), str):
        raise serializers.ValidationError(f"Part {number} must be an object with a `type`.")
    if (key := _TEXT_OF_PART.get(part["type"])) is None:
        return None
    if not isinstance(text := part.get(key), str):
        raise serializers.ValidationError(f"Part {number} must have a string in `{key}`.")
    return text


@extend_schema_field({"type": "object", "example": {"id": "1", "function": {"name": "find", "arguments": "{}"}}})
class ToolCall(serializers.Field[dict[str, Any], Any, Any, Any]):
    """Kept in one form, with its arguments as a string, whichever form it came in."""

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
    role = Choice(Role.values)
    name = Identifier(required=False, help_text="Who speaks, where a conversation has several people.")
    content = Content(required=False)
    tool_calls = serializers.ListField(child=ToolCall(), required=False, max_length=MOST_TOOL_CALLS)
    function_call = ToolCall(required=False)
    tool_call_id = Identifier(required=False)
    at = Moment(required=False, help_text="When it was said; now, if left out.")
    trace_id = serializers.UUIDField(required=False, help_text="The recall behind this reply.")

    def to_internal_value(self, data: Any) -> Incoming:
        if isinstance(data, dict):
            if not {"content", "tool_calls", "function_call"} & data.keys():
                raise serializers.ValidationError({"content": ["This field is required; it may be null."]})
            data = {name: value for name, value in data.items() if value != ""}
            data = _with_tool_parts_lifted(data)
        given = super().to_internal_value(data)
        text, attachments = given.pop("content", ("", []))
        calls = [*given.pop("tool_calls", []), *filter(None, [given.pop("function_call", None)])]
        size = len(text) + sum(len(call["function"]["name"]) + len(call["function"]["arguments"]) for call in calls)
        if size > MOST_CHARACTERS:
            raise serializers.ValidationError(
                {"content": [f"A message's text and tool calls may hold {MOST_CHARACTERS:,} characters, not {size:,}."]}
            )
        return Incoming(text=text, attachments=attachments, tool_calls=calls, **given)


def _with_tool_parts_lifted(message: dict[str, Any]) -> dict[str, Any]:
    """Anthropic's shape has tool calls and results among the content parts, and sends results under the role `user`."""
    if not isinstance(parts := message.get("content"), list):
        return message
    uses, results = (
        [p for p in parts if isinstance(p, dict) and p.get("type") == kind] for kind in ("tool_use", "tool_result")
    )
    if uses:
        return message | {"content": [part for part in parts if part not in uses], "tool_calls": uses}
    if not results or len(results) < len(parts):
        return message
    contents = [result.get("content") or [] for result in results]
    inner = [part for content in contents for part in (content if isinstance(content, list) else [content])]
    return message | {
        "role": "tool",
        "content": inner,
        "tool_call_id": results[0].get("tool_use_id") if len(results) == 1 else None,
    }
