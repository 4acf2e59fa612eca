"""A message's content as turns: plain text, or OpenAI's and Anthropic's lists of parts."""

from dataclasses import replace
from typing import Any

from layers.language.text import as_failure
from layers.transfer.formats.reading import Reading
from layers.transfer.formats.records import Turn
from layers.transfer.formats.values import as_dict, as_label, as_text, first_of

HIDDEN_PARTS = {"thinking", "redacted_thinking", "reasoning", "token_budget", "flag"}


def tool_call(fields: dict[str, Any], fallback_id: str) -> dict[str, Any]:
    function = as_dict(fields.get("function")) or fields
    arguments = as_text(first_of(function, "arguments", "input", "args", "parameters")) or "{}"
    return {
        "id": as_label(first_of(fields, "call_id", "id")) or fallback_id,
        "type": "function",
        "function": {"name": as_label(function.get("name")) or "unnamed", "arguments": arguments},
    }


def text_in(content: Any, reading: Reading) -> str:
    if not isinstance(content, list):
        return as_text(content)
    return "\n".join(filter(None, (_part_text(part, reading) for part in content)))


def turns_in(content: Any, blank: Turn, reading: Reading) -> list[Turn]:
    """`blank` has all but the text. A tool's result among the parts is a turn of its own, and splits the message."""
    if not isinstance(content, list):
        return [replace(blank, text=as_text(content))]
    turns, call_id = [blank], ""
    for place, part in enumerate(content):
        fields, last = as_dict(part), turns[-1]
        if fields.get("type") == "tool_use":
            call = tool_call(fields, f"{blank.id}#{place}")
            turns[-1], call_id = replace(last, tool_calls=(*last.tool_calls, call)), call["id"]
        elif fields.get("type") == "tool_result":
            result, name = text_in(fields.get("content"), reading), as_label(fields.get("name"))
            result = as_failure(result) if fields.get("is_error") is True else result
            answers = as_label(fields.get("tool_use_id")) or call_id
            turns.append(Turn(f"{blank.id}#{place}", "tool", result, name, blank.at, tool_call_id=answers))
            turns.append(replace(blank, id=f"{blank.id}#{place}+", tool_calls=()))
        elif text := _part_text(part, reading):
            turns[-1] = replace(last, text=f"{last.text}\n{text}" if last.text else text)
    return [turn for turn in turns if turn.text or turn.tool_calls] or [blank]


def _part_text(part: Any, reading: Reading) -> str:
    if not isinstance(part, dict):
        return as_text(part)
    if as_text(part.get("type")) in HIDDEN_PARTS:
        reading.skip("hidden")
        return ""
    if part.keys().isdisjoint(("text", "refusal")):
        reading.skip("attachment")
    text = first_of(part, "text", "refusal")
    return as_text(text.get("value") if isinstance(text, dict) else text)
