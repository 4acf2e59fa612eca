"""Which cards today's reading bears out, which it does not, and which of its statements no card has yet."""

from collections import defaultdict
from dataclasses import dataclass, field
from uuid import UUID

from layers.core.embeddings import text_digest
from layers.core.models import ReviewItem, Subject
from layers.core.models.sealing import keyed
from layers.language.statements.claim import SOMEONE, SPEAKER
from layers.language.terms import canonical
from layers.semantic import bookkeeping, cards
from layers.semantic.comparison import Link, Rules, verdicts
from layers.semantic.facts import fact_of, fact_stated
from layers.semantic.models import Card, Entity, Evidence
from layers.semantic.rebuilding.decisions import Decisions, is_withdrawn
from layers.semantic.rebuilding.reading import Reading
from layers.semantic.statement import Statement


@dataclass
class Differences:
    same: list[tuple[Card, Statement]] = field(default_factory=list)
    """Each with the statement that it was made from."""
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
        for one in Evidence.objects.filter(card__in=self._cards).order_by("pk"):
            self._first.setdefault(one.card_id, one)
            if one.origin == Card.Origin.SAID:
                self._evidence[one.episode_id].append(one)
        items = ReviewItem.objects.filter(workspace=subject.workspace_id, subject=subject)
        self._replacing = set(items.filter(kind=bookkeeping.REPLACEMENT).values_list("other", flat=True))
        pairs = items.filter(kind=bookkeeping.CONFLICT).values_list("memory", "other")
        self._once_disputed = {pk for pair in pairs for pk in pair}

    def differences(self, readings: dict[UUID, Reading]) -> Differences:
        found = Differences()
        self._judge_cards(readings, found)
        self._find_unlearned(readings, found)
        return found

    def _judge_cards(self, readings: dict[UUID, Reading], found: Differences) -> None:
        for episode, reading in readings.items():
            for evidence in self._evidence[episode]:
                card = self._cards[evidence.card_id]
                if evidence is not self._first[card.pk] or card.pk in self._decided:
                    continue
                if source := next((one for one in reading.statements if self._gives(one, evidence)), None):
                    found.same.append((card, source))
                else:
                    found.misread[card] = episode

    def _find_unlearned(self, readings: dict[UUID, Reading], found: Differences) -> None:
        may_be_amended = False
        for episode, statement in _in_order(readings):
            kept = [one for one in self._evidence[episode] if self._cards[one.card_id] not in found.misread]
            holder = next((self._cards[one.card_id] for one in kept if self._gives(statement, one)), None)
            is_new = not holder and not any(self._settles(one, readings[episode]) for one in kept)
            # "Make it 9" is about what was said just before. If that stands as it did, it has had its chance.
            is_new = is_new and (may_be_amended or not statement.claim.amends)
            if is_new:
                found.unlearned.append(statement)
            may_be_amended = is_new or bool(holder and _is_open_to_amendment(holder, statement))

    def _gives(self, statement: Statement, evidence: Evidence) -> bool:
        card, claim = self._cards[evidence.card_id], statement.claim
        digest = text_digest(claim.text)
        if evidence.digest not in (digest, keyed(digest, card.subject_id)) or claim.amends:
            # A partial change is stored in the words of the card that it changed.
            is_partial = claim.amends or claim.attribute == card.attribute == "details"
            return is_partial and card.pk in self._replacing
        if card.pk in self._decided:
            return True
        return _makes(statement, card) if evidence is self._first[card.pk] else self._confirms(statement, card)

    def _confirms(self, statement: Statement, card: Card) -> bool:
        old = fact_of(card)
        new = fact_stated(statement, old.entity)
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


def _makes(statement: Statement, card: Card) -> bool:
    claim = statement.claim
    return (
        (claim.attribute, claim.value, claim.stance, claim.context, claim.marker, statement.kind)
        == (card.attribute, card.value, card.stance, card.context, card.marker, card.memory.kind)
        and claim.past == (card.ending == Card.Ending.PAST)
        and (bool(card.about) or _is_about(statement, card.entity))
    )


def _is_about(statement: Statement, entity: Entity | None) -> bool:
    """Who "my manager" was then cannot be looked up now, so a role fits anyone but the speaker."""
    about = statement.claim.about
    if entity is None or about[:1] == SOMEONE:
        return entity is None and about[:1] == SOMEONE
    if name := about[-1].name if about else statement.speaker:
        return canonical(name) in map(canonical, [entity.name, *entity.aliases])
    return entity.is_user == (about == SPEAKER)


def _is_open_to_amendment(card: Card, statement: Statement) -> bool:
    return cards.is_by_older_rules(card) and not card.ending and card.last_said_at == statement.at
