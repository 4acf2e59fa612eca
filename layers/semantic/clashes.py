"""Filing the conflicts of a card that has been reworded or has come back, and of the workspace's new knowledge."""

from django.db.models import QuerySet
from django.utils import timezone
from pgvector import HalfVector
from pgvector.django import CosineDistance

from layers.core import dormancy
from layers.core.embeddings import Embeddings
from layers.core.models import Layer, Passage, ReviewItem
from layers.core.models.memories import CURRENT_STATES
from layers.core.models.owners import owned_by
from layers.language.statements.figures import figures
from layers.language.terms import canonical
from layers.semantic import bookkeeping, cards
from layers.semantic.candidates import nearest
from layers.semantic.comparison import Link, verdicts
from layers.semantic.facts import fact_of, rules_for
from layers.semantic.models import Card, Kind
from layers.semantic.sharing import within_reach

# One problem may have had several solutions, and one topic has several experts.
NEVER_CLASH = (Kind.CASE, Kind.EXPERTISE)
# A workspace may have thousands of texts, so the database picks these for `nearest` to choose from.
MOST_KNOWLEDGE = 30


def review_clashes(card: Card, embeddings: Embeddings, actor: str) -> None:
    is_knowledge = card.memory.subject_id is None
    is_comparable = card.memory.kind not in NEVER_CLASH if is_knowledge else card.about_id is not None
    if card.ending or card.memory.served == "" or not is_comparable:
        bookkeeping.refresh([card], actor=actor)
        return
    rules = rules_for(card.memory.workspace, embeddings)
    current = cards.cards_of(card.memory.workspace_id, card.memory.subject_id).filter(ending="").exclude(pk=card.pk)
    current = current.exclude(memory__served="")
    current = current.exclude(memory__kind=Kind.PORTRAIT)
    others = within_reach(card, _rival_knowledge(card, current, embeddings) if is_knowledge else current)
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


def _rival_knowledge(card: Card, current: QuerySet[Card], embeddings: Embeddings) -> list[Card]:
    """The nearest texts and rules that apply where this one does."""
    (vector,) = embeddings.of([card.memory.text])
    # One table at a time: before its statistics are fresh, as during an import, Postgres plans the join badly.
    passages = Passage.objects.filter(
        owned_by(card.memory.workspace_id, None),
        layer=Layer.SEMANTIC,
        state__in=CURRENT_STATES,
        space=embeddings.space_id,
    ).exclude(memory=card.pk)
    near = passages.order_by(CosineDistance("vector", HalfVector(vector))).values_list("memory", flat=True)
    others = current.exclude(memory__kind__in=NEVER_CLASH).filter(pk__in=list(near[:MOST_KNOWLEDGE])).order_by("pk")
    return [other for other in others if _apply_together(card, other)]


def _apply_together(one: Card, other: Card) -> bool:
    """A rule with a further condition is an exception to the other, and no rival.

    Texts that differ in several figures, as "size 2 costs 5" and "size 3 costs 7" do, are rows of one table.
    """
    if len(figures(one.memory.text).keys() - figures(other.memory.text).keys()) > 1:
        return False
    first, second = _condition(one), _condition(other)
    return first.keys() == second.keys() and all(first[name] & second[name] for name in first)


def _condition(card: Card) -> dict[str, set[str]]:
    return {canonical(name): set(map(canonical, values)) for name, values in card.details.get("condition", {}).items()}
