"""Rebuilding one user's cards in one transaction. A preview is the same work, rolled back."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from layers.core import audit
from layers.core.embeddings import Embeddings
from layers.core.models import EndUser, Memory, ReviewItem, State
from layers.core.workspaces import lock_owner
from layers.episodic.episodes import store_readings
from layers.language.model_io import JudgeOdds
from layers.language.statements.claim import DETAILS
from layers.semantic import bookkeeping, cards
from layers.semantic.cards import rules_for, within_reach
from layers.semantic.comparison import Rules
from layers.semantic.echoes import REPLACED
from layers.semantic.learning import learn
from layers.semantic.merging import merge
from layers.semantic.models import BY_KEY, Card, CardKind
from layers.semantic.rebuild_plan import (
    WITHDRAWN,
    Decisions,
    Differences,
    EpisodeReading,
    Matcher,
    is_withdrawn,
    read_episodes_again,
    refile,
    standing,
    still_true,
)
from layers.semantic.reconciling import Held, Plan, reconcile
from layers.semantic.statements import Statement, as_statement
from layers.working.models import Source

# --- Judging stored cards again

Ending = Card.Ending


class Judging:
    """Asks today's judge which stored cards really replace or dispute which. Use it under `lock_owner`."""

    def __init__(self, end_user: EndUser, rules: Rules, decided: Collection[UUID], *, actor: str, reason: str) -> None:
        self.rules, self.decided, self.actor, self.reason = rules, decided, actor, reason
        self.own = (
            cards.cards_of(end_user.workspace_id, end_user.pk).exclude(memory__kind=CardKind.PORTRAIT).order_by("pk")
        )
        self.items = ReviewItem.objects.filter(workspace=end_user.workspace_id, end_user=end_user)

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
            plan, statement = self._between(card, as_statement(successor), at), said_again.get((successor.pk, at))
            if statement and not _bears_out(plan, card):  # it was a repeat of the successor that told of the change
                plan = self._between(card, replace(statement, about_id=successor.about_id), at)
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
            plan = self._between(old, as_statement(new), new.last_said_at)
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
                Held(one, as_statement(one), same_message=said_in.get(one.pk) == said_in.get(card.pk))
                for one in within_reach(card, earlier)
                if one.pk not in self.decided and frozenset({one.pk, card.pk}) not in met
            ]
            plan = reconcile(replace(as_statement(card), at=card.memory.at), held, self.rules)
            for old, ending in plan.replaces:
                if self._may_end(old):
                    old.memory.refresh_from_db()
                    self._replace(old, card, ending, card.memory.at, plan.odds.get(old))
            rivals = [*plan.disputes, *(old for old, _ in plan.replaces if not old.ending)]
            self._dispute(card, [] if card.ending else rivals, plan)

    def meet_later(self, card: Card) -> None:
        """Reconcile a card that is back with those that were made while it was away."""
        if card.ending:
            return
        later = self.own.filter(last_said_at__gt=card.last_said_at).exclude(memory__state=State.ARCHIVED)
        held = [
            Held(one, as_statement(one), ended_at=one.memory.valid_until if one.ending else None)
            for one in within_reach(card, later.exclude(ending=Ending.MERGED))
        ]
        plan = reconcile(as_statement(card), held, self.rules)
        if plan.confirms and card.pk not in self.decided:  # the user had to say it again
            merge(kept=plan.confirms, spare=card, actor=self.actor)
            return
        if plan.confirms:
            others = [one for one in held if one.card != plan.confirms]
            plan = reconcile(as_statement(card), others, self.rules)
        if plan.overtaken_by:
            successor, ending = min(plan.overtaken_by, key=lambda pair: pair[0].last_said_at)
            self._replace(card, successor, ending, successor.last_said_at, plan.odds.get(successor))
            return
        conflicts = bookkeeping.unsettled_conflicts([card.pk]).values_list("memory", "other")
        asked = {pk for pair in conflicts for pk in pair}
        self._dispute(card, [one for one in plan.disputes if not one.curated and one.pk not in asked], plan)

    def end_if_replaced(self, card: Card, later: Card, at: datetime) -> None:
        """End a card if the later one replaces it. The two may have no word in common, and so not otherwise meet."""
        plan = self._between(card, as_statement(later), at)
        if plan.replaces:
            self._replace(card, later, plan.replaces[0][1], at, plan.odds.get(card))

    def _between(self, old: Card, new: Statement, at: datetime) -> Plan[Card]:
        """Return what the statement, made at the time `at`, would do to this card today."""
        earlier = replace(as_statement(old), at=min(old.last_said_at, at))
        return reconcile(replace(new, at=at), [Held(old, earlier)], self.rules)

    def _may_end(self, card: Card) -> bool:
        """Whether a rebuild may end the card.

        A later word on a plan may change one detail, and the others must not go with it.
        """
        return card.pk not in self.decided and card.attribute != DETAILS

    def _replace(self, old: Card, new: Card, ending: str, at: datetime, odds: JudgeOdds | None) -> None:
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
    """Whether an app set a value by key, the user put the fact in the past, or today's reader amended a detail."""
    has_its_value = as_statement(successor).claim.value_terms == as_statement(card).claim.value_terms
    is_now_past = successor.ending == Ending.PAST and has_its_value
    is_amended = card.ending == Ending.PARTIAL and successor.pk not in older
    return BY_KEY in successor.details or is_now_past or is_amended


# --- Reporting what a rebuild did


class Verb(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    HELD_BACK = "held back"
    """A statement that would have gone against a person's decision or an app's report."""


@dataclass(frozen=True)
class CardChange:
    """One line of a rebuild's report."""

    verb: Verb
    text: str
    differences: tuple[tuple[str, object, object], ...] = ()
    """Each a field, with its value before and after."""


def changes_between(before: Mapping[UUID, Card], after: Mapping[UUID, Card]) -> list[CardChange]:
    """List what a rebuild did, by comparing a user's cards before and after."""
    changes = []
    added = {pk: card for pk, card in after.items() if pk not in before}
    for old in before.values():
        new = after[old.pk]
        if is_withdrawn(new) and not is_withdrawn(old):
            if new.replaced_by_id not in added:
                changes.append(CardChange(Verb.REMOVED, old.memory.text))
                continue
            new = added.pop(new.replaced_by_id)
        was, now = _fields(old), _fields(new)
        differences = tuple((name, was[name], now[name]) for name in was if was[name] != now[name])
        if differences or new.pk != old.pk:
            changes.append(CardChange(Verb.CHANGED, old.memory.text, differences))
    return changes + [CardChange(Verb.ADDED, card.memory.text) for card in added.values()]


def _fields(card: Card) -> dict[str, object]:
    return {
        **{name: getattr(card.memory, name) for name in ("text", "kind", "state", "confidence")},
        **{name: getattr(card, name) for name in ("attribute", "value", "stance", "context", "marker", "domains")},
        "about": card.entity.name if card.entity else "",
    }


# --- The rebuild


def reextract(
    *,
    end_user: EndUser,
    apply: bool,
    actor: str,
    advance: Callable[[int], object] = lambda episodes: None,
    only: Memory | None = None,
) -> list[CardChange]:
    """Rebuild the user's cards from all their episodes, or from `only` one that has been corrected.

    Return what changed. Without `apply`, it is all rolled back.
    """
    embeddings = Embeddings(end_user.workspace_id, end_user.pk)
    readings = read_episodes_again(end_user, embeddings, advance, only)
    with transaction.atomic():
        lock_owner(end_user.workspace_id, end_user.pk)
        readings = still_true(end_user, readings)
        store_readings(end_user, {pk: reading.by_sentence for pk, reading in readings.items()})
        changes = _Rebuild(end_user, embeddings, actor).run(readings, is_whole=only is None)
        transaction.set_rollback(not apply)
    return changes


class _Rebuild:
    """The part of a rebuild that writes. Run it under `lock_owner`."""

    def __init__(self, end_user: EndUser, embeddings: Embeddings, actor: str) -> None:
        self.end_user, self.embeddings, self.actor = end_user, embeddings, actor
        self.rules = rules_for(end_user.workspace, embeddings)
        self.own = cards.cards_of(end_user.workspace_id, end_user.pk).order_by("pk")
        self.reason = f"read again by {cards.EXTRACTOR}"

    def run(self, readings: dict[UUID, EpisodeReading], *, is_whole: bool) -> list[CardChange]:
        before = self.own.in_bulk()
        older = {pk for pk, card in before.items() if cards.is_by_older_rules(card)}
        decisions = Decisions(self.end_user, self.rules)
        judging = Judging(self.end_user, self.rules, decisions.cards, actor=self.actor, reason=self.reason)
        found = Matcher(self.end_user, decisions, self.rules).differences(readings, corrected=not is_whole)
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
                workspace_id=self.end_user.workspace_id,
                actor=self.actor,
                action="cards.reextract",
                target=self.end_user,
                extractor=cards.EXTRACTOR,
                changes=len(changes),
            )
        return changes + [CardChange(Verb.HELD_BACK, statement.claim.text) for statement in held_back]

    def _keep(self, found: Differences, older: set[UUID]) -> None:
        """File the cards that today's reading bears out as it reads them."""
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
        """Store statements, but for those that would replace or dispute a guarded card. Return those left out."""
        before = standing(guarded)
        with transaction.atomic():
            learn(end_user=self.end_user, statements=statements, embeddings=self.embeddings, actor=self.actor)
            if standing(guarded) == before:
                return []
            transaction.set_rollback(True)
        if len(statements) == 1:
            return list(statements)
        half = len(statements) // 2
        return self._learn(statements[:half], guarded) + self._learn(statements[half:], guarded)

    def _name_successors(self, misread: dict[Card, UUID], before: dict[UUID, Card], judging: Judging) -> None:
        """Point each misread card to the new card from the same episode that is most like it."""
        for card, episode in misread.items():
            words = as_statement(card).claim.words
            fresh = [one for one in self.own.filter(evidence__episode=episode) if one.pk not in before]
            alike = [one for one in fresh if words & as_statement(one).claim.words]
            if successor := max(alike, key=lambda one: len(words & as_statement(one).claim.words), default=None):
                Card.objects.filter(pk=card.pk).update(replaced_by=successor)
                self._end_likewise(successor, before[card.pk], judging)

    def _end_likewise(self, card: Card, misread: Card, judging: Judging) -> None:
        """End a new card if the card that had replaced its misread forerunner replaces it too."""
        later, at = self.own.filter(pk=misread.replaced_by_id).first(), misread.memory.valid_until
        if later and at and not card.ending and not is_withdrawn(later) and card.last_said_at <= at:
            judging.end_if_replaced(card, later, at)
