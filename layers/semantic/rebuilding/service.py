"""Rebuilding one user's cards in one transaction. A preview is the same work, rolled back."""

from collections.abc import Callable, Collection, Sequence
from uuid import UUID

from django.db import transaction

from layers.core import audit
from layers.core.embeddings import Embeddings
from layers.core.memories import revise_memory
from layers.core.models import Memory, ReviewItem, State, Subject
from layers.core.workspaces import lock_owner
from layers.semantic import bookkeeping, cards
from layers.semantic.facts import fact_of, rules_for
from layers.semantic.learning import learn
from layers.semantic.models import Card
from layers.semantic.rebuilding.decisions import WITHDRAWN, Decisions, is_withdrawn, standing
from layers.semantic.rebuilding.matching import Matcher
from layers.semantic.rebuilding.outcome import Change, Verb, changes_between
from layers.semantic.rebuilding.reading import Reading, read_again, still_true
from layers.semantic.reconciling import Held, reconcile
from layers.semantic.sharing import within_reach
from layers.semantic.statement import Statement

STATED_ENDINGS = (Card.Ending.CHANGE, Card.Ending.CORRECTION, Card.Ending.PARTIAL, Card.Ending.SETTLED)


def reextract(
    *,
    subject: Subject,
    apply: bool,
    actor: str,
    advance: Callable[[int], object] = lambda episodes: None,
    only: Memory | None = None,
) -> list[Change]:
    """From all of the user's episodes, or from `only` one."""
    embeddings = Embeddings(subject.workspace_id, subject.pk)
    readings = read_again(subject, embeddings, advance, only)
    with transaction.atomic():
        lock_owner(subject.workspace_id, subject.pk)
        changes = _Rebuild(subject, embeddings, actor).run(still_true(subject, readings))
        transaction.set_rollback(not apply)
    return changes


class _Rebuild:
    def __init__(self, subject: Subject, embeddings: Embeddings, actor: str) -> None:
        self.subject, self.embeddings, self.actor = subject, embeddings, actor
        self.rules = rules_for(subject.workspace, embeddings)
        self.own = cards.cards_of(subject.workspace_id, subject.pk).order_by("pk")
        self.reason = f"read again by {cards.EXTRACTOR}"

    def run(self, readings: dict[UUID, Reading]) -> list[Change]:
        before = self.own.in_bulk()
        decisions = Decisions(self.subject, self.rules)
        found = Matcher(self.subject, decisions, self.rules).differences(readings)
        self._keep(found.same)
        revived = self._withdraw(list(found.misread))
        held_back = [statement for statement in found.unlearned if decisions.reject(statement)]
        allowed = [statement for statement in found.unlearned if not decisions.reject(statement)]
        held_back += self._learn(allowed, guarded=decisions.beyond({card.pk for card in found.misread}))
        for pk in revived:
            self._find_place(self.own.get(pk=pk))
        self._name_successors(found.misread, before)
        if changes := changes_between(before, self.own.in_bulk()):
            audit.record(
                workspace_id=self.subject.workspace_id,
                actor=self.actor,
                action="cards.reextract",
                target=self.subject,
                extractor=cards.EXTRACTOR,
                changes=len(changes),
            )
        return changes + [Change(Verb.HELD_BACK, statement.claim.text) for statement in held_back]

    def _keep(self, same: Sequence[tuple[Card, Statement]]) -> None:
        older = [card.pk for card, _ in same if cards.is_by_older_rules(card)]
        Memory.objects.filter(pk__in=older).update(extractor=cards.EXTRACTOR)
        for card, statement in same:
            is_stale = not card.is_sealed and set(card.domains) != set(statement.domains)
            if card.memory.text == statement.claim.text and is_stale:
                card.domains = statement.domains
                card.save(update_fields=["domains"])
                passages = cards.passages_of(card, self.embeddings)
                revise_memory(memory=card.memory, actor=self.actor, reason=self.reason, passages=passages)

    def _withdraw(self, misread: list[Card]) -> list[UUID]:
        """Archive them, and return the cards that they had wrongly replaced, which are current again."""
        for card in misread:
            cards.end_card(
                card=card,
                ending=WITHDRAWN,
                at=card.memory.at,
                actor=self.actor,
                state=State.ARCHIVED,
                reason=self.reason,
            )
        replaced = list(self.own.filter(replaced_by__in=misread, memory__state=State.SUPERSEDED))
        for card in replaced:
            cards.revive_card(card=card, until=cards.own_end(card), actor=self.actor, reason=self.reason)
        bookkeeping.refresh([*misread, *replaced], actor=self.actor)
        return [card.pk for card in replaced]

    def _learn(self, statements: Sequence[Statement], guarded: Collection[UUID]) -> list[Statement]:
        """Return those that were left out, because they would have replaced or disputed a guarded card."""
        before = standing(guarded)
        with transaction.atomic():
            learn(subject=self.subject, statements=statements, embeddings=self.embeddings, actor=self.actor)
            if standing(guarded) == before:
                return []
            transaction.set_rollback(True)
        if len(statements) == 1:
            return list(statements)
        half = len(statements) // 2
        return self._learn(statements[:half], guarded) + self._learn(statements[half:], guarded)

    def _find_place(self, card: Card) -> None:
        """A revived card has not met the cards that were made while it was away."""
        if card.ending:
            return
        later = self.own.filter(entity=card.entity_id, last_said_at__gt=card.last_said_at)
        held = [
            Held(one, fact_of(one), one.last_said_at, ended_at=one.memory.valid_until if one.ending else None)
            for one in within_reach(card, later.exclude(memory__state=State.ARCHIVED))
        ]
        plan = reconcile(fact_of(card), card.last_said_at, held, self.rules)
        if plan.overtaken_by:
            successor, ending = min(plan.overtaken_by, key=lambda pair: pair[0].last_said_at)
            cards.end_card(card=card, ending=ending, at=successor.last_said_at, successor=successor, actor=self.actor)
            bookkeeping.file_item(bookkeeping.REPLACEMENT, card, successor, state=ReviewItem.State.NOTICE)
        else:
            asked = {
                pk for pair in bookkeeping.unsettled_conflicts([card.pk]).values_list("memory", "other") for pk in pair
            }
            for rival in plan.disputes:
                if not rival.curated and rival.pk not in asked:
                    bookkeeping.file_item(bookkeeping.CONFLICT, card, rival)
        bookkeeping.refresh([card], actor=self.actor)

    def _name_successors(self, misread: dict[Card, UUID], before: dict[UUID, Card]) -> None:
        """A misread card leads to the new card from the same episode that is most like it."""
        for card, episode in misread.items():
            words = fact_of(card).words
            fresh = [one for one in self.own.filter(evidence__episode=episode) if one.pk not in before]
            alike = [one for one in fresh if words & fact_of(one).words]
            if successor := max(alike, key=lambda one: len(words & fact_of(one).words), default=None):
                Card.objects.filter(pk=card.pk).update(replaced_by=successor)
                self._end_likewise(successor, before[card.pk])

    def _end_likewise(self, card: Card, misread: Card) -> None:
        """ "I switched to tea" clashes with nothing, so only the old chain shows what it ended."""
        later, at = self.own.filter(pk=misread.replaced_by_id).first(), misread.memory.valid_until
        if not later or not at or card.ending or is_withdrawn(later) or misread.ending not in STATED_ENDINGS:
            return
        if card.last_said_at <= at:
            cards.end_card(card=card, ending=misread.ending, at=at, successor=later, actor=self.actor)
            bookkeeping.refresh([card], actor=self.actor)
