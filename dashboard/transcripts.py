"""Messages among their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import Q

from layers.working.models import Message

REACH = 2


@dataclass(frozen=True)
class Excerpt:
    focus: Message
    messages: list[Message]


def excerpts(focused: Sequence[Message]) -> list[Excerpt]:
    if not focused:
        return []
    windows = (
        Q(conversation=focus.conversation_id, position__range=(focus.position - REACH, focus.position + REACH))
        for focus in focused
    )
    nearby = list(Message.objects.filter(reduce(or_, windows)).order_by("position"))
    return [Excerpt(focus, [message for message in nearby if _is_near(message, focus)]) for focus in focused]


def lost_words(message: Message) -> bool:
    return message.outcome in (Message.Outcome.DELETED, Message.Outcome.EXPIRED)


def _is_near(message: Message, focus: Message) -> bool:
    return message.conversation_id == focus.conversation_id and abs(message.position - focus.position) <= REACH
