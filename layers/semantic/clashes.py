"""Filing the conflicts of a card that has been reworded or has come back."""

from django.utils import timezone

from layers.core import dormancy
from layers.core.embeddings import Embeddings
from layers.core.models import ReviewItem
from layers.semantic import bookkeeping, cards
from layers.semantic.candidates import nearest
from layers.semantic.comparison import Link, verdicts
from layers.semantic.facts import fact_of, rules_for
from layers.semantic.models import Card, Kind
from layers.semantic.sharing import within_reach


def review_clashes(card: Card, embeddings: Embeddings, actor: str) -> None:
    if card.ending or card.memory.served == "" or card.about_id is None:
        bookkeeping.refresh([card], actor=actor)
        return
    rules = rules_for(card.memory.workspace, embeddings)
    current = cards.cards_of(card.memory.workspace_id, card.memory.subject_id).filter(ending="").exclude(pk=card.pk)
    current = current.exclude(memory__served="")
    others = within_reach(card, current.exclude(memory__kind=Kind.PORTRAIT))
    near = [others[place] for place in nearest(fact_of(card), list(map(fact_of, others)), rules)]
    pairs = [sorted([card, other], key=lambda one: one.last_said_at) for other in near]
    found = verdicts([(fact_of(old), fact_of(new)) for old, new in pairs], rules)
    clashing = {
        frozenset({old.pk, new.pk}): (old, new, verdict.odds)
        for (old, new), verdict in zip(pairs, found, strict=True)
        if verdict.link not in (None, Link.SAME)
    }
    touched = [card, *(one for old, new, _ in clashing.values() for one in (old, new))]
    for item in bookkeeping.unsettled_conflicts([card.pk]):
        if not clashing.pop(frozenset({item.memory_id, item.other_id}), None):
            item.state, item.decided_by, item.decided_at = ReviewItem.State.MOOT, actor, timezone.now()
            item.save(update_fields=["state", "decided_by", "decided_at"])
            touched += Card.objects.filter(pk__in=[item.memory_id, item.other_id])
    for old, new, odds in clashing.values():
        dormancy.wake_asked_for([old.pk, new.pk], actor=actor)
        bookkeeping.file_item(bookkeeping.CONFLICT, old, new, odds=odds)
    bookkeeping.refresh(touched, actor=actor)
