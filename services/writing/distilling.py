"""The nightly job that promotes what recurs in a user's episodes, and then merges their duplicate cards.

Its cursor needs no row of its own. What is new was stored after the user's last finished distillation, and the job's
count of episodes says how far into that it has got: no other job of theirs adds any meanwhile.
"""

import time
from datetime import UTC, datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from layers.core.embeddings import Embeddings
from layers.core.jobs import Lease, enqueue
from layers.core.models import EndUser, Job, Layer, Memory, PolicyVersion, Workspace
from layers.core.workspaces import last_night, lock_owner
from layers.semantic import merging
from layers.semantic.extraction import own_words, user_messages_of
from layers.semantic.habits import Habits

TASK = "distil"
BATCH_EPISODES = 200
BATCH_MERGES = 25
STEP_SECONDS = 1.0
NEVER = datetime.min.replace(tzinfo=UTC)


def queue_nightly() -> None:
    """Queue what each workspace's latest night left to do, so that a hub which was off at that hour catches up."""
    for workspace in Workspace.objects.all():
        night = last_night(workspace)
        tried = Job.objects.filter(end_user=OuterRef("pk"), task=TASK, created_at__gte=night)
        for end_user in with_news(workspace, until=night).exclude(Exists(tried)).iterator():
            queue_distillation(end_user)


def with_news(workspace: Workspace, *, until: datetime) -> QuerySet[EndUser]:
    """Return the users with an episode that was stored by then, and that no distillation has read."""
    last = _finished().filter(workspace=workspace, end_user=OuterRef("pk")).values("finished_at")[:1]
    news = Memory.objects.filter(
        end_user=OuterRef("pk"), layer=Layer.EPISODIC, created_at__gt=OuterRef("since"), created_at__lte=until
    )
    end_users = EndUser.objects.filter(workspace=workspace).annotate(since=Coalesce(Subquery(last), Value(NEVER)))
    return end_users.filter(Exists(news)).order_by("pk")


def queue_distillation(end_user: EndUser) -> Job:
    """Queue the user's distillation, or return the one that is already waiting."""
    waiting = Job.objects.filter(
        workspace=end_user.workspace_id, end_user=end_user, task=TASK, state__in=Job.OPEN_STATES
    )
    return waiting.first() or enqueue(workspace_id=end_user.workspace_id, end_user=end_user, task=TASK)


def reset(job: Job) -> None:
    """Start a failed job from the beginning.

    Another distillation may have finished since this one failed, and its count would then skip new episodes.
    """
    Job.objects.filter(pk=job.pk).update(counts={})


def step(lease: Lease) -> None:
    """Look for habits in the next unread episodes. When none is left, merge duplicates and finish."""
    job = lease.job
    end_user = EndUser.objects.select_related("workspace").get(workspace=job.workspace_id, job=job)
    finished = _finished().filter(workspace=job.workspace_id, end_user=end_user)
    since = finished.values_list("finished_at", flat=True).first() or NEVER
    # Archived episodes and the assistant's are counted too, so that archiving one does not move the cursor.
    news = Memory.objects.filter(end_user=end_user, layer=Layer.EPISODIC, created_at__gt=since)
    unread = news.order_by("created_at", "pk").values_list("pk", flat=True)[job.counts.get("episodes", 0) :]
    if ids := list(unread[:BATCH_EPISODES]):
        _promote(lease, end_user, ids)
    else:
        _merge(lease, end_user, since)


def _promote(lease: Lease, end_user: EndUser, ids: list[UUID]) -> None:
    deadline = time.monotonic() + STEP_SECONDS
    habits = Habits(
        end_user, Embeddings(end_user.workspace_id, end_user.pk, keep_alive=lease.keep_alive), lease.job.actor
    )
    user_messages = {said.episode.pk: said for said in user_messages_of(own_words(end_user).filter(pk__in=ids))}
    read = 0
    while read < len(ids) and (not read or time.monotonic() < deadline):
        for report in habits.reports_in(user_messages[ids[read]]) if ids[read] in user_messages else []:
            if habit := habits.find(report):
                with lease.commit():
                    lock_owner(end_user.workspace_id, end_user.pk)
                    lease.count(promoted=int(habits.keep(habit, report)))
        read += 1
    with lease.commit():
        lease.count(episodes=read)


def _merge(lease: Lease, end_user: EndUser, since: datetime) -> None:
    # A new policy may let agents share their cards, or lower the odds that a merge needs.
    has_new_policy = PolicyVersion.objects.filter(workspace=end_user.workspace_id, created_at__gt=since).exists()
    embeddings = Embeddings(end_user.workspace_id, end_user.pk, keep_alive=lease.keep_alive)
    pairs = merging.duplicates(end_user, embeddings, since=NEVER if has_new_policy else since)
    for start in range(0, max(len(pairs), 1), BATCH_MERGES):
        with lease.commit():
            lock_owner(end_user.workspace_id, end_user.pk)
            batch = pairs[start : start + BATCH_MERGES]
            lease.count(merged=sum(merging.merge_unless_changed(end_user, one, actor=lease.job.actor) for one in batch))
    lease.finish()


def _finished() -> QuerySet[Job]:
    return Job.objects.filter(task=TASK, state=Job.State.DONE).order_by("-finished_at")
