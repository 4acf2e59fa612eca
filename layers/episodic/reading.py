"""What of a message is worth remembering, or why nothing is. No database is involved."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from layers.episodic.models import Kind
from layers.language.noise import strip_blobs, strip_recalled
from layers.language.salience import is_reflection
from layers.language.smalltalk import is_small_talk, is_yes_or_no
from layers.language.splitting import Count, split
from layers.language.text import storable
from layers.working.models import Message, Role

# The default embedder reads 128 tokens, two of them its own marks.
PART_TOKENS = 126

Outcome = Message.Outcome
TOOL_ROLES = (Role.TOOL, Role.FUNCTION)


@dataclass(frozen=True)
class Part:
    text: str
    kind: Kind


@dataclass(frozen=True)
class Reading:
    outcome: Outcome
    parts: tuple[Part, ...] = ()


def read_message(message: Message, *, answers_question: bool, speakers: Collection[str], count: Count) -> Reading:
    if message.role in (Role.SYSTEM, Role.DEVELOPER):
        return Reading(Outcome.SYSTEM_PROMPT)
    text, outcome = _words_worth_keeping(message, answers_question, speakers)
    parts = [Part(piece, _kind(message, piece)) for piece in _pieces(text, count)]
    for call in message.tool_calls:
        parts += [Part(piece, Kind.ACTION) for piece in _pieces(strip_blobs(_describe_call(call)), count)]
    return Reading(Outcome.REMEMBERED, tuple(parts)) if parts else Reading(outcome)


def _words_worth_keeping(message: Message, answers_question: bool, speakers: Collection[str]) -> tuple[str, Outcome]:
    """The text to remember, and the reason if there is none."""
    if not message.text.strip():
        return "", Outcome.BLOB if message.attachments else Outcome.NO_TEXT
    if not (unquoted := strip_recalled(message.text).strip()):
        return "", Outcome.RECALLED_BLOCK
    text = strip_blobs(unquoted).strip()
    if text != unquoted and not any(character.isalnum() for character in text):
        return "", Outcome.BLOB
    is_answer = message.role in TOOL_ROLES or (answers_question and is_yes_or_no(text))
    if not is_answer and is_small_talk(text, speakers):
        return "", Outcome.SMALL_TALK
    return text, Outcome.REMEMBERED


def _pieces(text: str, count: Count) -> list[str]:
    return [span.of(text) for span in split(text, count, PART_TOKENS)]


def _kind(message: Message, text: str) -> Kind:
    if message.role in TOOL_ROLES:
        return Kind.OBSERVATION
    return Kind.REFLECTION if is_reflection(text) else Kind.CONVERSATION


def _describe_call(call: dict[str, Any]) -> str:
    function = call["function"]
    return f"{function['name']}({_readable(function['arguments'])})"


def _readable(arguments: str) -> str:
    """Models often escape non-ASCII arguments, and nobody searches for `\\u6210\\u90fd`."""
    if "\\u" not in arguments:
        return arguments
    try:
        return storable(json.dumps(json.loads(arguments), ensure_ascii=False))
    except (ValueError, RecursionError):  # a model wrote them, so they need not be JSON
        return arguments
