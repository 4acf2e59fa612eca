"""What a new statement does to the cards that are already there. Event time decides. No database is involved."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from layers.language.statements.attributes import Cardinality, is_tool
from layers.language.statements.claim import Marker
from layers.language.statements.endings import Over
from layers.language.statements.grammar import phrase
from layers.semantic import endings
from layers.semantic.comparison import SHAPELESS, TASTES, Fact, Link, Rules, compare, value_key
from layers.semantic.models import Card

Key = TypeVar("Key")
Ending = Card.Ending

# "I switched to tea" replaces what is this near in meaning, if nothing else shows what it replaces.
OF_A_KIND = 0.45
ONE_SITTING = timedelta(hours=1)
JUST_BEFORE = timedelta(days=2)
APPOINTMENTS_DRIFT_AFTER = timedelta(days=14)


@dataclass(frozen=True)
class Held(Generic[Key]):
    """A card, as far as reconciling needs it."""

    card: Key
    fact: Fact
    last_said_at: datetime
    disputed: bool = False
    ended_at: datetime | None = None


@dataclass
class Plan(Generic[Key]):
    confirms: Key | None = None
    replaces: list[tuple[Key, Ending]] = field(default_factory=list)
    disputes: list[Key] = field(default_factory=list)
    overtaken_by: list[tuple[Key, Ending]] = field(default_factory=list)
    """Cards that were said later, though they arrived first."""


def reconcile(
    new: Fact, at: datetime, held: Sequence[Held[Key]], rules: Rules, *, drift_after: timedelta, replaces: str = ""
) -> Plan[Key]:
    plan: Plan[Key] = Plan()
    if replaces and new.attribute == "details":  # "from Monday to Friday" says which meeting
        held = [one for one in held if not _is_not_the_one_named(one.fact, replaces)]
    links = [
        (one, compare(one.fact, new, rules) if one.last_said_at <= at else compare(new, one.fact, rules))
        for one in held
    ]
    same = next((one for one, link in links if link is Link.SAME and (one.ended_at is None or at < one.ended_at)), None)
    plan.confirms = same.card if same else None
    if same and (same.ended_at or not (same.disputed or new.marker)):
        return plan
    for one, link in links:
        if link in (Link.CLASH, Link.UNSURE) and (one.ended_at is None or at < max(one.ended_at, one.last_said_at)):
            _settle(plan, new, at, one, link, rules, drift_after)
    if _means_one_of_several(plan, new, held):
        plan.disputes += [card for card, _ in plan.replaces]
        plan.replaces = []
    elif not plan.replaces and not endings.is_ending(new):
        current = [one for one in held if one.ended_at is None and one.last_said_at <= at and one is not same]
        plan.replaces = [(card, _ending_for(new.marker)) for card in _displaced(new, at, current, rules, replaces)]
    return plan


def _is_not_the_one_named(fact: Fact, old_value: str) -> bool:
    return fact.is_one_of_many and not value_key(old_value) <= fact.words


def _means_one_of_several(plan: Plan[Key], new: Fact, held: Sequence[Held[Key]]) -> bool:
    """Of two meetings, "The meeting is off" ends one, and does not say which."""
    if new.attribute not in (Over.PLAN, Over.PET, "details"):
        return False
    replaced = [card for card, _ in plan.replaces]
    standing = [one for one in held if one.card in replaced and not one.disputed and one.ended_at is None]
    if new.attribute == "details":
        standing = [one for one in standing if one.fact.is_one_of_many]
    return len(standing) > 1


def _settle(
    plan: Plan[Key], new: Fact, at: datetime, one: Held[Key], link: Link, rules: Rules, drift_after: timedelta
) -> None:
    is_later = one.last_said_at <= at
    earlier, later = (one.fact, new) if is_later else (new, one.fact)
    gap = abs(at - one.last_said_at)
    if _tells_what_came_before(earlier, later, gap):
        return
    ending = _ending(earlier, later, gap, rules, drift_after) if link is Link.CLASH else None
    if is_later and plan.confirms and one.disputed:
        plan.replaces.append((one.card, Ending.SETTLED))
    elif ending:
        (plan.replaces if is_later else plan.overtaken_by).append((one.card, ending))
    elif one.ended_at is None and not plan.confirms:
        plan.disputes.append(one.card)


def _tells_what_came_before(earlier: Fact, later: Fact, gap: timedelta) -> bool:
    """ "I have joined Acme. I was laid off last month" is about the job before Acme."""
    if later.attribute not in (Over.JOB, Over.SCHOOL) or later.value or gap >= ONE_SITTING:
        return False
    return bool(earlier.marker) or (not gap and phrase("when").search(later.text) is not None)


def _ending(earlier: Fact, later: Fact, gap: timedelta, rules: Rules, drift_after: timedelta) -> Ending | None:
    # An order that only withdrew another does not stand in the way of the next.
    if later.marker or (later.directive and earlier.directive and earlier.directive.withdraws):
        return _ending_for(later.marker)
    if endings.is_undone_by(earlier, later):
        return Ending.CHANGE
    if rules.cardinality(later.attribute) is Cardinality.FIXED:
        return None
    return Ending.DRIFT if gap >= (APPOINTMENTS_DRIFT_AFTER if later.attribute == "details" else drift_after) else None


def _ending_for(marker: str) -> Ending:
    return Ending.CORRECTION if marker in (Marker.CORRECTION, Marker.CLARIFICATION) else Ending.CHANGE


def _displaced(new: Fact, at: datetime, current: list[Held[Key]], rules: Rules, replaces: str) -> list[Key]:
    """Among many values nothing clashes, but the speaker may still say that this one takes another's place."""
    own = [one for one in current if one.fact.entity == new.entity and one.fact.stance == new.stance]
    own.sort(key=lambda one: one.last_said_at, reverse=True)
    if new.directive and (new.directive.withdraws or new.directive.is_known) and not new.attribute:
        own = [one for one in own if one.fact.directive and replaces]
    alike = [one for one in own if _may_give_way(one.fact, new)]
    if replaces:
        return [one.card for one in alike if value_key(replaces) <= one.fact.words][:1]
    if new.marker == Marker.CORRECTION:
        return [
            one.card for one in own[:1] if one.fact.attribute == new.attribute and at - one.last_said_at <= JUST_BEFORE
        ]
    if new.marker != Marker.SWITCH and not (new.marker == Marker.CHANGE and new.attribute == "prefers"):
        return []
    alike = [one for one in alike if not new.context or one.fact.context in ("", new.context)]
    if is_tool(new.attribute) and (siblings := [one.card for one in alike if one.fact.attribute == new.attribute]):
        return siblings if len(siblings) == 1 else []
    scored = [
        (rules.similarity(one.fact.value, new.value), one)
        for one in alike[:30]
        if not is_tool(new.attribute) or one.fact.attribute in SHAPELESS
    ]
    best = max(scored, key=lambda pair: pair[0], default=None)
    return [best[1].card] if best and best[0] >= OF_A_KIND else []


def _may_give_way(old: Fact, new: Fact) -> bool:
    """Switching to tea does not end a liking for coffee."""
    if new.attribute in TASTES:
        return old.attribute == new.attribute
    return old.attribute in (*SHAPELESS, "car", "prefers", new.attribute) or is_tool(old.attribute)
