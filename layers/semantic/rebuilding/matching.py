"""Which cards today's reading bears out, which it does not, and which of its statements no card has yet."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from layers.core.embeddings import text_digest
from layers.core.models import ReviewItem, Revision, Subject
from layers.core.models.sealing import keyed
from layers.semantic import bookkeeping, cards
from layers.semantic.comparison import Link, Rules, verdicts
from layers.semantic.facts import fact_of, fact_stated
from layers.semantic.models import Card, Evidence
from layers.semantic.rebuilding.decisions import Decisions, is_withdrawn
from layers.semantic.rebuilding.pairing import paired, without_loss
from layers.semantic.rebuilding.reading import Reading
from layers.semantic.rebuilding.refiling import can_be_refiled
from layers.semantic.statement import Statement


@dataclass
class Differences:
    same: list[tuple[Card, Statement]] = field(default_factory=list)
    """Each with the statement that it was made from, which may be worded or filed a little differently now."""
    amended: list[Card] = field(default_factory=list)
    """Those that a partial change made, in the words of the card that it changed."""
    said_again: dict[tuple[UUID, datetime], Statement] = field(default_factory=dict)
    """The statements that confirmed a card, by card and time."""
    misread: dict[Card, UUID] = field(default_factory=dict)
    """Each with the episode that it was made from."""
    unlearned: list[Statement] = field(default_factory=list)
    """In the order in which they were said."""


class Matcher:
    """A card stands or falls by the statement that made it. Use it under `lock_owner`."""

    def __init__(self, subject: Subject, decisions: Decisions, rules: Rules) -> None:
        self._decided, self._rules = decisions.cards, rules
        own = cards.cards_of(subject.workspace_id, subject.pk)
        self._cards = {card.pk: card for card in own if not is_withdrawn(card)}
        self._first: dict[UUID, Evidence] = {}
        self._evidence: dict[UUID | None, list[Evidence]] = defaultdict(list)
        self._in_habits: set[UUID | None] = set()
        for one in Evidence.objects.filter(card__in=self._cards).order_by("pk"):
            self._first.setdefault(one.card_id, one)
            if one.origin == Card.Origin.SAID:
                self._evidence[one.episode_id].append(one)
            else:
                self._in_habits.add(one.episode_id)
        items = ReviewItem.objects.filter(workspace=subject.workspace_id, subject=subject)
        self._replacing = set(items.filter(kind=bookkeeping.REPLACEMENT).values_list("other", flat=True))
        pairs = items.filter(kind=bookkeeping.CONFLICT).values_list("memory", "other")
        self._once_disputed = {pk for pair in pairs for pk in pair}
        self._amended = {one.replaced_by_id for one in self._cards.values() if one.ending == Card.Ending.PARTIAL}
        self._reworded: dict[Evidence, Statement] = {}

    def differences(self, readings: dict[UUID, Reading], *, corrected: bool) -> Differences:
        """In `corrected` episodes, one word more may turn a statement round, so only the very same words match."""
        found = Differences()
        if not corrected:
            self._pair_reworded(readings)
        self._judge_cards(readings, found)
        self._find_unlearned(readings, found)
        return found

    def _pair_reworded(self, readings: dict[UUID, Reading]) -> None:
        as_made = dict(Revision.objects.filter(memory__in=self._cards, version=1).values_list("memory", "text"))
        for episode, reading in readings.items():
            stored, read = self._evidence[episode], reading.statements
            spare = [one for one in read if not any(self._has_its_words(one, evidence) for evidence in stored)]
            unmatched = [one for one in stored if not any(self._has_its_words(statement, one) for statement in read)]
            texts = {one: as_made[one.card_id] for one in unmatched if one.card_id not in self._amended}
            self._reworded |= paired(texts, spare)
            for evidence in unmatched:  # a repeat may have been in other words altogether
                card = self._cards[evidence.card_id]
                if evidence not in self._reworded and evidence is not self._first[card.pk]:
                    free = (one for one in spare if not any(self._reworded.get(other) is one for other in stored))
                    if repeat := next((one for one in free if self._confirms(one, card)), None):
                        self._reworded[evidence] = repeat

    def _judge_cards(self, readings: dict[UUID, Reading], found: Differences) -> None:
        for episode, reading in readings.items():
            for evidence in self._evidence[episode]:
                card = self._cards[evidence.card_id]
                worded = next((one for one in reading.statements if self._has_its_words(one, evidence)), None)
                if worded and evidence is not self._first[card.pk]:
                    found.said_again[card.pk, evidence.at] = worded
                if evidence is not self._first[card.pk] or card.pk in self._decided:
                    continue
                if not any(self._gives(one, evidence) for one in reading.statements):
                    found.misread[card] = episode
                elif worded and not worded.claim.amends:
                    found.same.append((card, without_loss(worded, card.memory.text, reading.statements)))
                else:
                    found.amended.append(card)

    def _find_unlearned(self, readings: dict[UUID, Reading], found: Differences) -> None:
        may_be_amended = False
        for episode, statement in _in_order(readings):
            kept = [one for one in self._evidence[episode] if self._cards[one.card_id] not in found.misread]
            holder = next((self._cards[one.card_id] for one in kept if self._gives(statement, one)), None)
            is_new = not holder and not any(self._settles(one, readings[episode]) for one in kept)
            is_new = is_new and not (statement.claim.only_ends and episode in self._in_habits)  # it has been counted
            # "Make it 9" is about what was said just before. If that stands as it did, it has had its chance.
            is_new = is_new and (may_be_amended or not statement.claim.amends)
            if is_new:
                found.unlearned.append(statement)
            may_be_amended = is_new or bool(holder and _is_open_to_amendment(holder, statement))

    def _has_its_words(self, statement: Statement, evidence: Evidence) -> bool:
        digest, subject_id = text_digest(statement.claim.text), self._cards[evidence.card_id].subject_id
        return self._reworded.get(evidence) is statement or evidence.digest in (digest, keyed(digest, subject_id))

    def _gives(self, statement: Statement, evidence: Evidence) -> bool:
        card, claim = self._cards[evidence.card_id], statement.claim
        if not self._has_its_words(statement, evidence):
            # A partial change is stored in the words of the card that it changed.
            is_partial = claim.amends or claim.attribute == card.attribute == "details"
            return is_partial and card.pk in self._replacing
        if card.pk in self._decided or claim.amends:
            return True
        return can_be_refiled(card, statement) if evidence is self._first[card.pk] else self._confirms(statement, card)

    def _confirms(self, statement: Statement, card: Card) -> bool:
        old = fact_of(card)
        new = fact_stated(statement, old.entity)
        if (new.words, new.denies) == (old.words, old.denies):  # it did confirm the card, and has the same terms
            return True
        return any(one.link is Link.SAME for one in verdicts([(old, new), (new, old)], self._rules))

    def _settles(self, evidence: Evidence, reading: Reading) -> bool:
        """Whether the episode is spoken for, though it now reads otherwise: by a person, or as a conflict's answer."""
        if any(self._gives(statement, evidence) for statement in reading.statements):
            return False
        is_an_answer = reading.answers_a_question and evidence.card_id in self._once_disputed
        return is_an_answer or evidence.card_id in self._decided


def _in_order(readings: dict[UUID, Reading]) -> list[tuple[UUID, Statement]]:
    said = [(episode, statement) for episode, reading in readings.items() for statement in reading.statements]
    return sorted(said, key=lambda pair: pair[1].at)


def _is_open_to_amendment(card: Card, statement: Statement) -> bool:
    return cards.is_by_older_rules(card) and not card.ending and card.last_said_at == statement.at
