"""Storing statements: each confirms a card or makes one, and may replace or dispute others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from layers.core import inference, memories
from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, ReviewItem, State
from layers.core.policy import policy_of
from layers.core.workspaces import lock_owner
from layers.language.model_io import JudgeOdds
from layers.language.statements.claim import Marker
from layers.semantic import bookkeeping, cards, reconciling
from layers.semantic.cards import changeable_by, readable_by, rules_for
from layers.semantic.comparison import Rules, for_the_judge, nearest
from layers.semantic.entities import Edge, World
from layers.semantic.models import Card, CardKind, Entity
from layers.semantic.reconciling import Held, Plan, reconcile
from layers.semantic.statements import Statement, as_statement

Ending = Card.Ending


@transaction.atomic
def learn(*, end_user: EndUser, statements: Sequence[Statement], embeddings: Embeddings, actor: str) -> list[Card]:
    """Reconcile statements with the user's cards and store them, in order.

    Return the card that each made or confirmed. An amendment that fits no card gives none.
    """
    if not statements:
        return []
    lock_owner(end_user.workspace_id, end_user.pk)
    learner = _Learner(end_user, embeddings, actor)
    if len(statements) > 1:
        learner.look_ahead(statements)
    return [card for statement in statements if (card := learner.take(statement))]


class _Learner:
    """One user's cards and entities, kept up to date while statements are stored one by one."""

    def __init__(self, end_user: EndUser, embeddings: Embeddings, actor: str) -> None:
        self.workspace, self.embeddings, self.actor = end_user.workspace, embeddings, actor
        self.policy = policy_of(end_user.workspace)
        self.rules: Rules = rules_for(end_user.workspace, embeddings)
        self.world = World(end_user.workspace_id, end_user.pk)
        kept = cards.cards_of(end_user.workspace_id, end_user.pk).exclude(
            memory__state=State.ARCHIVED, memory__forgotten=None
        )
        self.cards = {card.pk: card for card in kept.exclude(memory__kind=CardKind.PORTRAIT).order_by("pk")}
        self.message_of: dict[UUID, int | None] = {}

    def look_ahead(self, statements: Sequence[Statement]) -> None:
        """Start the judge on the statements that speakers make about themselves, as most are."""
        own = [one for one in statements if not (one.claim.about or one.claim.past or one.claim.amends)]
        new = [replace(one, about_id=self.world.speaker(one.speaker).pk) for one in own]
        self.rules = start_judging(
            new, (as_statement(card) for card in self.cards.values() if not card.ending), self.rules
        )

    def take(self, statement: Statement) -> Card | None:
        """Store one statement, and return the card that it made or confirmed, if any."""
        visible = changeable_by(statement.agent_id, self.cards.values(), self.policy)
        self.world.readable = readable_by(self.workspace, statement.agent_id, through="card__memory")
        amended = reconciling.amend(statement, visible) if statement.claim.amends else None
        if statement.claim.amends and not amended:
            return None
        statement, target = amended or (statement, None)
        speaker = self.world.speaker(statement.speaker)
        entity, about_id, edges = self._find_referent(statement, speaker, target)
        statement = replace(statement, about_id=about_id)
        plan = self._plan(statement, visible, target)
        if statement.claim.only_ends and not (plan.replaces or plan.confirms):
            return None
        if statement.origin == Card.Origin.LLM:
            if plan.confirms:  # reading the same words twice is no evidence
                return plan.confirms
            plan = _only_proposing(plan)
        if len(plan.replaces) == 1 and not plan.confirms:
            replaced, _ = plan.replaces[0]
            if merged := reconciling.merge(statement, replaced):
                statement, plan.replaces = merged, [(replaced, Ending.PARTIAL)]

        for met in filter(None, [plan.confirms, *plan.disputes]):
            if met.memory.state == State.ARCHIVED:
                memories.wake(met.memory, actor=self.actor, reason="spoken of again")
        if card := plan.confirms:
            cards.confirm_card(card=card, statement=statement, actor=self.actor)
        else:
            entity = speaker if about_id == speaker.pk else None if statement.is_encrypted else entity
            card = cards.create_card(statement=statement, entity=entity, embeddings=self.embeddings, actor=self.actor)
            self.cards[card.pk], self.message_of[card.pk] = card, statement.message_id
            self.world.link(card, statement.claim, speaker, edges)
        self._carry_out(plan, card, statement)
        return card

    def _find_referent(
        self, statement: Statement, speaker: Entity, target: Card | None
    ) -> tuple[Entity | None, UUID | None, list[Edge]]:
        """Return whom the statement is about, their id, and the relations that it takes for granted."""
        claim = statement.claim
        if statement.is_encrypted:
            return (
                None,
                target.about_id if target else statement.about_id or self.world.stand_in(speaker, claim.about),
                [],
            )
        entity, edges = self.world.resolve(speaker, claim.about, loosely=bool(claim.marker))
        entity = target.entity if target else statement.entity or entity
        return entity, entity.pk if entity else None, edges

    def _plan(self, statement: Statement, visible: list[Card], target: Card | None) -> Plan[Card]:
        """Decide what the statement does to the visible cards. `target` is the card that it amends."""
        claim = statement.claim
        if claim.past:
            return self._plan_for_the_past(statement, visible)
        plan = reconcile(statement, [self._held(card, statement) for card in visible], self.rules)
        if target and target is not plan.confirms:
            ending = Ending.CORRECTION if claim.marker == Marker.CORRECTION else Ending.PARTIAL
            plan.replaces = [(target, ending), *(pair for pair in plan.replaces if pair[0] is not target)]
            plan.disputes = [card for card in plan.disputes if card is not target]
        return plan

    def _held(self, card: Card, statement: Statement) -> Held[Card]:
        return Held(
            card,
            as_statement(card),
            disputed=card.memory.state == State.DISPUTED,
            ended_at=_ended_at(card, statement),
            same_message=statement.message_id is not None and self.message_of.get(card.pk) == statement.message_id,
        )

    def _plan_for_the_past(self, statement: Statement, visible: list[Card]) -> Plan[Card]:
        """Decide what a statement about the past does.

        "I used to live in Bergen" clashes with no other home, but ends a card that says that I still do.
        """
        same = [card for card in visible if _fills_alike(as_statement(card), statement)]
        return Plan(
            confirms=next((card for card in same if card.ending == Ending.PAST), None),
            replaces=[(card, Ending.CHANGE) for card in same if not card.ending and card.last_said_at <= statement.at],
        )

    def _carry_out(self, plan: Plan[Card], card: Card, statement: Statement) -> None:
        """End the cards that the plan replaces, and file its conflicts."""
        for old, ending in plan.replaces:
            if old.ending and old.curated:  # a person ended it, and late news of an earlier end changes nothing
                continue
            cards.end_card(card=old, ending=ending, at=statement.at, successor=card, actor=self.actor)
            bookkeeping.file_item(bookkeeping.REPLACEMENT, old, card, ReviewItem.State.NOTICE, plan.odds.get(old))
            if ending == Ending.PARTIAL:
                reconciling.inherit_sources(card, old)
        if not card.ending:
            self._end_if_over(plan, card, statement)
        if not card.ending:
            for rival in plan.disputes:
                older, newer = sorted([rival, card], key=lambda one: one.last_said_at)
                bookkeeping.file_item(bookkeeping.CONFLICT, older, newer, odds=plan.odds.get(rival))
        if card.ending or card.context or plan.replaces or plan.disputes:
            touched = [card, *plan.disputes, *(old for old, _ in plan.replaces)]
            for fresh in bookkeeping.refresh(touched, actor=self.actor):
                self.cards[fresh.pk] = fresh

    def _end_if_over(self, plan: Plan[Card], card: Card, statement: Statement) -> None:
        """End a card that is history on arrival: it tells of the past, was overtaken, or has run out."""
        until = card.memory.valid_until
        if statement.claim.past:
            cards.end_card(card=card, ending=Ending.PAST, at=statement.at, actor=self.actor)
        elif plan.overtaken_by:
            later, ending = min(plan.overtaken_by, key=lambda pair: pair[0].memory.at)
            at = later.memory.at if later.memory.at > statement.at else later.last_said_at
            cards.end_card(card=card, ending=ending, at=at, successor=later, actor=self.actor)
            bookkeeping.file_item(bookkeeping.REPLACEMENT, card, later, ReviewItem.State.NOTICE, plan.odds.get(later))
        elif until and until <= timezone.now():
            cards.end_card(card=card, ending=Ending.EXPIRED, at=until, actor=self.actor)


def _fills_alike(one: Statement, other: Statement) -> bool:
    """Whether both give the same person's attribute the same value and stance."""
    first, second = one.claim, other.claim
    is_one_slot = (one.about_id, first.attribute) == (other.about_id, second.attribute)
    return is_one_slot and (first.value_terms, first.stance) == (second.value_terms, second.stance)


def _only_proposing(plan: Plan[Card]) -> Plan[Card]:
    """Turn a plan's replacements into disputes, since an LLM's card ends no other."""
    rivals = [*plan.disputes, *(card for card, _ in plan.replaces if not card.ending)]
    return Plan(disputes=rivals, overtaken_by=plan.overtaken_by, odds=plan.odds)


def _ended_at(card: Card, statement: Statement) -> datetime | None:
    """Return when the card ended, as the statement sees it.

    A card that has since run out was still current for a statement from its own time.
    """
    until = card.memory.valid_until
    if until is None or until <= statement.at:
        return until
    return until if card.ending and card.ending != Ending.EXPIRED else None


# --- Starting the judge early, so that it works while a batch's first cards are being written

Pair = tuple[str, str]


def start_judging(new: Iterable[Statement], held: Iterable[Statement], rules: Rules) -> Rules:
    """Return rules whose judge has begun on what `new` would ask of it, were each to make a card and end none.

    That is a guess at the pairs. A wrong one costs time, and changes nothing.
    """
    begun: dict[Pair, Callable[[], JudgeOdds]] = {}

    def begin(pairs: Sequence[Pair]) -> None:
        unbegun = [pair for pair in pairs if pair not in begun]
        begun.update(zip(unbegun, inference.judge().start(unbegun), strict=True))

    def judge(pairs: list[Pair]) -> list[JudgeOdds]:
        begin(pairs)
        return [begun[pair]() for pair in pairs]

    known = list(held)
    for statement in new:
        begin(for_the_judge([(known[place], statement) for place in nearest(statement, known, rules)], rules))
        if not statement.claim.only_ends:
            known.append(statement)
    return replace(rules, judge=judge)
