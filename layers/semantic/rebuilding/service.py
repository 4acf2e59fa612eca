"""Rebuilding one user's cards in one transaction. A preview is the same work, rolled back."""

from collections.abc import Callable, Collection, Sequence
from uuid import UUID

from django.db import transaction

from layers.core import audit
from layers.core.embeddings import Embeddings
from layers.core.models import Memory, State, Subject
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import store_readings
from layers.semantic import bookkeeping, cards
from layers.semantic.echoes import REPLACED
from layers.semantic.facts import fact_of, rules_for
from layers.semantic.learning import learn
from layers.semantic.models import Card
from layers.semantic.rebuilding.decisions import WITHDRAWN, Decisions, is_withdrawn, standing
from layers.semantic.rebuilding.judging import Judging
from layers.semantic.rebuilding.matching import Differences, Matcher
from layers.semantic.rebuilding.outcome import Change, Verb, changes_between
from layers.semantic.rebuilding.reading import Reading, read_again, still_true
from layers.semantic.rebuilding.refiling import refile
from layers.semantic.statement import Statement


def reextract(
    *,
    subject: Subject,
    apply: bool,
    actor: str,
    advance: Callable[[int], object] = lambda episodes: None,
    only: Memory | None = None,
) -> list[Change]:
    """From all of the user's episodes, or from `only` one that has been corrected."""
    embeddings = Embeddings(subject.workspace_id, subject.pk)
    readings = read_again(subject, embeddings, advance, only)
    with transaction.atomic():
        lock_owner(subject.workspace_id, subject.pk)
        readings = still_true(subject, readings)
        store_readings(subject, {pk: reading.by_sentence for pk, reading in readings.items()})
        changes = _Rebuild(subject, embeddings, actor).run(readings, is_whole=only is None)
        transaction.set_rollback(not apply)
    return changes


class _Rebuild:
    def __init__(self, subject: Subject, embeddings: Embeddings, actor: str) -> None:
        self.subject, self.embeddings, self.actor = subject, embeddings, actor
        self.rules = rules_for(subject.workspace, embeddings)
        self.own = cards.cards_of(subject.workspace_id, subject.pk).order_by("pk")
        self.reason = f"read again by {cards.EXTRACTOR}"

    def run(self, readings: dict[UUID, Reading], *, is_whole: bool) -> list[Change]:
        before = self.own.in_bulk()
        older = {pk for pk, card in before.items() if cards.is_by_older_rules(card)}
        decisions = Decisions(self.subject, self.rules)
        judging = Judging(self.subject, self.rules, decisions.cards, actor=self.actor, reason=self.reason)
        found = Matcher(self.subject, decisions, self.rules).differences(readings, corrected=not is_whole)
        self._keep(found, older)
        revived = self._withdraw(list(found.misread))
        if is_whole:
            judging.review_conflicts(older)
            revived += judging.give_back(found.said_again, older)
        held_back = [statement for statement in found.unlearned if decisions.reject(statement)]
        allowed = [statement for statement in found.unlearned if not decisions.reject(statement)]
        held_back += self._learn(allowed, guarded=decisions.beyond({card.pk for card in found.misread}))
        self._name_successors(found.misread, before, judging)
        judging.meet_earlier(older & {card.pk for card, _ in found.same})
        for pk in revived:
            judging.meet_later(self.own.get(pk=pk))
        if is_whole:  # an earlier release noted no echoes
            bookkeeping.refresh_episodes(list(self.own.filter(ending__in=REPLACED)), actor=self.actor)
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

    def _keep(self, found: Differences, older: set[UUID]) -> None:
        kept = {card.pk for card in found.amended} | {card.pk for card, _ in found.same}
        for card, statement in found.same:
            refile(card, statement, self.embeddings, actor=self.actor, reason=self.reason)
        Memory.objects.filter(pk__in=kept & older).update(extractor=cards.EXTRACTOR)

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

    def _name_successors(self, misread: dict[Card, UUID], before: dict[UUID, Card], judging: Judging) -> None:
        """A misread card leads to the new card from the same episode that is most like it."""
        for card, episode in misread.items():
            words = fact_of(card).words
            fresh = [one for one in self.own.filter(evidence__episode=episode) if one.pk not in before]
            alike = [one for one in fresh if words & fact_of(one).words]
            if successor := max(alike, key=lambda one: len(words & fact_of(one).words), default=None):
                Card.objects.filter(pk=card.pk).update(replaced_by=successor)
                self._end_likewise(successor, before[card.pk], judging)

    def _end_likewise(self, card: Card, misread: Card, judging: Judging) -> None:
        """The old chain shows which later card may have ended it."""
        later, at = self.own.filter(pk=misread.replaced_by_id).first(), misread.memory.valid_until
        if later and at and not card.ending and not is_withdrawn(later) and card.last_said_at <= at:
            judging.end_if_replaced(card, later, at)
