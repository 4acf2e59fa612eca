"""mem0's calls that take a memory's id: get, update, delete, history, batches and feedback."""

from collections.abc import Iterator
from time import monotonic
from typing import Any

from django.db import transaction
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from layers.core import memories
from layers.core.errors import InvalidInput
from layers.core.models import Feedback, Memory, Revision
from layers.core.models.memories import CURRENT_STATES
from layers.semantic.editing import LONGEST_TEXT
from layers.semantic.knowledge import patch
from layers.semantic.rulings import ruling
from memoryhub.api.fields import Identifier, ListedChoice, Metadata, Strict, Text
from memoryhub.api.mem0.base import Mem0Route, documented
from memoryhub.api.mem0.filters import split_metadata, with_ids
from memoryhub.api.mem0.visible import shown, wake
from services.forgetting.deleting import delete_memory
from services.recall.feedback import judge_memory

MOST_IN_A_BATCH = 1000
# Each deletion reads all of its user's texts.
MOST_DELETIONS = 100
# A batch holds its users' locks, and mem0's client gives up after five minutes.
BATCH_SECONDS = 60
VERDICTS = {
    "POSITIVE": Feedback.Verdict.HELPFUL,
    "NEGATIVE": Feedback.Verdict.IRRELEVANT,
    "VERY_NEGATIVE": Feedback.Verdict.WRONG,
}

Listed = tuple[Memory, dict[str, Any]]


class Mem0UpdateSerializer(Strict):
    text = Text(max_length=LONGEST_TEXT, required=False)
    metadata = Metadata(required=False, help_text="Replaces all of the memory's metadata.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs.keys() & {"text", "metadata"}:
            raise serializers.ValidationError("Give `text` or `metadata`.")
        return attrs


class Mem0ListedSerializer(Strict):
    memory_id = Identifier()


class Mem0ListedUpdateSerializer(Mem0ListedSerializer, Mem0UpdateSerializer):
    pass


class Mem0BatchUpdateSerializer(Strict):
    memories = Mem0ListedUpdateSerializer(many=True, max_length=MOST_IN_A_BATCH)  # type: ignore[call-arg]


class Mem0BatchDeleteSerializer(Strict):
    memories = Mem0ListedSerializer(many=True, max_length=MOST_IN_A_BATCH)  # type: ignore[call-arg]

    def validate_memories(self, listed: list[Any]) -> list[Any]:
        if len(listed) > MOST_DELETIONS:
            advice = "Send several batches, or use delete_all."
            raise serializers.ValidationError(f"A batch may delete {MOST_DELETIONS} memories at most. {advice}")
        return listed


class Mem0FeedbackSerializer(Mem0ListedSerializer):
    feedback = ListedChoice(list(VERDICTS), required=False, help_text="Null withdraws this key's feedback.")
    feedback_reason = Text(required=False, allow_blank=True, help_text="It is not kept.")


class DeleteQuery(Strict):
    delete_linked = serializers.BooleanField(required=False, help_text="Delete the cards that it replaced too.")


class Mem0MemoryRoute(Mem0Route):
    delete_shape = DeleteQuery

    @documented("get")
    def get(self, request: Request, id: str) -> Response:
        memory = self.memory(id)
        wake([memory.pk])
        return Response(_shown(memory))

    @documented("update", Mem0UpdateSerializer)
    def put(self, request: Request, id: str) -> Response:
        memory = self.memory(id, to_change=True)
        _update(memory, self.body(Mem0UpdateSerializer), self.actor)
        return Response(_shown(memory))

    @documented("delete", parameters=[DeleteQuery])
    @transaction.atomic
    def delete(self, request: Request, id: str) -> Response:
        memories = [self.memory(id, to_change=True)]
        if self.parameters.get("delete_linked"):
            for memory in memories:
                memories += Memory.objects.filter(card__replaced_by=memory.pk).exclude(pk__in=[m.pk for m in memories])
        for memory in memories:
            delete_memory(memory=memory, actor=self.actor)
        return Response({"message": "Memory deleted successfully!"})


class Mem0HistoryRoute(Mem0Route):
    @documented("history")
    def get(self, request: Request, id: str) -> Response:
        """Oldest first."""
        memory = self.memory(id)
        today = _shown(memory)
        about = {"memory_id": memory.pk} | {name: today[name] for name in ("user_id", "metadata", "categories")}
        return Response([about | change for change in _changes(memory)])


class BatchRoute(Mem0Route):
    """All of a batch is done, or none of it."""

    @documented("batch_update", Mem0BatchUpdateSerializer)
    @ruling()
    def put(self, request: Request) -> Response:
        listed = self._listed(Mem0BatchUpdateSerializer)
        for memory, changes in _in_time(listed):
            _update(memory, changes, self.actor)
        return Response({"message": f"Successfully updated {len(listed)} memories"})

    @documented("batch_delete")
    @ruling()
    def delete(self, request: Request) -> Response:
        listed = self._listed(Mem0BatchDeleteSerializer)
        for memory, _ in _in_time(listed):
            delete_memory(memory=memory, actor=self.actor)
        return Response({"message": f"Successfully deleted {len(listed)} memories"})

    def _listed(self, shape: type[Strict]) -> list[Listed]:
        """Find a batch's memories, sorted by owner so that two batches take their locks in the same order."""
        found = []
        for place, entry in enumerate(self.body(shape)["memories"]):
            try:
                found.append((self.memory(entry["memory_id"], to_change=True), entry))
            except NotFound as error:
                raise NotFound(f"memories.{place}: {error.detail} Nothing was changed.") from error
        return sorted(found, key=lambda pair: pair[0].end_user_id or 0)


class Mem0FeedbackRoute(Mem0Route):
    @documented("feedback", Mem0FeedbackSerializer)
    def post(self, request: Request) -> Response:
        given = self.body(Mem0FeedbackSerializer)
        memory, feedback = self.memory(given["memory_id"]), given.get("feedback", "")
        judge_memory(memory=memory, verdict=VERDICTS.get(feedback), actor=self.actor)
        note = " MemoryHub does not keep feedback_reason." if given.get("feedback_reason") else ""
        return Response({"id": memory.pk, "feedback": feedback or None, "message": f"Feedback recorded.{note}"})


def _in_time(listed: list[Listed]) -> Iterator[Listed]:
    """Yield a batch's entries, and refuse the batch once it has run out of time."""
    deadline = monotonic() + BATCH_SECONDS
    for done, entry in enumerate(listed):
        if done and monotonic() >= deadline:
            late = f"A batch may take {BATCH_SECONDS} seconds, which was enough for {done} of these {len(listed)}."
            raise InvalidInput("memories", f"{late} Nothing was changed. Send smaller batches.")
        yield entry


def _shown(memory: Memory) -> dict[str, Any]:
    if not (found := shown(memory.workspace, [memory.pk])):
        raise NotFound("This memory has just been deleted.")
    return found[0]


def _update(memory: Memory, changes: dict[str, Any], actor: str) -> None:
    _, ids = split_metadata(memory.metadata)
    metadata = with_ids(changes["metadata"], ids) if "metadata" in changes else None
    wake([memory.pk])
    patch(memory=memory, text=changes.get("text"), metadata=metadata, actor=actor)


def _changes(memory: Memory) -> Iterator[dict[str, Any]]:
    """Yield a history event for each version that changed a memory's words, or whether it holds."""
    old = None
    for revision in memory.revisions.order_by("version"):
        if (new := _held_in(revision)) != old:
            event = "ADD" if old is None else "DELETE" if new is None else "UPDATE"
            times = {"created_at": memory.at, "updated_at": revision.created_at}
            yield {
                "id": f"{memory.pk}:{revision.version}",
                "event": event,
                "old_memory": old,
                "new_memory": new,
            } | times
        old = new


def _held_in(revision: Revision) -> str | None:
    """Return a version's text, or None if the memory did not hold then."""
    holds = revision.state in CURRENT_STATES or revision.reason == memories.REASON
    return revision.served_text if holds and not revision.outdated else None
