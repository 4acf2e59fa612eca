"""Taking messages in: commit them with the job that will remember them, and store a retry only once."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

from django.db import transaction
from django.utils import timezone

from layers.core import audit
from layers.core.embeddings import text_digest
from layers.core.errors import InvalidInput
from layers.core.guarding import guard_json
from layers.core.jobs.queue import enqueue
from layers.core.models import Job, Sensitivity, Subject, Trace, Workspace
from layers.core.models.sealing import keyed
from layers.core.policy import Privacy, policy_of
from layers.core.remarks import in_the_clear
from layers.core.sql import insert_all
from layers.core.workspaces import ensure_subject
from layers.working.asked_secrets import without_asked_secrets
from layers.working.models import PROMPT_ROLES, Conversation, Message

REMEMBER_TASK = "remember_messages"


@dataclass(frozen=True)
class Incoming:
    role: str
    text: str = ""
    id: str = ""
    name: str = ""
    at: datetime | None = None
    attachments: Sequence[dict[str, Any]] = ()
    tool_calls: Sequence[dict[str, Any]] = ()
    tool_call_id: str = ""
    trace_id: UUID | None = None


@dataclass(frozen=True)
class Receipt:
    accepted: int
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
    """`sensitivity` is the least that each message gets."""
    messages = without_asked_secrets(messages, workspace, user_id, conversation_id)
    guarded = [_guarded(message, policy_of(workspace).privacy, sensitivity) for message in messages]
    metadata = in_the_clear(metadata, workspace, sensitivity)
    subject = ensure_subject(workspace=workspace, user_id=user_id)
    _check_traces(subject, messages)
    conversation, _ = Conversation.objects.select_for_update(no_key=True).get_or_create(
        subject=subject, external_id=conversation_id
    )
    rows = [_row(message, level, conversation, workspace) for message, level in guarded]
    _name_unnamed(rows, messages, conversation)
    stored = conversation.messages.filter(external_id__in=[row.external_id for row in rows]).order_by("position")
    jobs = dict(stored.values_list("external_id", "job_id"))
    fresh: dict[str, Message] = {}
    for row in rows:
        if row.external_id not in jobs:
            fresh.setdefault(row.external_id, row)
    if not fresh:
        return Receipt(accepted=0, duplicates=len(rows), job_id=next(reversed(jobs.values()), None))

    job = enqueue(workspace_id=workspace.pk, subject=subject, task=REMEMBER_TASK, lane=lane)
    for row in fresh.values():
        row.digest = keyed(row.digest, subject.pk) if row.is_sealed else row.digest
        row.position, row.job, row.agent_id, row.metadata = conversation.length, job, agent_id, metadata or {}
        conversation.length += 1
        conversation.last_message_at = max(row.at, conversation.last_message_at or row.at)
    insert_all(fresh.values())
    conversation.active_at, conversation.closed_at = timezone.now(), None
    conversation.save(update_fields=["length", "last_message_at", "active_at", "closed_at"])
    audit.record(workspace_id=workspace.pk, actor=actor, action="messages.post", target=job, count=len(fresh))
    return Receipt(accepted=len(fresh), duplicates=len(rows) - len(fresh), job_id=job.pk)


def _check_traces(subject: Subject, messages: Sequence[Incoming]) -> None:
    named = {message.trace_id for message in messages if message.trace_id}
    known = set(Trace.objects.filter(subject=subject, pk__in=named).values_list("pk", flat=True))
    for index, message in enumerate(messages):
        if message.trace_id and message.trace_id not in known:
            raise InvalidInput(f"messages.{index}.trace_id", "No recall for this user has that trace_id.")


def _guarded(message: Incoming, rules: Privacy, asked: str) -> tuple[Incoming, str]:
    """Its parts have one level. Ids and the names of speakers and tools stay as they are."""
    said = [message.text, list(message.attachments), [call["function"]["arguments"] for call in message.tool_calls]]
    (text, attachments, arguments), level = guard_json(said, rules=rules, asked=asked)
    calls = [
        call | {"function": call["function"] | {"arguments": given}}
        for call, given in zip(message.tool_calls, arguments, strict=True)
    ]
    return replace(message, text=text, attachments=attachments, tool_calls=calls), level


def _row(message: Incoming, sensitivity: str, conversation: Conversation, workspace: Workspace) -> Message:
    at = message.at or timezone.localtime(timezone=workspace.zone)
    return Message(
        conversation=conversation,
        external_id=message.id,
        digest=content_digest(message, message.at),
        role=message.role,
        name=message.name,
        text=message.text,
        attachments=list(message.attachments),
        tool_calls=list(message.tool_calls),
        tool_call_id=message.tool_call_id,
        at=at,
        utc_offset=at.utcoffset() or timedelta(0),
        trace_id=message.trace_id,
        sensitivity=sensitivity,
    )


def content_digest(message: Incoming | Message, at: datetime | None) -> int:
    """`at` is the time that its sender gave it, if any."""
    content = [message.role, message.name, message.text, message.attachments, message.tool_calls, message.tool_call_id]
    return text_digest(json.dumps([*content, at and at.timestamp()], sort_keys=True))


def _name_unnamed(rows: list[Message], messages: Sequence[Incoming], conversation: Conversation) -> None:
    """Give each message without an id the one that it got before, if it was posted before, or else a new one.

    A system prompt, or a message with a time of its own, is known by its content. Any other is known by its place: a
    post that begins with what the conversation ends in is a retry, or comes from an agent that resends its history.
    """
    if all(row.external_id for row in rows):
        return
    turns = [row for row in rows if row.role not in PROMPT_ROLES]
    stored = conversation.messages.exclude(role__in=PROMPT_ROLES).only("conversation", "digest", "external_id", "trace")
    for earlier, row in _overlap(list(stored.order_by("-position")[: len(turns)])[::-1], turns):
        row.external_id = row.external_id or earlier.external_id
    seen: Counter[int] = Counter()
    by_content: list[tuple[Message, list[str]]] = []
    for row, message in zip(rows, messages, strict=True):
        seen[row.digest] += 1
        if not row.external_id and (message.at or row.role in PROMPT_ROLES):
            by_content.append((row, [f"{digest % 2**64:016x}-{seen[row.digest]}" for digest in _digests(row)]))
        row.external_id = row.external_id or uuid4().hex[:16]
    known = conversation.messages.filter(external_id__in=[name for _, names in by_content for name in names])
    taken = set(known.values_list("external_id", flat=True))
    for row, names in by_content:
        row.external_id = next((name for name in names if name in taken), names[row.is_sealed])


def _digests(posted: Message) -> tuple[int, int]:
    """As it would be stored in the clear, and sealed: history may be resent at another sensitivity."""
    return posted.digest, keyed(posted.digest, posted.subject_id)


def _overlap(stored: list[Message], posted: list[Message]) -> list[tuple[Message, Message]]:
    """The longest end of `stored` that `posted` begins with. A reply to another recall is another message."""
    digests = [_digests(new) for new in posted[: len(stored)]]
    for size in range(len(stored), 0, -1):
        if all(
            old.digest in own and new.trace_id in (None, old.trace_id)
            for old, new, own in zip(stored[-size:], posted, digests, strict=False)
        ):
            return list(zip(stored[-size:], posted, strict=False))
    return []
