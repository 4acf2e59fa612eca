"""Closing conversations, when told or when idle: the scratchpad goes, and the summary becomes an episode."""

from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from layers.core import audit
from layers.core.embeddings import Embeddings
from layers.core.jobs import Lease, enqueue
from layers.core.models import EndUser, Job, Workspace
from layers.core.policy import policy_of
from layers.core.workspaces import lock_owner
from layers.episodic.summaries import SUMMARISE_TASK, draft_summary, store_summary
from layers.semantic.rulings import apply_to_new
from layers.working.digests import STAGE_MESSAGES, digested_messages
from layers.working.models import OFF_RECORD, Conversation
from layers.working.summaries import summarise
from services.llm import llm_tasks
from services.recall.context import standing_points

MOST_AT_ONCE = 200
# A conversation that ran out after fewer messages is as short as its summary would be.
FEWEST_IDLE_MESSAGES = 4


@transaction.atomic
def close_conversation(*, conversation: Conversation, actor: str) -> Job:
    """Close a conversation, and return the job that summarises it. That runs after those of its messages."""
    _close(Conversation.objects.filter(pk=conversation.pk), least_messages=1)
    conversation.refresh_from_db()
    end_user = conversation.end_user
    audit.record(workspace_id=end_user.workspace_id, actor=actor, action="conversation.close", target=conversation)
    return enqueue(workspace_id=end_user.workspace_id, end_user=end_user, task=SUMMARISE_TASK)


def close_as_idle(conversation: Conversation, *, lane: str) -> None:
    """Close a conversation that ended long ago, and queue its summary if it is long enough."""
    _close(Conversation.objects.filter(pk=conversation.pk), least_messages=FEWEST_IDLE_MESSAGES)
    if conversation.length >= FEWEST_IDLE_MESSAGES:
        enqueue(
            workspace_id=conversation.end_user.workspace_id,
            end_user=conversation.end_user,
            task=SUMMARISE_TASK,
            lane=lane,
        )


def close_idle() -> None:
    """Close the conversations that have been idle too long, and queue their summaries.

    Idle time runs from when the hub was last posted to, whatever the messages' own times.
    """
    still_open = Conversation.objects.filter(closed_at=None)
    for workspace in Workspace.objects.filter(Exists(still_open.filter(end_user__workspace=OuterRef("pk")))):
        since = timezone.now() - timedelta(minutes=policy_of(workspace).window.idle_minutes)
        idle = still_open.filter(end_user__workspace=workspace, active_at__lt=since)
        with transaction.atomic():
            locked = idle.select_for_update(skip_locked=True, no_key=True, of=["self"])
            ids = list(locked.values_list("pk", flat=True)[:MOST_AT_ONCE])
            _close(Conversation.objects.filter(pk__in=ids), least_messages=FEWEST_IDLE_MESSAGES)
            for end_user in EndUser.objects.filter(conversation__in=ids, conversation__summary_due=True).distinct():
                enqueue(workspace_id=workspace.pk, end_user=end_user, task=SUMMARISE_TASK)


def step(lease: Lease) -> None:
    """Summarise one of the user's closed conversations as an episode, or finish."""
    job = lease.job
    due = Conversation.objects.filter(end_user=job.end_user_id, summary_due=True).select_related("end_user__workspace")
    if (conversation := due.first()) is None:
        lease.finish()
        return
    off_record = set(conversation.messages.filter(outcome__in=OFF_RECORD).values_list("pk", flat=True))
    messages, draft = [one for one in digested_messages(conversation) if one.pk not in off_record], None
    if messages:
        scale = 1 if len(messages) <= 3 * STAGE_MESSAGES else 2
        summary = summarise(messages, standing_points(conversation, messages), scale=scale)
        draft = draft_summary(
            conversation, replace(summary, written=""), Embeddings(job.workspace_id, job.end_user_id, lease.keep_alive)
        )
    with lease.commit():
        lock_owner(job.workspace_id, job.end_user_id)
        # A job in another lane may have summarised it meanwhile.
        if draft and due.filter(pk=conversation.pk, summary=conversation.summary_id).exists():
            store_summary(conversation, draft, actor=job.actor)
            apply_to_new(job.end_user_id, Q(summary_of=conversation), actor=job.actor)
            llm_tasks.after_closing(conversation.end_user, draft.episode.memory)
        due.filter(pk=conversation.pk, length=conversation.length).update(summary_due=False)
        lease.count(conversations=1, episodes=int(draft is not None))


def _close(conversations: QuerySet[Conversation], *, least_messages: int) -> None:
    conversations.filter(length__gte=least_messages).update(summary_due=True)
    conversations.filter(closed_at=None).update(closed_at=timezone.now(), scratchpad={})
