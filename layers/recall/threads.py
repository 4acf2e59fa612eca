"""A conversation's points, with what its cards add to them and take away."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Case, OuterRef, Subquery, When

from layers.core.models import Layer, Revision
from layers.core.models.memories import BY_LLM
from layers.language.cues import plain
from layers.semantic.models import Card
from layers.semantic.models import Kind as CardKind
from layers.working import points
from layers.working.digests import Kind, Point
from layers.working.models import Conversation, Source
from layers.working.turns import Noted, Turn

KINDS: dict[str, Kind] = {
    CardKind.CONSTRAINT: Kind.CONSTRAINT,
    CardKind.INSTRUCTION: Kind.CONSTRAINT,
    CardKind.DECISION: Kind.DECISION,
}
STILL_TRUE = ("", Card.Ending.PAST, Card.Ending.MERGED, Card.Ending.EXPIRED)


def standing_points(conversation: Conversation, turns: Sequence[Turn]) -> list[Noted]:
    """A card that has been replaced or archived takes its sentence with it, also from another conversation."""
    drawn = Source.objects.filter(message__conversation=conversation, memory__layer=Layer.SEMANTIC)
    drawn = drawn.filter(memory__forgotten=None, memory__served__isnull=True)
    current, ended = defaultdict(list), defaultdict(list)
    # A card that an LLM has reworded is known in its turn by its first words.
    first = Revision.objects.filter(memory=OuterRef("memory"), version=1).values("text")
    words = Case(When(memory__extractor__startswith=BY_LLM, then=Subquery(first)), default="memory__text")
    for message, text, kind, confidence, ending in drawn.order_by("memory").values_list(
        "message", words, "memory__kind", "memory__confidence", "memory__card__ending"
    ):
        if not ending:
            current[message].append(Point(KINDS.get(kind, Kind.FACT), " ".join(text.split()), max(confidence, 0.6)))
        elif ending not in STILL_TRUE:
            ended[message].append(_words(text))
    noted = []
    for turn in turns:
        own = [one for one in turn.digest.points if not _is_all(one, ended[turn.pk])]
        said = " ".join(_words(one.text) for one in own)
        noted += [
            Noted(turn, one) for one in (*own, *(one for one in current[turn.pk] if _words(one.text) not in said))
        ]
    return points.standing(noted)


def _is_all(point: Point, cards: Sequence[str]) -> bool:
    words = _words(point.text)
    return sum(len(card) for card in cards if card in words) >= 0.7 * len(words)


def _words(text: str) -> str:
    return plain(text).rstrip(".!。 ")
