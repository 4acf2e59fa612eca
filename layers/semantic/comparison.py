"""Whether a later statement repeats an earlier one, replaces it or clashes with it. No database is involved.

The judge gives the odds. What is known for certain comes first: whose statements they are, and declared attributes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from layers.core.policy import Cards
from layers.language.cues import has_chinese
from layers.language.entities import find_entities
from layers.language.restatements import is_in_the_same_words
from layers.language.runtime import Vector
from layers.language.statements.attributes import is_one_at_a_time
from layers.language.statements.claim import Marker
from layers.language.statements.details import numbers_in
from layers.language.statements.figures import differ_in_sign_or_currency, unpunctuated
from layers.language.statements.judge import Odds
from layers.language.terms import canonical, terms
from layers.semantic.models import Kind

TASTES = ("likes", "prefers")
SHAPELESS = ("", "does", "is", "has", "uses")
# How the context of a passing state begins.
UNTIL = "until "
# Attributes whose values often share a name.
PLACES = ("home", "hometown", "employer", "school")
# Where the reader's tags point the same way, the judge needs only this share of the usual odds.
SHARE_IF_TAGS_AGREE = 0.5


class Link(Enum):
    SAME = auto()
    REPLACES = auto()
    CLASH = auto()
    """They cannot both hold, and the later one does not say that anything has changed."""
    UNSURE = auto()
    """They may clash, and only a person or the user can tell."""


class Verdict(NamedTuple):
    link: Link | None
    """None if both can be true."""
    odds: Odds | None = None
    """None if the judge was not asked."""


@dataclass(frozen=True)
class Fact:
    text: str
    entity: object
    speaker: str
    kind: str
    attribute: str
    value: str
    stance: int
    context: str
    marker: str
    verbatim: bool = False
    """An app wrote its value by key, so every character of it counts."""

    @cached_property
    def key(self) -> frozenset[str]:
        return frozenset(terms(self.value) or [canonical(self.value)])

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(terms(self.text))

    @cached_property
    def letters(self) -> str:
        return unpunctuated(self.text)

    @property
    def tells_a_change(self) -> bool:
        return self.marker not in (Marker.NONE, Marker.CLARIFICATION)

    @property
    def is_vital(self) -> bool:
        """An allergy, a medication or a hard rule."""
        is_a_rule = self.kind in (Kind.CONSTRAINT, Kind.RULE) and self.attribute in SHAPELESS
        return is_a_rule or (self.attribute in ("allergy", "medication") and self.stance > 0)


@dataclass(frozen=True)
class Rules:
    judge: Callable[[list[tuple[str, str]]], list[Odds]]
    vectors: Callable[[Sequence[str]], list[Vector]]
    declared_many: Mapping[str, bool]
    thresholds: Cards


def compare(earlier: Fact, later: Fact, rules: Rules) -> Link | None:
    return verdicts([(earlier, later)], rules)[0].link


def verdicts(pairs: Sequence[tuple[Fact, Fact]], rules: Rules) -> list[Verdict]:
    """Each pair is an earlier and a later statement."""
    known = [_without_the_judge(*pair, rules) for pair in pairs]
    asked = [(earlier.text, later.text) for (earlier, later), one in zip(pairs, known, strict=True) if one is None]
    odds = iter(rules.judge(asked) if asked else [])
    return [one or _by_odds(*pair, next(odds), rules) for pair, one in zip(pairs, known, strict=True)]


def adds_a_detail(new: Fact, kept: Fact) -> bool:
    """Whether a number, a name or a further word would be lost if the one card stood for both.

    Where the new one has all the terms of the other, a change of order is a detail too, as is "before" for "after".
    """
    if kept.words <= new.words and kept.letters != new.letters and not is_in_the_same_words(new.text, kept.text):
        return True
    if not numbers_in(new.text) <= numbers_in(kept.text):
        return True
    names = find_entities(new.text) if has_chinese(new.text) == has_chinese(kept.text) else []
    return any(kept.words.isdisjoint(terms(name)) for name in names)


def may_bear_on(one: Fact, other: Fact) -> bool:
    """Two people's "I" are never one, and neither are two people's homes."""
    if one.entity == other.entity and one.entity is not None:
        return True
    return one.speaker == other.speaker and (
        one.attribute != other.attribute or one.attribute in ("details", *SHAPELESS)
    )


def _without_the_judge(earlier: Fact, later: Fact, rules: Rules) -> Verdict | None:
    if not may_bear_on(earlier, later):
        return Verdict(None)
    is_one_slot = earlier.entity == later.entity and earlier.attribute == later.attribute
    if is_one_slot and earlier.verbatim and later.verbatim:
        is_same = canonical(earlier.value) == canonical(later.value)
        return Verdict(Link.SAME if is_same else _as_rivals(later, rules))
    if earlier.entity == later.entity and _bare(earlier.letters) == _bare(later.letters):
        is_same = earlier.letters == later.letters and not differ_in_sign_or_currency(earlier.text, later.text)
        return Verdict(Link.SAME if is_same else _as_rivals(later, rules))
    if later.context.startswith(UNTIL) and not earlier.context.startswith(UNTIL):
        return Verdict(None)
    if is_one_slot and later.attribute in rules.declared_many and earlier.stance == later.stance == 1:
        if earlier.key == later.key:
            return Verdict(Link.SAME) if earlier.verbatim or later.verbatim else None
        if not (earlier.key < later.key or later.key < earlier.key) and earlier.context == later.context:
            return Verdict(_as_rivals(later, rules))
    return None


def _bare(letters: str) -> str:
    """The judge cannot be trusted to see that 1.5 is not 15, nor A- A."""
    return "".join(filter(str.isalnum, letters))


def _as_rivals(later: Fact, rules: Rules) -> Link | None:
    """What two statements are that differ only in their value."""
    if rules.declared_many.get(later.attribute):
        return None
    return Link.REPLACES if later.tells_a_change else Link.CLASH


def _by_odds(earlier: Fact, later: Fact, odds: Odds, rules: Rules) -> Verdict:
    limits = rules.thresholds
    sure = max(limits.end_vital_at, limits.replace_at) if earlier.is_vital else limits.replace_at
    against = odds.replaces + odds.conflicts
    if odds.repeats >= limits.merge_at and _may_be_one(earlier, later):
        first, second = numbers_in(earlier.text), numbers_in(later.text)
        is_apart = (first - second and second - first) or differ_in_sign_or_currency(earlier.text, later.text)
        return Verdict(Link.UNSURE if is_apart else Link.SAME, odds)
    if odds.replaces >= sure:
        return Verdict(Link.REPLACES, odds)
    if _compete(earlier, later) and against >= (sure if earlier.is_vital else sure * SHARE_IF_TAGS_AGREE):
        return Verdict(Link.REPLACES if later.tells_a_change else Link.CLASH, odds)
    if against >= sure:
        return Verdict(Link.CLASH, odds)
    return Verdict(Link.UNSURE if against >= limits.dispute_at else None, odds)


def _may_be_one(one: Fact, other: Fact) -> bool:
    """Living in Leeds is not working in Leeds."""
    are_named = {one.attribute, other.attribute} <= set(PLACES)
    return one.entity == other.entity and not (are_named and one.attribute != other.attribute)


def _compete(earlier: Fact, later: Fact) -> bool:
    """Whether the reader's tags show two values of a one-valued attribute, or two stances on one value."""
    if (earlier.entity, earlier.attribute, earlier.context) != (later.entity, later.attribute, later.context):
        return False
    if earlier.stance != later.stance:
        return earlier.key == later.key or (later.tells_a_change and is_one_at_a_time(later.attribute))
    return later.stance > 0 and is_one_at_a_time(later.attribute) and earlier.key != later.key
