"""Deleting for good what a user asked to have forgotten, or said off the record, once it can no longer be undone."""

from dataclasses import replace
from datetime import timedelta

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from layers.core import audit
from layers.core.models import Layer, Memory, Subject
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import Forgetting
from layers.language.cutting import Phrases
from layers.lifecycle import echoes
from layers.lifecycle.deleting import delete_statement, lock_for_deleting
from layers.lifecycle.removing import WORDLESS
from layers.media.models import Attachment
from layers.semantic.footprints import Footprint
from layers.semantic.models import ForgetRequest
from layers.semantic.requests.forgetting import secrets_of
from layers.semantic.rulings import Ruling, rulings_of
from layers.semantic.withholding import ruling
from layers.working.models import OFF_RECORD, Message, Role
from layers.working.turns import drop_digests


def due_requests(subject: Subject, rules: Forgetting) -> QuerySet[ForgetRequest]:
    made_before = timezone.now() - timedelta(days=rules.undo_days)
    return ForgetRequest.objects.filter(subject=subject, deleted_at=None, created_at__lte=made_before).order_by("pk")


def delete_requested(*, request: ForgetRequest, actor: str) -> None:
    """Delete its own words, those of the replies to it, and its memories that nobody has restored."""
    subject = request.subject
    with ruling(subject.pk, actor=actor):
        lock_for_deleting(subject.workspace_id, subject.pk)
        request.refresh_from_db()
        emptied = _delete_exchange(request)
        for pk in request.memory_ids:
            # Read afresh, since each deletion may take others of them with it.
            rulings = rulings_of(subject.workspace_id, subject.pk)
            if one := next((one for one in rulings if one.memory.pk == pk and one.is_by_request), None):
                delete_statement(memory=one.memory, statement=_not_said_since(one), actor=actor)
        request.deleted_at = timezone.now()
        request.save(update_fields=["deleted_at"])
        audit.record(
            workspace_id=subject.workspace_id, actor=actor, action="memory.delete", target=subject, messages=emptied
        )


def _not_said_since(ruled_out: Ruling) -> Footprint:
    """Its footprint, sparing what the user has said since they asked, which is remembered like anything else."""
    found, subject, asked_at = ruled_out.footprint, ruled_out.memory.subject_id, ruled_out.at
    roles = [Role.USER, Role.ASSISTANT] if ruled_out.is_said_again else [Role.USER]
    messages = Message.objects.filter(conversation__subject=subject, role__in=roles, at__gt=asked_at)
    served = Memory.objects.filter(subject=subject, layer=Layer.SEMANTIC, served=None)
    said_since = Q(card__last_said_at__gt=asked_at) | Q(pk__in=found.memories, state__in=CURRENT_STATES)
    cards = set(served.filter(said_since).values_list("pk", flat=True)) - {ruled_out.memory.pk}
    return replace(
        found,
        memories=found.memories - cards,
        namesakes=found.namesakes | cards,
        namesakes_sources=found.namesakes_sources | set(messages.values_list("pk", flat=True)),
    )


def _delete_exchange(request: ForgetRequest) -> int:
    """Return how many messages lost their words. The request was the query of a recall too, whose trace has it."""
    if not (message := request.message):
        return 0
    quoted = Footprint(set(), elsewhere=Phrases([message.text]), wordings=secrets_of(request))
    echoes.cut_echoes(request.subject, quoted, doomed=[])
    conversation = message.conversation
    later = conversation.messages.filter(outcome__in=OFF_RECORD, position__gte=message.position)
    next_request = later.filter(role=Role.USER).exclude(pk=message.pk).aggregate(first=Min("position"))["first"]
    exchange = later if next_request is None else later.filter(position__lt=next_request)
    Attachment.objects.filter(message__in=exchange).delete()
    drop_digests(exchange.values_list("conversation", "position"))
    return exchange.update(**WORDLESS, outcome=Message.Outcome.DELETED)
