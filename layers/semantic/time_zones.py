"""Working out the time zone of a card that was stored without one, from the dates that it has."""

from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from layers.semantic.models import Card
from layers.working.models import Message

STEP, DAY = timedelta(minutes=15), timedelta(days=1)
A_MIDNIGHT = datetime(2000, 1, 1, tzinfo=UTC)
# Every offset that a clock has somewhere: -12:00 to +14:00.
OFFSETS = [STEP * steps for steps in range(-48, 57)]


def offset_of(card: Card) -> timedelta:
    """Return the UTC offset for a card of an export that lacks it: that of its last message, or else the likeliest."""
    memory = card.memory
    if message := Message.objects.filter(produced__memory=memory, at=card.last_said_at).first():
        return message.utc_offset
    own_end = memory.valid_until if card.ending in ("", Card.Ending.EXPIRED) else None
    return likely_offset(card.last_said_at, memory.said_on, own_end, memory.workspace.zone)


def likely_offset(said_at: datetime, said_on: date, end: datetime | None, zone: tzinfo) -> timedelta:
    """Return an offset at which the card's end, if it has one, is a midnight, and `said_at` fell on `said_on`.

    Of several, the nearest to the workspace's `zone`. A midnight at +13 is also one at -11, a day apart.
    """
    usual = (end or said_at).astimezone(zone).utcoffset() or timedelta()
    at_midnight = [one for one in OFFSETS if end and not (end - A_MIDNIGHT + one) % DAY]
    return min(
        at_midnight or OFFSETS, key=lambda one: (said_at.astimezone(timezone(one)).date() != said_on, abs(one - usual))
    )
