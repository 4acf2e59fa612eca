"""Taking messages in: they are committed with the job that will remember them, and a retry is stored only once."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from layers.core import audit
from layers.core.embeddings import text_digest
from layers.core.errors import InvalidInput
from layers.core.jobs import enqueue
from layers.core.models import EndUser, Job, Sensitivity, Trace, Workspace
from layers.core.models.encryption import keyed_digest
from layers.core.policy import Privacy, policy_of
from layers.core.sensitive_data import guard, guard_json, in_the_clear
from layers.core.sql import insert_all
from layers.core.workspaces import ensure_end_user
from layers.language.privacy.detection import bare_answer, without_answered_secret
from layers.working.message_ids import NewMessage, as_compared, assign_missing_ids, rows_of
from layers.working.models import TOOL_ROLES, Conversation, Message, Role

# --- Removing a password, PIN or code that is sent alone, in answer to the message before it


_SPOKEN = (Role.USER, Role.ASSISTANT)


def without_asked_secrets(
    messages: Sequence["Incoming"], workspace: Workspace, user_id: str, conversation_id: str
) -> list["Incoming"]:
    """Return the messages, without what each was asked for. The first answers what the conversation already holds."""
    texts = [message.text for message in messages]
    spoken = [place for place, message in enumerate(messages) if message.role in _SPOKEN]
    for question, answer in pairwise(spoken):
        texts[answer] = without_answered_secret(texts[question], texts[answer])
    if spoken:
        first, *later = (texts[place] for place in spoken)
        texts[spoken[0]] = without_asked_secret(first, workspace, user_id, conversation_id, later)
    return [replace(message, text=text) for message, text in zip(messages, texts, strict=True)]


def without_asked_secret(
    text: str, workspace: Workspace, user_id: str, conversation_id: str, later: Sequence[str] = ()
) -> str:
    """Return the text, without what the stored conversation has asked for.

    In a retry, the text and the messages `later` than it are stored already, so its question lies further back.
    """
    if not conversation_id or not bare_answer(text):
        return text
    newest = Message.objects.filter(
        conversation__end_user__workspace=workspace,
        conversation__end_user__external_id=user_id,
        conversation__external_id=conversation_id,
        role__in=_SPOKEN,
    ).order_by("-position")
    stored = list(newest.values_list("text", "sensitivity")[: len(later) + 2])[::-1]
    rules = policy_of(workspace).privacy
    for place, (question, _) in enumerate(stored, 1):
        answer = without_answered_secret(question, text)
        resent = zip(stored[place:], [answer, *later], strict=False)
        if answer != text and all(old == guard(new, rules=rules, asked=level).text for (old, level), new in resent):
            return answer
    return text


# --- Posting

REMEMBER_TASK = "remember_messages"
REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")


@dataclass(frozen=True)
class Incoming:
    """A message as it was posted."""

    role: str
    text: str = ""
    id: str = ""
    name: str = ""
    at: datetime | None = None
    attachments: Sequence[dict[str, Any]] = ()
    tool_calls: Sequence[dict[str, Any]] = ()
    tool_call_id: str = ""
    trace_id: UUID | None = None
    is_error: bool | None = None
    """Whether a tool's result is an error, if its sender said."""
    pieces: Sequence["Incoming"] = ()
    """The messages that it is split into, if it holds tools' results. The fields above then describe it whole."""
    own_words: bool = True

    @property
    def as_stored(self) -> list["Incoming"]:
        """The messages that it is stored as. They follow any change to its time, and its sender's own to its text."""
        return [
            replace(one, text=one.text if one.role == Role.TOOL else self.text, at=self.at, trace_id=self.trace_id)
            for one in self.pieces
        ] or [self]

    @property
    def has_attachments(self) -> bool:
        return any(one.attachments for one in (self, *self.pieces))

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.attachments or self.tool_calls)


@dataclass(frozen=True)
class Receipt:
    """How many of a post's messages were new, and the job that remembers them."""

    accepted: int
    """It counts messages as they were sent, however many each is stored as. So does `duplicates`."""
    duplicates: int
    job_id: UUID | None
    """When nothing is new, the job of the first post, so that a retry can be waited for like the original."""


@transaction.atomic
def post_messages(
    *,
    workspace: Workspace,
    user_id: str,
    conversation_id: str,
    messages: Sequence[Incoming],
    actor: str,
    agent_id: str = "",
    metadata: dict[str, Any] | None = None,
    sensitivity: str = Sensitivity.NORMAL,
    lane: str = Job.Lane.MAIN,
) -> Receipt:
    """Store the messages that are new, and queue their job. `sensitivity` is the least that each message gets."""
    rules = policy_of(workspace).privacy
    metadata = in_the_clear(metadata, workspace, sensitivity)
    discreet = without_asked_secrets(messages, workspace, user_id, conversation_id)
    sent = [_draft(one, raw, workspace, rules, sensitivity) for one, raw in zip(discreet, messages, strict=True)]
    end_user = ensure_end_user(workspace=workspace, user_id=user_id)
    conversation, _ = Conversation.objects.select_for_update(no_key=True).get_or_create(
        end_user=end_user, external_id=conversation_id
    )
    traces = _traces_of(end_user, messages)
    for row in (one.row for draft in sent for one in (draft, *draft.pieces)):
        # A history may be resent after its recalls' traces have expired.
        row.conversation, row.trace_id = conversation, row.trace_id if row.trace_id in traces else None
    drafts = [(place, one) for place, draft in enumerate(sent) for one in as_compared(draft, conversation)]
    assign_missing_ids([draft for _, draft in drafts], conversation)
    stored = conversation.messages.filter(external_id__in=[draft.row.external_id for _, draft in drafts])
    jobs = dict(stored.order_by("position").values_list("external_id", "job_id"))
    fresh: dict[str, tuple[int, NewMessage]] = {}
    for place, draft in drafts:
        if draft.row.external_id not in jobs:
            fresh.setdefault(draft.row.external_id, (place, draft))
    if not fresh:
        return Receipt(accepted=0, duplicates=len(messages), job_id=next(reversed(jobs.values()), None))
    accepted = sorted({place for place, _ in fresh.values()})
    for place in accepted:
        if messages[place].trace_id and messages[place].trace_id not in traces:
            raise InvalidInput(f"messages.{place}.trace_id", "No recall for this user has that trace_id.")

    job = enqueue(workspace_id=workspace.pk, end_user=end_user, task=REMEMBER_TASK, lane=lane)
    rows = [row for _, draft in fresh.values() for row in rows_of(draft)]
    for row in rows:
        row.digest = keyed_digest(row.digest, end_user.pk) if row.is_encrypted else row.digest
        row.position, row.job, row.agent_id, row.metadata = conversation.length, job, agent_id, metadata or {}
        conversation.length += 1
        conversation.last_message_at = max(row.at, conversation.last_message_at or row.at)
    insert_all(rows)
    conversation.active_at, conversation.closed_at = timezone.now(), None
    conversation.save(update_fields=["length", "last_message_at", "active_at", "closed_at"])
    audit.record(workspace_id=workspace.pk, actor=actor, action="messages.post", target=job, count=len(rows))
    return Receipt(accepted=len(accepted), duplicates=len(messages) - len(accepted), job_id=job.pk)


def content_digest(message: Incoming | Message, at: datetime | None) -> int:
    """Hash a message without what clients drop or move when they resend it. `at` is its sender's time, if any."""
    lasting = [
        {key: value for key, value in part.items() if key != "cache_control"}
        for part in message.attachments
        if not is_reasoning(part)
    ]
    return _digest(message, lasting, at)


def is_reasoning(part: dict[str, Any]) -> bool:
    return part.get("type") in REASONING_TYPES


def _digest(message: Incoming | Message, parts: Sequence[dict[str, Any]], at: datetime | None) -> int:
    content = [message.role, message.name, message.text, parts, message.tool_calls, message.tool_call_id]
    return text_digest(json.dumps([*content, at and at.timestamp()], sort_keys=True))


def _traces_of(end_user: EndUser, messages: Sequence[Incoming]) -> set[UUID]:
    named = {message.trace_id for message in messages if message.trace_id}
    return set(Trace.objects.filter(end_user=end_user, pk__in=named).values_list("pk", flat=True))


def _draft(given: Incoming, raw: Incoming, workspace: Workspace, rules: Privacy, sensitivity: str) -> NewMessage:
    """Guard a message, and make its row. `raw` is the message before anything was taken out of it."""
    message, level = _guarded(given, rules, sensitivity)
    at = message.at or timezone.localtime(timezone=workspace.zone)
    row = Message(
        external_id=message.id,
        digest=content_digest(message, message.at),
        role=message.role,
        name=message.name,
        own_words=message.own_words,
        text=message.text,
        attachments=list(message.attachments),
        tool_calls=list(message.tool_calls),
        tool_call_id=message.tool_call_id,
        at=at,
        utc_offset=at.utcoffset() or timedelta(0),
        trace_id=message.trace_id,
        sensitivity=level,
    )
    digests = [row.digest]
    if not message.id:
        # It may have been stored with all its parts hashed, or before the guard masked anything in it.
        digests += [_digest(message, message.attachments, message.at), content_digest(raw, raw.at)]
    pieces = [_draft(piece, piece, workspace, rules, sensitivity) for piece in given.as_stored] if given.pieces else []
    is_one_piece = [piece.row.digest for piece in pieces] == [row.digest]
    return NewMessage(row, list(dict.fromkeys(digests)), bool(message.at), [] if is_one_piece else pieces)


def _guarded(message: Incoming, rules: Privacy, asked: str) -> tuple[Incoming, str]:
    """Remove credentials from a message, and give all its parts one sensitivity. Ids and names stay as they are."""
    said = [message.text, list(message.attachments), [call["function"]["arguments"] for call in message.tool_calls]]
    (text, attachments, arguments), level = guard_json(said, rules=rules, asked=asked)
    calls = [
        call | {"function": call["function"] | {"arguments": given}}
        for call, given in zip(message.tool_calls, arguments, strict=True)
    ]
    return replace(message, text=text, attachments=attachments, tool_calls=calls), level


# --- Naming what a post holds that the hub does not read, so that the reply can say so

LONGEST_TYPE = 80
EMPTY = "The message has no text, tool call or file in `content` or `tool_calls`."
REASONING = "A model's reasoning is not remembered."
UNKNOWN = "The hub does not read this type of part. To have it remembered, send its text in a `text` part."

Part = dict[str, Any]


@dataclass(frozen=True)
class Unread:
    message: int
    """Its place in the post."""
    type: str | None
    """None for a message with nothing in it."""
    reason: str


def why_unread(part: Part) -> str:
    return REASONING if is_reasoning(part) else UNKNOWN


def unread_in(messages: Sequence[Incoming], why: Callable[[Part], str | None] = why_unread) -> list[Unread]:
    """List the parts that are not text, but for those of which `why` gives no reason, and the empty messages."""
    unread = []
    for place, message in enumerate(messages):
        for piece in message.as_stored:
            if piece.is_empty and piece.role not in TOOL_ROLES:  # a tool may well have nothing to say
                unread.append(Unread(place, None, EMPTY))
            for part in piece.attachments:
                if reason := why(part):
                    unread.append(Unread(place, part["type"][:LONGEST_TYPE], reason))
    return unread
