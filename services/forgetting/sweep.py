"""The nightly sweep, which puts faded memories to sleep and deletes what users asked to have forgotten."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from layers.core import audit, memories
from layers.core.jobs import Lease, enqueue
from layers.core.models import EndUser, Job, Layer, Memory, Refusal, Trace, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import Forgetting, policy_of
from layers.core.workspaces import last_night, lock_owner
from layers.language.restatements import Phrases
from layers.semantic import bookkeeping
from layers.semantic.footprints import Footprint
from layers.semantic.forget_requests import secrets_of
from layers.semantic.models import Card, ForgetRequest
from layers.semantic.rulings import Ruling, ruling, rulings_of
from layers.working.digests import drop_digests
from layers.working.models import OFF_RECORD, PROMPT_ROLES, Message, Role
from services.evaluation.models import Expectation
from services.forgetting import redacting, retention
from services.forgetting.deleting import delete_statement, lock_for_deleting
from services.forgetting.redacting import WORDLESS, remove_memories
from services.media.files import attachments_only_of, discard
from services.media.models import Attachment

# --- The sweep

TASK = "sweep"
USERS_A_MINUTE = 100
BATCH = 100


def queue_sweeps() -> None:
    """Look at a few users who have not been swept since last night, and queue a job for each who needs one."""
    room = USERS_A_MINUTE
    for workspace in Workspace.objects.order_by("?"):
        rules = policy_of(workspace).forgetting
        unswept = EndUser.objects.filter(workspace=workspace, swept_at__lt=last_night(workspace))
        end_users = list(unswept.select_related("workspace").order_by("swept_at")[:room])
        for end_user in end_users:
            _queue_if_needed(end_user, rules)
        if end_users:
            Refusal.objects.filter(workspace=workspace, last_at__lt=_days_ago(rules.trace_days)).delete()
        if not (room := room - len(end_users)):
            return


def step(lease: Lease) -> None:
    """Do one step of a user's sweep: one request to forget, or else one batch of the first chore that has work."""
    job = lease.job
    with lease.commit():
        end_user = EndUser.objects.select_related("workspace").get(job=job)
        rules = policy_of(end_user.workspace).forgetting
        if request := due_requests(end_user, rules).first():
            lease.count(requests=1)
            lease.pause()  # a deletion takes the lease of each of the user's jobs, this one included
            delete_requested(request=request, actor=job.actor)
            return
        lock_owner(job.workspace_id, job.end_user_id)
        for name, chore in CHORES.items():
            if done := chore(end_user, rules, job):
                lease.count(**{name: done})
                memories.count_cleanup(end_user.workspace, **{name: done})
                return
        lease.finish()


def to_archive(end_user: EndUser, rules: Forgetting) -> QuerySet[Memory]:
    """Return a user's faded memories, in no order, so that a batch need not weigh all of a large user's."""
    return retention.going(end_user.workspace, rules, by=timezone.now()).filter(end_user=end_user).order_by()


def to_purge(end_user: EndUser, rules: Forgetting) -> QuerySet[Memory]:
    return past_grace(rules).filter(end_user=end_user)


def old_messages(end_user: EndUser, rules: Forgetting) -> QuerySet[Message]:
    return messages_past(rules).filter(conversation__end_user=end_user)


def old_traces(end_user: EndUser, rules: Forgetting) -> QuerySet[Trace]:
    return traces_past(rules).filter(end_user=end_user)


def purgeable(rules: Forgetting) -> QuerySet[Memory]:
    """Return the sleeping memories that are faint enough to be deleted, once their grace period is over."""
    faint = Memory.objects.filter(forgotten__retention__lt=rules.purge_line, pinned=False)
    return faint.exclude(retention.is_golden() | retention.is_current_evidence())


def past_grace(rules: Forgetting) -> QuerySet[Memory]:
    return purgeable(rules).filter(forgotten__at__lt=_days_ago(rules.grace_days if rules.enabled else 0))


def messages_past(rules: Forgetting) -> QuerySet[Message]:
    """Return the messages whose words are past the policy's `message_days`.

    One that has not been remembered yet is all that there is of its words, and stays. So does a prompt in use. One that
    is off the record is deleted with its request.
    """
    old = Message.objects.filter(created_at__lt=_days_ago(rules.message_days))
    spared = (Message.Outcome.PENDING, Message.Outcome.FAILED, Message.Outcome.DELETED, Message.Outcome.EXPIRED)
    old = old.exclude(role__in=PROMPT_ROLES, conversation__active_at__gte=_days_ago(rules.message_days))
    return old.exclude(outcome__in=[*spared, *OFF_RECORD]).exclude(
        Exists(Expectation.objects.filter(message=OuterRef("pk")))
    )


def traces_past(rules: Forgetting) -> QuerySet[Trace]:
    return Trace.objects.filter(created_at__lt=_days_ago(rules.trace_days))


@transaction.atomic
def _queue_if_needed(end_user: EndUser, rules: Forgetting) -> None:
    still_there = EndUser.objects.filter(pk=end_user.pk).update(swept_at=timezone.now())
    finders = (due_requests, old_traces, to_archive, to_purge, old_messages)
    if still_there and any(find(end_user, rules).exists() for find in finders):
        enqueue(workspace_id=end_user.workspace_id, end_user=end_user, task=TASK)


def _archive(end_user: EndUser, rules: Forgetting, job: Job) -> int:
    due, now = list(to_archive(end_user, rules)[:BATCH]), timezone.now()
    for memory in due:
        seen = retention.outlook_of(memory, rules)
        idle = seen.idle_days(now)
        memories.forget(
            memory, retention=seen.retention.after(idle), line=rules.line, idle_days=int(idle), actor=job.actor
        )
    bookkeeping.retire_portraits(list(Card.objects.filter(memory__in=due).select_related("memory")), actor=job.actor)
    return len(due)


def _purge(end_user: EndUser, rules: Forgetting, job: Job) -> int:
    if ids := list(to_purge(end_user, rules).values_list("pk", flat=True)[:BATCH]):
        said = Message.objects.filter(produced__memory__in=ids, outcome=Message.Outcome.REMEMBERED)
        sources = list(said.values_list("pk", flat=True))
        discard(attachments_only_of(ids))
        remove_memories(end_user.workspace_id, end_user.pk, ids, actor=job.actor, action="memory.purge")
        Message.objects.filter(pk__in=sources, produced=None).update(outcome=Message.Outcome.PURGED)
    return len(ids)


def _expire_messages(end_user: EndUser, rules: Forgetting, job: Job) -> int:
    """Empty a batch of old messages.

    The row stays, so that memories keep their sources and a second post of it is still a duplicate.
    """
    ids = list(old_messages(end_user, rules).values_list("pk", flat=True)[: 5 * BATCH])
    Attachment.objects.filter(message__in=ids).delete()
    return Message.objects.filter(pk__in=ids).update(**WORDLESS, outcome=Message.Outcome.EXPIRED)


def _delete_traces(end_user: EndUser, rules: Forgetting, job: Job) -> int:
    ids = list(old_traces(end_user, rules).values_list("pk", flat=True)[: 5 * BATCH])
    Trace.objects.filter(pk__in=ids).only("pk").delete()
    return len(ids)


CHORES: dict[str, Callable[[EndUser, Forgetting, Job], int]] = {
    "archived": _archive,
    "purged": _purge,
    "messages": _expire_messages,
    "traces": _delete_traces,
}


def _days_ago(days: int) -> datetime:
    """Return the time so many days ago. 0 means to keep for ever, so it gives a time before anything."""
    return timezone.now() - timedelta(days=days) if days else datetime.fromtimestamp(0, timezone.get_default_timezone())


# --- Deleting for good what a user asked to have forgotten, or said off the record


def due_requests(end_user: EndUser, rules: Forgetting) -> QuerySet[ForgetRequest]:
    """Return a user's requests to forget that can no longer be undone, and have yet to be carried out."""
    made_before = timezone.now() - timedelta(days=rules.undo_days)
    return ForgetRequest.objects.filter(end_user=end_user, deleted_at=None, created_at__lte=made_before).order_by("pk")


def delete_requested(*, request: ForgetRequest, actor: str) -> None:
    """Carry out a request to forget: delete its words, the replies to it, and its memories that nobody has restored."""
    end_user = request.end_user
    with ruling(end_user.pk, actor=actor):
        lock_for_deleting(end_user.workspace_id, end_user.pk)
        request.refresh_from_db()
        emptied = _delete_exchange(request)
        for pk in request.memory_ids:
            # Read afresh, since each deletion may take others of them with it.
            rulings = rulings_of(end_user.workspace_id, end_user.pk)
            if one := next((one for one in rulings if one.memory.pk == pk and one.is_by_request), None):
                delete_statement(memory=one.memory, statement=_not_said_since(one), actor=actor)
        request.deleted_at = timezone.now()
        request.save(update_fields=["deleted_at"])
        audit.record(
            workspace_id=end_user.workspace_id, actor=actor, action="memory.delete", target=end_user, messages=emptied
        )


def _not_said_since(ruled_out: Ruling) -> Footprint:
    """Return a ruling's footprint without what the user has said since they asked, which is remembered as usual."""
    found, end_user, asked_at = ruled_out.footprint, ruled_out.memory.end_user_id, ruled_out.at
    roles = [Role.USER, Role.ASSISTANT] if ruled_out.is_said_again else [Role.USER]
    messages = Message.objects.filter(conversation__end_user=end_user, role__in=roles, at__gt=asked_at)
    served = Memory.objects.filter(end_user=end_user, layer=Layer.SEMANTIC, served=None)
    said_since = Q(card__last_said_at__gt=asked_at) | Q(pk__in=found.memories, state__in=CURRENT_STATES)
    cards = set(served.filter(said_since).values_list("pk", flat=True)) - {ruled_out.memory.pk}
    return replace(
        found,
        memories=found.memories - cards,
        namesakes=found.namesakes | cards,
        namesakes_sources=found.namesakes_sources | set(messages.values_list("pk", flat=True)),
    )


def _delete_exchange(request: ForgetRequest) -> int:
    """Delete the words of a request and of the replies to it, and return how many messages lost theirs.

    The request was the query of a recall too, so it is also cut from that trace.
    """
    if not (message := request.message):
        return 0
    quoted = Footprint(set(), elsewhere=Phrases([message.text]), wordings=secrets_of(request))
    redacting.cut_echoes(request.end_user, quoted, doomed=[])
    conversation = message.conversation
    later = conversation.messages.filter(outcome__in=OFF_RECORD, position__gte=message.position)
    next_request = later.filter(role=Role.USER).exclude(pk=message.pk).aggregate(first=Min("position"))["first"]
    exchange = later if next_request is None else later.filter(position__lt=next_request)
    Attachment.objects.filter(message__in=exchange).delete()
    drop_digests(exchange.values_list("conversation", "position"))
    return exchange.update(**WORDLESS, outcome=Message.Outcome.DELETED)
