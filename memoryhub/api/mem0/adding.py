"""mem0's `add`, which posts messages and waits a little for their memories, and `event`, which tells how far it got."""

import threading
from dataclasses import replace
from time import monotonic, sleep
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from uuid6 import uuid7

from layers.core.errors import InvalidInput
from layers.core.models import Job, Memory
from layers.core.sensitive_data import in_the_clear
from layers.core.workspaces import ensure_end_user
from layers.semantic.direct_cards import keep_verbatim
from layers.working.models import PROMPT_ROLES
from layers.working.posting import Incoming
from memoryhub.api.fields import Metadata
from memoryhub.api.mem0.base import Mem0Route, NamedOwner, documented, our_id
from memoryhub.api.mem0.filters import Time, ids_in, with_ids
from memoryhub.api.mem0.visible import listable_memories, shown
from memoryhub.api.messages import MOST_MESSAGES, ChatMessageSerializer, unread_of
from services.formats.session import IN_METADATA, STAND_IN, owner_of
from services.media.models import Attachment
from services.writing.messages import receive

# Well within the ten seconds that DeerFlow gives a request.
WAIT_SECONDS = 5.0
POLL_SECONDS = 0.03
DOCUMENTS = ("pdf_url", "mdx_url")
# So that most of a web process's threads stay free for recalls.
_waiters = threading.BoundedSemaphore(3)


class Mem0MessageSerializer(ChatMessageSerializer):
    """In mem0's shape, an image or a document is the whole `content`, and not in a list."""

    def to_internal_value(self, data: Any) -> Incoming:
        if isinstance(data, dict) and isinstance(data.get("content"), dict):
            data = data | {"content": [data["content"]]}
        message = super().to_internal_value(data)
        if kind := next((part["type"] for part in message.attachments if part["type"] in DOCUMENTS), None):
            raise serializers.ValidationError({"content": [f"`{kind}` is not supported. Send the document's text."]})
        return message


class Mem0AddSerializer(NamedOwner):
    messages = Mem0MessageSerializer(many=True, allow_empty=False, max_length=MOST_MESSAGES)  # type: ignore[call-arg]
    metadata = Metadata(default=dict)
    infer = serializers.BooleanField(default=True, help_text="If false, each message is one memory, word for word.")
    timestamp = Time(default=None, allow_null=True)
    async_mode = serializers.BooleanField(default=False, help_text="Answer without waiting for the memories.")
    version = serializers.CharField(required=False, help_text="Changes nothing.")
    output_format = serializers.RegexField(r"^v1\.1$", required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        attrs = super().validate(attrs)
        if attrs.get("user_id", "").startswith(STAND_IN):
            raise InvalidInput("user_id", f"Ids that begin with {STAND_IN} are the hub's own.")
        for name in IN_METADATA.keys() & attrs.keys():
            # Two masked ids would be one, and so would be found and deleted together.
            if in_the_clear(kept := {IN_METADATA[name]: attrs[name]}, self.context["workspace"]) != kept:
                raise InvalidInput(name, "The privacy guard would mask this id. Use another, such as a UUID.")
        return attrs


class Add(Mem0Route):
    writes = "messages"

    @documented("add", Mem0AddSerializer)
    def post(self, request: Request) -> Response:
        """It waits a few seconds for its job, so that a search that follows finds what was added."""
        given = self.body(Mem0AddSerializer)
        ids = ids_in(given)
        messages = [replace(message, at=message.at or given["timestamp"]) for message in given["messages"]]
        fields: dict[str, Any] = {"agent_id": ids.get("agent_id", ""), "metadata": with_ids(given["metadata"], ids)}
        if not given["infer"]:
            pieces = [piece for message in messages for piece in message.as_stored]
            kept = shown(self.workspace, self._keep(owner_of(ids), pieces, fields))
            return Response({"event_id": None, "status": "SUCCEEDED", "results": _as_added(kept)})
        posted = receive(
            workspace=self.workspace,
            user_id=owner_of(ids),
            conversation_id=ids.get("run_id") or f"{STAND_IN}{uuid7()}",
            messages=messages,
            actor=self.actor,
            **fields,
        )
        job = Job.objects.filter(pk__in=[posted.receipt.job_id]).first()
        if job and not given["async_mode"]:
            _wait_for(_work_of(job))
        return Response(_event(job) | ({} if posted.receipt.accepted else {"results": []}) | unread_of(posted))

    @transaction.atomic
    def _keep(self, user_id: str, messages: list[Incoming], fields: dict[str, Any]) -> list[UUID]:
        """Store each message as one card, word for word, and return their ids."""
        if any(message.attachments or message.tool_calls for message in messages):
            raise InvalidInput("infer", "With infer=False, only text is supported.")
        end_user = ensure_end_user(workspace=self.workspace, user_id=user_id)
        return [
            keep_verbatim(
                end_user=end_user, text=one.text, speaker=one.name or one.role, at=one.at, actor=self.actor, **fields
            ).pk
            for one in messages
            if one.role not in PROMPT_ROLES and one.text.strip()
        ]


class EventRoute(Mem0Route):
    @documented("event")
    def get(self, request: Request, id: str) -> Response:
        """How far an `add` has got."""
        return Response(_event(self.find(Job.objects.all(), our_id(id, "event"), called="event")))


def _work_of(job: Job) -> QuerySet[Job]:
    """Return a post's job, and the one that reads its files."""
    reading = Attachment.objects.filter(message__job=job).values_list("job", flat=True)
    return Job.objects.filter(pk__in={job.pk, *reading})


def _wait_for(jobs: QuerySet[Job]) -> None:
    """Wait a few seconds for jobs to end, unless enough other requests are waiting already."""
    if not _waiters.acquire(blocking=False):
        return
    try:
        deadline = monotonic() + WAIT_SECONDS
        while jobs.filter(state__in=Job.OPEN_STATES).exists() and monotonic() < deadline:
            sleep(POLL_SECONDS)
    finally:
        _waiters.release()


def _event(job: Job | None) -> dict[str, Any]:
    """Describe a post's job as mem0's event, with the memories that it made.

    Without a job, its work was done long ago.
    """
    if job is None:
        return {"event_id": None, "status": "SUCCEEDED", "results": []}
    work = list(_work_of(job))  # first, so that a finished event has all its results
    drawn = list(Memory.objects.filter(sources__message__job=job).values_list("pk", flat=True))
    made = listable_memories(job.workspace, Q(pk__in=drawn)).order_by("pk").values_list("pk", flat=True)
    results = _as_added(shown(job.workspace, made))
    event = {"event_id": job.pk, "status": _status({one.state for one in work}), "results": results}
    error = " ".join(one.error for one in work if one.error)
    return event | ({"error": error} if error else {})


def _status(states: set[str]) -> str:
    if not states.isdisjoint(Job.OPEN_STATES):
        return "PENDING"
    return "FAILED" if Job.State.FAILED in states else "SUCCEEDED"


def _as_added(memories: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [memory | {"event": "ADD", "data": {"memory": memory["memory"]}} for memory in memories]
