"""What people and apps have said about a user's cards, which no rebuild may undo."""

from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import F, Q

from layers.core.models import Memory, ReviewItem, Revision, State, Subject
from layers.semantic import bookkeeping, cards
from layers.semantic.candidates import nearest
from layers.semantic.comparison import Fact, Link, Rules, verdicts
from layers.semantic.models import Card
from layers.semantic.statement import Statement

# The ending of a card that a rebuild took back. Its episodes were misread, so it must not mark them as outdated.
WITHDRAWN = Card.Ending.MERGED


def is_withdrawn(card: Card) -> bool:
    return card.memory.state == State.ARCHIVED and card.ending == WITHDRAWN and not card.curated


class Decisions:
    def __init__(self, subject: Subject, rules: Rules) -> None:
        self._rules = rules
        own = cards.cards_of(subject.workspace_id, subject.pk)
        items = ReviewItem.objects.filter(workspace=subject.workspace_id, subject=subject)
        self._items = list(items.values_list("state", "memory", "other"))
        ruled_on = (ReviewItem.State.DECIDED, ReviewItem.State.ASKING)
        decided = own.filter(
            Q(curated=True)
            | Q(memory__pinned=True)
            | Q(evidence__origin__in=[Card.Origin.APP, Card.Origin.PERSON])
            | (Q(memory__state=State.ARCHIVED) & ~Q(ending=WITHDRAWN))
            | Q(pk__in=[pk for state, *pair in self._items if state in ruled_on for pk in pair])
        )
        self.cards: set[UUID] = set(decided.values_list("pk", flat=True))
        self._rejected = [_fact(text, speaker) for text, speaker in self._rejected_texts()]

    def reject(self, statement: Statement) -> bool:
        """Whether it would bring back words that a person archived or corrected."""
        new = _fact(statement.claim.text, statement.speaker or "user")
        near = [self._rejected[place] for place in nearest(new, self._rejected, self._rules)]
        if any(new.words <= old.words for old in near):  # one clause of it
            return True
        return any(one.link is Link.SAME for one in verdicts([(old, new) for old in near], self._rules))

    def beyond(self, misread: Collection[UUID]) -> set[UUID]:
        """The decided cards that none of these had replaced or disputed. A better reading may do so again."""
        near = {pk for _, *pair in self._items if any(one in misread for one in pair) for pk in pair}
        return self.cards - near

    def _rejected_texts(self) -> Iterable[tuple[str, str]]:
        revisions = Revision.objects.filter(memory__in=self.cards)
        gone = revisions.filter(Q(memory__state=State.ARCHIVED) | ~Q(text=F("memory__text")))
        return gone.values_list("text", "memory__speaker").distinct()


def standing(ids: Collection[UUID]) -> tuple[set[tuple[UUID, str]], set[UUID]]:
    """All that learning could do to these cards, short of confirming them."""
    return (
        set(Memory.objects.filter(pk__in=ids).values_list("pk", "state")),
        set(bookkeeping.unsettled_conflicts(list(ids)).values_list("pk", flat=True)),
    )


def _fact(text: str, speaker: str) -> Fact:
    return Fact(text, speaker, speaker, kind="", attribute="", value=text, stance=1, context="", marker="")
