"""Clearing one part of a user's memory, such as an agent's. What was said in another part too stays there.

Items of the store are left to the store.
"""

from django.db import transaction
from django.db.models import Q

from layers.consolidation.closing import summarise_again
from layers.core import audit
from layers.core.jobs.queue import interrupt
from layers.core.models import Layer, Memory, Subject
from layers.core.models.memories import ITEM_KIND
from layers.core.workspaces import lock_owner
from layers.lifecycle.removing import remove_memories
from layers.lifecycle.survivors import entities_of, keep_cards_near, tidy_entities
from layers.semantic.models import Evidence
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
    doomed = set(own.filter(part).values_list("pk", flat=True))
    doomed |= {one.summary_id for one in conversations if one.summary_id}
    entities = entities_of(doomed)
    keep_cards_near(list(own.filter(layer=Layer.EPISODIC, supports__card__in=doomed)), doomed, actor=actor)
    removed = remove_memories(workspace_id, subject.pk, doomed, actor=actor, action="memory.delete")
    Evidence.objects.filter(part, card__memory__subject=subject).delete()
    tidy_entities(entities, actor=actor)

    if count := messages.delete()[1].get(Message._meta.label):
        audit.record(workspace_id=workspace_id, actor=actor, action="memory.delete", target=subject, messages=count)
    touched.filter(messages=None).delete()
    Message.objects.filter(conversation__in=touched).update(gist=None)  # a digest may quote its neighbours
    for conversation in touched:
        summarise_again(conversation)
    return removed
