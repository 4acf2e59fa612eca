"""Erasing a user, in one transaction.

All that is theirs hangs from their `Subject` row, but for the store's items that no template gave them.
"""

from django.db import OperationalError, transaction
from psycopg.errors import DeadlockDetected

from layers.core import audit, refusals
from layers.core.jobs.queue import interrupt
from layers.core.models import Feedback, Job, Memory, Passage, ReviewItem, Revision, Subject, Trace, Workspace
from layers.core.workspaces import find_subject, keyed_hash, lock_owner
from layers.evaluation.models import GoldenQuestion
from layers.lifecycle.runs import remove_runs
from layers.media.models import Attachment
from layers.procedural.models import Run
from layers.semantic.models import Entity
from layers.store.models import Item
from layers.store.unassigned import erase_unassigned, unassigned_of
from layers.working.models import Conversation, Message

TRIES = 3
REPORTED = {
    "memories": Memory,
    "store_items": Item,
    "revisions": Revision,
    "passages": Passage,
    "messages": Message,
    "files": Attachment,
    "conversations": Conversation,
    "entities": Entity,
    "traces": Trace,
    "feedback": Feedback,
    "review_items": ReviewItem,
    "golden_questions": GoldenQuestion,
    "jobs": Job,
    "users": Subject,
}


def held_of(subject: Subject) -> dict[str, int]:
    """How many of the chief kinds of thing an erasure would take."""
    unassigned = unassigned_of(subject.workspace, subject.external_id)
    return {
        "memories": Memory.objects.filter(subject=subject).count() + len(unassigned.memory_ids),
        "store_items": Item.objects.filter(subject=subject).count() + len(unassigned.memory_ids),
        "messages": Message.objects.filter(conversation__subject=subject).count(),
        "files": Attachment.objects.filter(subject=subject).count(),
        "conversations": Conversation.objects.filter(subject=subject).count(),
        "traces": Trace.objects.filter(subject=subject).count() + len(unassigned.trace_ids),
        "runs": Run.objects.filter(subject=subject).count(),
        "golden_questions": GoldenQuestion.objects.filter(subject=subject).count(),
    }


def erase_user(*, workspace: Workspace, user_id: str, actor: str) -> dict[str, int]:
    """Return how many of each kind of thing went; all are 0 if nothing of the user was held."""
    for _ in range(TRIES - 1):
        try:
            return _erase(workspace, user_id, actor)
        except OperationalError as error:
            # A job that was posted while the locks were being taken has them in the other order.
            if not isinstance(error.__cause__, DeadlockDetected):
                raise
    return _erase(workspace, user_id, actor)


@transaction.atomic
def _erase(workspace: Workspace, user_id: str, actor: str) -> dict[str, int]:
    counts = dict.fromkeys([*REPORTED, "runs"], 0)
    if subject := find_subject(workspace=workspace, user_id=user_id):
        interrupt(workspace.pk, subject.pk)
        if (runs := Run.objects.filter(subject=subject)).exists():
            lock_owner(workspace.pk, None)
        list(Subject.objects.filter(pk=subject.pk).select_for_update())
        counts["runs"] = remove_runs(workspace, runs, actor=actor)
    deleted = erase_unassigned(workspace, user_id)
    if subject:
        deleted.update(Subject.objects.filter(pk=subject.pk).delete()[1])
    counts |= {name: deleted[model._meta.label] for name, model in REPORTED.items()}
    refusals.of_user(workspace, user_id).delete()
    user = keyed_hash(workspace, user_id)
    audit.record(
        workspace_id=workspace.pk,
        actor=actor,
        action="user.erase",
        target=workspace,
        user=user,
        subject_id=subject.pk if subject else None,
        **counts,
    )
    return counts
