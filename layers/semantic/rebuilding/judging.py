"""Asking today's judge about stored cards: which really replace or dispute which. Use it under `lock_owner`."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from layers.core.models import ReviewItem, State, Subject
from layers.language.statements.claim import DETAILS
from layers.language.statements.judge import Odds
from layers.semantic import bookkeeping, cards
from layers.semantic.comparison import Fact, Rules
from layers.semantic.echoes import REPLACED
from layers.semantic.facts import fact_of, fact_stated
from layers.semantic.merging import merge
from layers.semantic.models import BY_KEY, Card, Kind
from layers.semantic.reconciling import Held, Plan, reconcile
from layers.semantic.sharing import within_reach
from layers.semantic.statement import Statement
from layers.working.models import Source

Ending = Card.Ending


class Judging:
    def __init__(self, subject: Subject, rules: Rules, decided: Collection[UUID], *, actor: str, reason: str) -> None:
        self.rules, self.decided, self.actor, self.reason = rules, decided, actor, reason
        self.own = cards.cards_of(subject.workspace_id, subject.pk).exclude(memory__kind=Kind.PORTRAIT).order_by("pk")
        self.items = ReviewItem.objects.filter(workspace=subject.workspace_id, subject=subject)

    def give_back(self, said_again: Mapping[tuple[UUID, datetime], Statement], older: Collection[UUID]) -> list[UUID]:
        """Reverse each automatic replacement that the judge does not bear out. Return the cards that are back.

        `said_again` are the statements that confirmed a card, by card and time. `older` are the older rules' cards.
        """
        ruled_on = set(self.items.filter(state=ReviewItem.State.DECIDED).values_list("memory", "other"))
        replaced = self.own.filter(memory__state=State.SUPERSEDED, ending__in=REPLACED).exclude(replaced_by=None)
        back = []
        for card in replaced.select_related("replaced_by__memory"):
            successor, at = card.replaced_by, card.memory.valid_until
            if not successor or not at or {(card.pk, successor.pk), (successor.pk, card.pk)} & ruled_on:
                continue
            if _needed_no_judge(card, successor, older):
                continue
            plan, statement = self._between(card, fact_of(successor), at), said_again.get((successor.pk, at))
            if statement and not _bears_out(plan, card):  # it was a repeat of the successor that told of the change
                plan = self._between(card, fact_stated(statement, successor.about_id), at)
            notices = self.items.filter(memory=card.pk, other=successor.pk, state=ReviewItem.State.NOTICE)
            notices.update(odds=bookkeeping.as_stored(plan.odds.get(card)))
            if _bears_out(plan, card):
                continue
            self._close(notices)
            cards.revive_card(card=card, until=cards.own_end(card), actor=self.actor, reason=self.reason)
            if plan.disputes and not successor.ending:
                bookkeeping.file_item(bookkeeping.CONFLICT, card, successor, odds=plan.odds.get(card))
            bookkeeping.refresh([card, successor], actor=self.actor)
            back.append(card.pk)
        return back

    def review_conflicts(self, older: Collection[UUID]) -> None:
        """Close the open conflicts whose cards can both hold, and those of the older rules that were plain changes."""
        open_ones = self.items.filter(kind=bookkeeping.CONFLICT, state=ReviewItem.State.OPEN)
        for pk, old_id, new_id in open_ones.order_by("pk").values_list("pk", "memory", "other"):
            old, new = self.own.get(pk=old_id), self.own.get(pk=new_id)
            if old.ending or new.ending:
                continue
            plan = self._between(old, fact_of(new), new.last_said_at)
            open_ones.filter(pk=pk).update(odds=bookkeeping.as_stored(plan.odds.get(old)))
            if not (plan.replaces or plan.disputes):
                self._close(open_ones.filter(pk=pk))
                bookkeeping.refresh([old, new], actor=self.actor)
            elif plan.replaces and new.pk in older and new.pk not in self.decided and self._may_end(old):
                self._replace(old, new, plan.replaces[0][1], new.last_said_at, plan.odds.get(old))

    def meet_earlier(self, ids: Collection[UUID]) -> None:
        """Let each of the older rules' cards replace or dispute what it would today, and they overlooked."""
        met = {frozenset(pair) for pair in self.items.values_list("memory", "other")}
        said_in = dict(Source.objects.filter(memory__in=self.own.values("pk")).values_list("memory", "message"))
        every = list(self.own.exclude(memory__state=State.ARCHIVED).exclude(ending__in=[Ending.PAST, Ending.MERGED]))
        for card in sorted((one for one in every if one.pk in ids), key=lambda one: one.memory.at):
            earlier = [one for one in every if not one.ending and one.last_said_at < card.memory.at]
            held = [
                Held(one, fact_of(one), one.last_said_at, same_message=said_in.get(one.pk) == said_in.get(card.pk))
                for one in within_reach(card, earlier)
                if one.pk not in self.decided and frozenset({one.pk, card.pk}) not in met
            ]
            plan = reconcile(fact_of(card), card.memory.at, held, self.rules)
            for old, ending in plan.replaces:
                if self._may_end(old):
                    old.memory.refresh_from_db()
                    self._replace(old, card, ending, card.memory.at, plan.odds.get(old))
            rivals = [*plan.disputes, *(old for old, _ in plan.replaces if not old.ending)]
            self._dispute(card, [] if card.ending else rivals, plan)

    def meet_later(self, card: Card) -> None:
        """A card that is back has not met those that were made while it was away."""
        if card.ending:
            return
        later = self.own.filter(last_said_at__gt=card.last_said_at).exclude(memory__state=State.ARCHIVED)
        held = [
            Held(one, fact_of(one), one.last_said_at, ended_at=one.memory.valid_until if one.ending else None)
            for one in within_reach(card, later.exclude(ending=Ending.MERGED))
        ]
        plan = reconcile(fact_of(card), card.last_said_at, held, self.rules)
        if plan.confirms and card.pk not in self.decided:  # the user had to say it again
            merge(kept=plan.confirms, spare=card, actor=self.actor)
            return
        if plan.confirms:
            others = [one for one in held if one.card != plan.confirms]
            plan = reconcile(fact_of(card), card.last_said_at, others, self.rules)
        if plan.overtaken_by:
            successor, ending = min(plan.overtaken_by, key=lambda pair: pair[0].last_said_at)
            self._replace(card, successor, ending, successor.last_said_at, plan.odds.get(successor))
            return
        conflicts = bookkeeping.unsettled_conflicts([card.pk]).values_list("memory", "other")
        asked = {pk for pair in conflicts for pk in pair}
        self._dispute(card, [one for one in plan.disputes if not one.curated and one.pk not in asked], plan)

    def end_if_replaced(self, card: Card, later: Card, at: datetime) -> None:
        """For two cards that may have no word in common, and so would not otherwise meet."""
        plan = self._between(card, fact_of(later), at)
        if plan.replaces:
            self._replace(card, later, plan.replaces[0][1], at, plan.odds.get(card))

    def _between(self, old: Card, new: Fact, at: datetime) -> Plan[Card]:
        """What the statement would do to this card today."""
        return reconcile(new, at, [Held(old, fact_of(old), min(old.last_said_at, at))], self.rules)

    def _may_end(self, card: Card) -> bool:
        """A later word on a plan may change one detail, and the others must not go with it."""
        return card.pk not in self.decided and card.attribute != DETAILS

    def _replace(self, old: Card, new: Card, ending: str, at: datetime, odds: Odds | None) -> None:
        cards.end_card(card=old, ending=ending, at=at, successor=new, actor=self.actor)
        bookkeeping.file_item(bookkeeping.REPLACEMENT, old, new, ReviewItem.State.NOTICE, odds)
        bookkeeping.refresh([old, new], actor=self.actor)

    def _dispute(self, card: Card, rivals: Iterable[Card], plan: Plan[Card]) -> None:
        for rival in rivals:
            older, newer = sorted([rival, card], key=lambda one: one.last_said_at)
            bookkeeping.file_item(bookkeeping.CONFLICT, older, newer, odds=plan.odds.get(rival))
            bookkeeping.refresh([older, newer], actor=self.actor)

    def _close(self, items: QuerySet[ReviewItem]) -> None:
        items.update(state=ReviewItem.State.MOOT, decided_by=self.actor, decided_at=timezone.now())


def _bears_out(plan: Plan[Card], card: Card) -> bool:
    """Whether it is rightly ended. A conflict will do, if the user has said which of the two holds."""
    is_settled = bool(plan.disputes) and card.ending in (Ending.SETTLED, Ending.PARTIAL)
    return bool(plan.replaces or plan.confirms or is_settled)


def _needed_no_judge(card: Card, successor: Card, older: Collection[UUID]) -> bool:
    """An app set a value by key, the user put the same fact in the past, or today's reader amended a detail."""
    is_now_past = successor.ending == Ending.PAST and fact_of(successor).key == fact_of(card).key
    is_amended = card.ending == Ending.PARTIAL and successor.pk not in older
    return BY_KEY in successor.details or is_now_past or is_amended
