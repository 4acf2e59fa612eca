"""Splitting a message into the parts that are worth remembering, or saying why none is. No database is involved."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.utils.text import Truncator

from layers.episodic.models import EpisodeKind
from layers.language.noise import strip_blobs, strip_markup, strip_recalled
from layers.language.sentences import Count, is_question, sentences, split
from layers.language.smalltalk import is_small_talk, is_yes_or_no
from layers.language.text import storable
from layers.language.traits import is_reflection
from layers.working.models import OFF_RECORD, PROMPT_ROLES, TOOL_ROLES, Message

# Characters read from the end of the message before.
READ_BACK = 600
# The default embedder reads 128 tokens, two of them its own marks.
PART_TOKENS = 126
HEADING_CHARACTERS = 100
RESULT_MARK = " → "

Outcome = Message.Outcome


@dataclass(frozen=True)
class Part:
    """A piece of a message that is short enough to embed. It becomes one episode."""

    text: str
    kind: EpisodeKind


@dataclass(frozen=True)
class MessageParts:
    """A message's parts, and its outcome, which gives the reason if it has none."""

    outcome: Outcome
    parts: tuple[Part, ...] = ()


def read_message(
    message: Message, *, asked: str, call: dict[str, Any] | None, speakers: Collection[str], count: Count
) -> MessageParts:
    """Split a message and its tool calls into the parts to remember.

    `asked` is the question that it follows, and `call` the tool call whose result it is.
    """
    if message.role in PROMPT_ROLES:
        return MessageParts(Outcome.SYSTEM_PROMPT)
    if message.outcome in OFF_RECORD:
        return MessageParts(Outcome(message.outcome))
    text, outcome = _words_worth_keeping(message, bool(asked), speakers)
    # Calls can run side by side, so a result need not follow its call. Each part names the call instead.
    heading = call_heading(call) + RESULT_MARK if call else ""
    room = max(PART_TOKENS - count(heading), PART_TOKENS // 2)
    parts = [Part(heading + piece, _kind(message, piece)) for piece in _pieces(text, count, room)]
    for made in message.tool_calls:
        parts += [Part(piece, EpisodeKind.ACTION) for piece in _pieces(_describe_call(made), count, PART_TOKENS)]
    return MessageParts(Outcome.REMEMBERED, tuple(parts)) if parts else MessageParts(outcome)


def call_heading(call: dict[str, Any]) -> str:
    """Describe a tool call briefly, to head each part of its result."""
    return Truncator(_describe_call(call)).chars(HEADING_CHARACTERS, truncate="…")


def call_in(result: str) -> str:
    """Return the heading of a stored part of a tool's result, or "" for any other text."""
    heading, mark, _ = result.partition(RESULT_MARK)
    return heading if mark else ""


def end_of(previous: Message | None) -> str:
    """Return the end of a message, which the next one may point back to.

    It may be encrypted: ask `may_quote` before quoting it.
    """
    if previous is None or previous.role in (*PROMPT_ROLES, *TOOL_ROLES) or previous.outcome in OFF_RECORD:
        return ""
    return strip_markup(previous.text)[-READ_BACK:]


def open_question(previous: Message | None, message: Message) -> str:
    """Return the question that someone else left open just before this message, or "".

    A remark or two may have followed the question.
    """
    if previous is None or previous.speaker == message.speaker or not message.may_quote(previous):
        return ""
    last = reversed(sentences(end_of(previous))[-3:])
    return next((sentence for sentence in last if is_question(sentence) and not is_small_talk(sentence)), "")


def _words_worth_keeping(message: Message, answers_question: bool, speakers: Collection[str]) -> tuple[str, Outcome]:
    """The text to remember, and the reason if there is none."""
    if not message.text.strip():
        return "", Outcome.BLOB if message.attachments else Outcome.NO_TEXT
    unquoted = strip_markup(message.text).strip()
    if not unquoted:
        return "", Outcome.NO_TEXT if strip_recalled(message.text) == message.text else Outcome.RECALLED_BLOCK
    text = strip_blobs(unquoted).strip()
    if text != unquoted and not any(character.isalnum() for character in text):
        return "", Outcome.BLOB
    is_answer = message.role in TOOL_ROLES or (answers_question and is_yes_or_no(text))
    if not is_answer and is_small_talk(text, speakers):
        return "", Outcome.SMALL_TALK
    return text, Outcome.REMEMBERED


@lru_cache(maxsize=2)  # a very long message is read once for each slice of its job
def _pieces(text: str, count: Count, limit: int) -> list[str]:
    return [span.of(text) for span in split(text, count, limit)]


def _kind(message: Message, text: str) -> EpisodeKind:
    if message.role in TOOL_ROLES:
        return EpisodeKind.OBSERVATION
    return EpisodeKind.REFLECTION if is_reflection(text) else EpisodeKind.CONVERSATION


def _describe_call(call: dict[str, Any]) -> str:
    function = call["function"]
    return strip_blobs(f"{function['name']}({_readable(function['arguments'])})")


def _readable(arguments: str) -> str:
    """Undo the escapes in a call's arguments.

    Models often escape non-ASCII, and nobody searches for `\\u6210\\u90fd`.
    """
    if "\\u" not in arguments:
        return arguments
    try:
        return storable(json.dumps(json.loads(arguments), ensure_ascii=False))
    except (ValueError, RecursionError):  # a model wrote them, so they need not be JSON
        return arguments
