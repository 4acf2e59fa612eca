"""What a person or an agent thought of a memory that a turn loaded."""

from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.models import Feedback, Memory, ReviewItem, Trace
from layers.core.models.memories import CURRENT_STATES
from layers.core.workspaces import lock_owner

REPORT = "report"
NEEDS_REVIEW = (Feedback.Verdict.WRONG, Feedback.Verdict.OUTDATED)


@transaction.atomic
def give_feedback(*, trace: Trace, memory_id: UUID, verdict: str, actor: str) -> Feedback:
    """Record a verdict on a memory that a turn loaded.

    A later verdict on the same load takes the place of the earlier. The memory itself changes only in review.
    """
    memory = Memory.objects.filter(workspace=trace.workspace_id, pk=memory_id).first()
    if memory is None or memory_id not in trace.loaded:
        raise InvalidInput("memory_id", gettext("This turn did not load a memory with that id."))
    return _judge(memory, trace, verdict, actor)


@transaction.atomic
def judge_memory(*, memory: Memory, verdict: str | None, actor: str) -> None:
    """Record a verdict for a caller who knows of no turns, or withdraw theirs with None.

    It goes on the latest turn that loaded the memory, if any did.
    """
    if verdict:
        loading = Trace.objects.filter(
            end_user=memory.end_user_id, origin=Trace.Origin.API, loaded__contains=[memory.pk]
        )
        _judge(memory, loading.order_by("-created_at").first(), verdict, actor)
        return
    lock_owner(memory.workspace_id, memory.end_user_id)
    if memory.feedback.filter(actor=actor).delete()[0]:
        audit.record(workspace_id=memory.workspace_id, actor=actor, action="feedback.give", target=memory, verdict="")
        _file_or_withdraw(Feedback(memory=memory, actor=actor))


def _judge(memory: Memory, trace: Trace | None, verdict: str, actor: str) -> Feedback:
    """Store and audit a verdict under the owner's lock, and bring the review inbox up to date."""
    lock_owner(memory.workspace_id, memory.end_user_id)
    earlier = Feedback.objects.filter(trace=trace, memory=memory).first()
    if earlier and earlier.verdict == verdict:
        return earlier
    feedback = earlier or Feedback(workspace_id=memory.workspace_id, trace=trace, memory=memory)
    feedback.verdict, feedback.actor, feedback.given_at = verdict, actor, timezone.now()
    feedback.save()
    audit.record(
        workspace_id=memory.workspace_id,
        actor=actor,
        action="feedback.give",
        target=feedback,
        end_user_id=(trace or memory).end_user_id,
        verdict=verdict,
    )
    _file_or_withdraw(feedback)
    return feedback


def _file_or_withdraw(feedback: Feedback) -> None:
    """Keep one open report on a current memory, for as long as a verdict that no reviewer has answered stands."""
    memory = Memory.objects.get(pk=feedback.memory_id)
    waiting = memory.reviews.filter(kind=REPORT, state=ReviewItem.State.OPEN)
    if item := waiting.first():
        if not memory.feedback.filter(verdict__in=NEEDS_REVIEW, given_at__gte=item.created_at).exists():
            waiting.update(state=ReviewItem.State.MOOT, decided_by=feedback.actor, decided_at=feedback.given_at)
    elif feedback.verdict in NEEDS_REVIEW and memory.state in CURRENT_STATES:
        owner = {"workspace_id": memory.workspace_id, "end_user_id": memory.end_user_id}
        ReviewItem.objects.create(**owner, kind=REPORT, memory=memory, created_at=feedback.given_at)
