"""Making good what writing missed."""

from datetime import timezone as fixed_zone

from django.db import transaction

from layers.semantic.models import Card
from layers.semantic.writing import write_card
from layers.working.models import Message, Source


@transaction.atomic
def card_from_message(*, message: Message, text: str, actor: str) -> Card:
    """It is dated when the message was said, so it cannot overrule what the user has said since."""
    card = write_card(
        subject=message.conversation.subject,
        text=text,
        actor=actor,
        origin=Card.Origin.PERSON,
        at=message.at.astimezone(fixed_zone(message.utc_offset)),
        agent_id=message.agent_id,
        metadata=message.metadata,
    )
    Source.objects.get_or_create(memory=card.memory, message=message)
    return card
