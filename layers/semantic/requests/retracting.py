"""Taking back what was just said: "only joking", "scratch that"."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from layers.core.dormancy import put_away
from layers.core.embeddings import Embeddings
from layers.core.models import Layer, Memory, ReviewItem, State, Subject
from layers.language.restatements import words_of
from layers.semantic import bookkeeping, cards
from layers.semantic.clashes import review_clashes
from layers.semantic.models import Card, Evidence
from layers.semantic.requests.asks import Ask, message_before
from layers.working.models import Message

# Nobody takes back with "only joking" what they said longer ago.
FRESH = timedelta(days=2)
REASON, REVIVED = "the user took it back", "what had replaced it was taken back"
Ending = Card.Ending


def take_back(*, subject: Subject, ask: Ask, embeddings: Embeddings, actor: str) -> int:
    """End the cards that the speaker's last statement made, revive what they replaced, and return how many ended.

    Call it under the user's lock, after the turn's own claims are learned: a card that those have replaced is left be.
    """
    taken = _cards_meant(subject, ask)
    if not taken:
        return 0
    replaced = Card.objects.filter(replaced_by__in=taken, memory__state=State.SUPERSEDED).select_related("memory")
    revived = list(replaced.exclude(pk__in=[card.pk for card in taken]).exclude(ending=Ending.REVIEWED))
    for card in taken:  # it ends where it began, since it never held
        cards.end_card(card=card, ending=Ending.CORRECTION, at=card.memory.at, actor=actor, reason=REASON)
    for card in revived:
        cards.revive_card(card=card, until=cards.own_end(card), actor=actor, reason=REVIVED)
    # A rebuild reads statements, and would take these for current and replaced again.
    Card.objects.filter(pk__in=[card.pk for card in (*taken, *revived)]).update(curated=True)
    notices = ReviewItem.objects.filter(kind=bookkeeping.REPLACEMENT, state=ReviewItem.State.NOTICE)
    notices.filter(other__card__in=taken).update(
        state=ReviewItem.State.MOOT, decided_by=actor, decided_at=timezone.now()
    )
    bookkeeping.refresh([*taken, *revived], actor=actor)
    for card in cards.cards_of(subject.workspace_id, subject.pk).filter(pk__in=[one.pk for one in revived]):
        review_clashes(card, embeddings, actor)
    return len(taken)


def _cards_meant(subject: Subject, ask: Ask) -> list[Card]:
    if ask.means_its_own_message:
        before = words_of(ask.said_before)
        return [card for card in _made_by(subject, ask.message) if words_of(card.value) <= before]
    last = message_before(subject, ask)
    if last is None or ask.message.at - last.at > FRESH:
        return []
    return _made_by(subject, last)


def _made_by(subject: Subject, message: Message) -> list[Card]:
    """Not a card that it only confirmed, nor one that has been said again since."""
    episodes = Memory.objects.filter(sources__message=message, layer=Layer.EPISODIC)
    evidence = Evidence.objects.filter(card=OuterRef("pk"))
    made = cards.cards_of(subject.workspace_id, subject.pk).filter(
        Exists(evidence.filter(episode__in=episodes)), ~Exists(evidence.exclude(episode__in=episodes))
    )
    return list(made.filter(ending__in=["", Ending.PAST, Ending.EXPIRED]).exclude(put_away("memory")).order_by("pk"))
