"""Erasing a user, or clearing one part of their memory."""

from typing import Any

from django.db import OperationalError, transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from psycopg.errors import DeadlockDetected

from layers.core import audit, workspaces
from layers.core.jobs import interrupt
from layers.core.memories import revise_memory
from layers.core.models import EndUser, Feedback, Job, Layer, Memory, Passage, ReviewItem, Revision, Trace, Workspace
from layers.core.models.memories import ITEM_KIND
from layers.core.workspaces import find_end_user, keyed_hash, lock_owner
from layers.episodic.summaries import summarise_again
from layers.procedural.models import Run
from layers.semantic import bookkeeping
from layers.semantic.models import Card, Entity, Evidence
from layers.semantic.rulings import apply_rulings
from layers.working.models import Conversation, Message
from services.evaluation.models import GoldenQuestion
from services.forgetting.deleting import entities_of, keep_cards_near, tidy_entities
from services.forgetting.redacting import remove_memories, remove_runs
from services.media.models import Attachment
from services.store.models import Item
from services.store.owners import erase_unassigned, unassigned_of

# --- Erasing a user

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
    "users": EndUser,
}


def count_held(end_user: EndUser) -> dict[str, int]:
    """Count the chief kinds of thing that erasing a user would take."""
    unassigned = unassigned_of(end_user.workspace, end_user.external_id)
    return {
        "memories": Memory.objects.filter(end_user=end_user).count() + len(unassigned.memory_ids),
        "store_items": Item.objects.filter(end_user=end_user).count() + len(unassigned.memory_ids),
        "messages": Message.objects.filter(conversation__end_user=end_user).count(),
        "files": Attachment.objects.filter(end_user=end_user).count(),
        "conversations": Conversation.objects.filter(end_user=end_user).count(),
        "traces": Trace.objects.filter(end_user=end_user).count() + len(unassigned.trace_ids),
        "runs": Run.objects.filter(end_user=end_user).count(),
        "golden_questions": GoldenQuestion.objects.filter(end_user=end_user).count(),
    }


def erase_user(*, workspace: Workspace, user_id: str, actor: str) -> dict[str, int]:
    """Erase a user in one transaction. Return how many of each kind of thing went; all are 0 for an unknown user.

    All that is theirs hangs from their `EndUser` row, but for the store's items that no template gave them.
    """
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
    if end_user := find_end_user(workspace=workspace, user_id=user_id):
        interrupt(workspace.pk, end_user.pk)
        if (runs := Run.objects.filter(end_user=end_user)).exists():
            lock_owner(workspace.pk, None)
        list(EndUser.objects.filter(pk=end_user.pk).select_for_update())
        counts["runs"] = remove_runs(workspace, runs, actor=actor)
    deleted = erase_unassigned(workspace, user_id)
    if end_user:
        deleted.update(EndUser.objects.filter(pk=end_user.pk).delete()[1])
    counts |= {name: deleted[model._meta.label] for name, model in REPORTED.items()}
    workspaces.refusals_of(workspace, user_id).delete()
    user = keyed_hash(workspace, user_id)
    audit.record(
        workspace_id=workspace.pk,
        actor=actor,
        action="user.erase",
        target=workspace,
        user=user,
        end_user_id=end_user.pk if end_user else None,
        **counts,
    )
    return counts


# --- Clearing one part


@transaction.atomic
def clear_part(*, end_user: EndUser, part: Q, actor: str) -> int:
    """Delete one part of a user's memory, such as an agent's, and return how many memories went.

    `part` is a condition on `agent_id` and `metadata`, which messages have too. What was said in another part as well
    stays there. Items of the store are left to the store.
    """
    workspace_id = end_user.workspace_id
    interrupt(workspace_id, end_user.pk)
    lock_owner(workspace_id, end_user.pk)
    messages = Message.objects.filter(part, conversation__end_user=end_user)
    touched = Conversation.objects.filter(pk__in=set(messages.values_list("conversation", flat=True)))
    conversations = list(touched.select_for_update())

    own = Memory.objects.filter(end_user=end_user).exclude(kind=ITEM_KIND)
    said_here = Evidence.objects.filter(part, card__memory__end_user=end_user)
    card_ids = set(said_here.values_list("card", flat=True))
    _pass_cards_on(own.filter(part, layer=Layer.SEMANTIC), said_here, actor)
    doomed = set(own.filter(part).values_list("pk", flat=True))
    doomed |= {one.summary_id for one in conversations if one.summary_id}
    entities = entities_of(doomed)
    keep_cards_near(list(own.filter(layer=Layer.EPISODIC, supports__card__in=doomed)), doomed, actor=actor)
    removed = remove_memories(workspace_id, end_user.pk, doomed, actor=actor, action="memory.delete")
    said_here.delete()
    bookkeeping.refresh(list(Card.objects.filter(pk__in=card_ids).select_related("memory")), actor=actor)
    tidy_entities(entities, actor=actor)

    if count := messages.delete()[1].get(Message._meta.label):
        audit.record(workspace_id=workspace_id, actor=actor, action="memory.delete", target=end_user, messages=count)
    touched.filter(messages=None).delete()
    Message.objects.filter(conversation__in=touched).update(gist=None)  # a digest may quote its neighbours
    for conversation in touched:
        summarise_again(conversation)
    apply_rulings(end_user, actor=actor)
    return removed


def _pass_cards_on(cards: QuerySet[Memory], cleared: QuerySet[Evidence], actor: str) -> None:
    """Give each card that another part said too the agent and metadata of that part, so that it stays.

    One that was said there in other words goes, since it has the cleared part's, and leaves that part its episode.
    """
    elsewhere = Evidence.objects.filter(card__memory__in=cards).exclude(pk__in=cleared.values("pk"))
    first_words = Evidence.objects.filter(card=OuterRef("card")).order_by("pk").values("digest")[:1]
    heirs = elsewhere.filter(Q(digest=Subquery(first_words)) | Q(episode=None))
    for heir in heirs.select_related("card__memory").order_by("card", "pk").distinct("card"):
        labels: dict[str, Any] = {"agent_id": heir.agent_id, "metadata": heir.metadata}
        revise_memory(memory=heir.card.memory, actor=actor, reason="the part that first said it was cleared", **labels)
