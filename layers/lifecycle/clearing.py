"""Clearing one part of a user's memory, such as an agent's. What was said in another part too stays there.

Items of the store are left to the store.
"""

from typing import Any

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery

from layers.core import audit
from layers.core.jobs.queue import interrupt
from layers.core.memories import revise_memory
from layers.core.models import Layer, Memory, Subject
from layers.core.models.memories import ITEM_KIND
from layers.core.workspaces import lock_owner
from layers.episodic.summaries import summarise_again
from layers.lifecycle.removing import remove_memories
from layers.lifecycle.survivors import entities_of, keep_cards_near, tidy_entities
from layers.semantic import bookkeeping
from layers.semantic.models import Card, Evidence
from layers.semantic.withholding import apply_rulings
from layers.working.models import Conversation, Message


@transaction.atomic
def clear_part(*, subject: Subject, part: Q, actor: str) -> int:
    """Return how many memories went. `part` is a condition on `agent_id` and `metadata`, which messages have too."""
    workspace_id = subject.workspace_id
    interrupt(workspace_id, subject.pk)
    lock_owner(workspace_id, subject.pk)
    messages = Message.objects.filter(part, conversation__subject=subject)
    touched = Conversation.objects.filter(pk__in=set(messages.values_list("conversation", flat=True)))
    conversations = list(touched.select_for_update())

    own = Memory.objects.filter(subject=subject).exclude(kind=ITEM_KIND)
    said_here = Evidence.objects.filter(part, card__memory__subject=subject)
    card_ids = set(said_here.values_list("card", flat=True))
    _pass_cards_on(own.filter(part, layer=Layer.SEMANTIC), said_here, actor)
    doomed = set(own.filter(part).values_list("pk", flat=True))
    doomed |= {one.summary_id for one in conversations if one.summary_id}
    entities = entities_of(doomed)
    keep_cards_near(list(own.filter(layer=Layer.EPISODIC, supports__card__in=doomed)), doomed, actor=actor)
    removed = remove_memories(workspace_id, subject.pk, doomed, actor=actor, action="memory.delete")
    said_here.delete()
    bookkeeping.refresh(list(Card.objects.filter(pk__in=card_ids).select_related("memory")), actor=actor)
    tidy_entities(entities, actor=actor)

    if count := messages.delete()[1].get(Message._meta.label):
        audit.record(workspace_id=workspace_id, actor=actor, action="memory.delete", target=subject, messages=count)
    touched.filter(messages=None).delete()
    Message.objects.filter(conversation__in=touched).update(gist=None)  # a digest may quote its neighbours
    for conversation in touched:
        summarise_again(conversation)
    apply_rulings(subject, actor=actor)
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
