"""Comparing a new statement with a user's cards: whether it repeats, replaces or clashes with each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from layers.core.policy import CardSettings
from layers.language.entities import find_entities
from layers.language.lexicon import has_chinese
from layers.language.model_io import JudgeOdds, Vector
from layers.language.restatements import is_in_the_same_words
from layers.language.statements.attributes import is_one_at_a_time, topic_of
from layers.language.statements.claim import Marker
from layers.language.statements.figures import differ_in_sign_or_currency, figures, numbers_in, unpunctuated
from layers.language.statements.grammar import has_negation
from layers.language.terms import canonical, terms
from layers.semantic.models import CardKind

# --- Whether a later statement repeats an earlier one, replaces it or clashes with it. No database is involved. The
# judge gives the odds. What is known for certain comes first: whose statements they are, and declared attributes.

TASTES = ("likes", "prefers")
SHAPELESS = ("", "does", "is", "has", "uses")
# How the context of a passing state begins.
UNTIL = "until "
# Attributes whose values often share a name.
PLACES = ("home", "hometown", "employer", "school")
# Where the reader's tags point the same way, the judge needs only this share of the usual odds.
SHARE_IF_TAGS_AGREE = 0.5
# Where the tags or the words point the other way, it needs these.
CERTAIN = 0.95


class Link(Enum):
    SAME = auto()
    REPLACES = auto()
    CLASH = auto()
    """They cannot both hold, and the later one does not say that anything has changed."""
    UNSURE = auto()
    """They may clash, and only a person or the user can tell."""


class Judgement(NamedTuple):
    link: Link | None
    """None if both can be true."""
    odds: JudgeOdds | None = None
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
    said: str = field(default="", compare=False)
    """Of a new statement, the words that the judge reads in place of its text."""
    is_doubtful: bool = False
    """The reader does not expect it to last."""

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
    def denies(self) -> bool:
        return self.stance < 0 or has_negation(self.text)

    @property
    def is_vital(self) -> bool:
        """An allergy, a medication or a hard rule."""
        is_a_rule = self.kind in (CardKind.CONSTRAINT, CardKind.RULE) and self.attribute in ("", "does")
        return is_a_rule or (self.attribute in ("allergy", "medication") and self.stance > 0)


@dataclass(frozen=True)
class Rules:
    judge: Callable[[list[tuple[str, str]]], list[JudgeOdds]]
    vectors: Callable[[Sequence[str]], list[Vector]]
    declared_many: Mapping[str, bool]
    thresholds: CardSettings


def verdicts(pairs: Sequence[tuple[Fact, Fact]], rules: Rules) -> list[Judgement]:
    """Each pair is an earlier and a later statement."""
    asked = for_the_judge(pairs, rules)
    odds = iter(rules.judge(asked) if asked else [])
    return [
        _without_the_judge(*pair, rules) or Judgement(_by_odds(*pair, (its := next(odds)), rules.thresholds), its)
        for pair in pairs
    ]


def for_the_judge(pairs: Sequence[tuple[Fact, Fact]], rules: Rules) -> list[tuple[str, str]]:
    """The words of those pairs that nothing else decides."""
    undecided = (pair for pair in pairs if _without_the_judge(*pair, rules) is None)
    return [(earlier.text, later.said or later.text) for earlier, later in undecided]


def adds_a_detail(new: Fact, kept: Fact, odds: JudgeOdds | None = None) -> bool:
    """Whether a number or a name would be lost if the one card stood for both. A sure judge may know a synonym."""
    if not numbers_in(new.text) <= numbers_in(kept.text):
        return True
    if odds and odds.repeats >= CERTAIN:
        return False
    names = find_entities(new.text) if has_chinese(new.text) == has_chinese(kept.text) else []
    return any(kept.words.isdisjoint(terms(name)) for name in names)


def differ_in_small_words(one: Fact, other: Fact) -> bool:
    """Whether one has the other's terms or letters and is worded otherwise, as "before work" and "after work" are."""
    is_within = one.words <= other.words or other.words <= one.words or sorted(one.letters) == sorted(other.letters)
    return is_within and one.letters != other.letters and not is_in_the_same_words(one.text, other.text)


def may_bear_on(one: Fact, other: Fact) -> bool:
    """Two people's "I" are never one, and neither are two people's homes."""
    if one.entity == other.entity and one.entity is not None:
        return True
    return one.speaker == other.speaker and (
        one.attribute != other.attribute or one.attribute in ("details", *SHAPELESS)
    )


def _without_the_judge(earlier: Fact, later: Fact, rules: Rules) -> Judgement | None:
    if not may_bear_on(earlier, later):
        return Judgement(None)
    is_one_slot = earlier.entity == later.entity and earlier.attribute == later.attribute
    if is_one_slot and earlier.verbatim and later.verbatim:
        is_same = canonical(earlier.value) == canonical(later.value)
        return Judgement(Link.SAME if is_same else _as_rivals(later, rules))
    if earlier.entity == later.entity and _bare(earlier.letters) == _bare(later.letters):
        is_same = earlier.letters == later.letters and not differ_in_sign_or_currency(earlier.text, later.text)
        if is_same or figures(later.text) or is_one_at_a_time(later.attribute):  # one may know both C++ and C#
            return Judgement(Link.SAME if is_same else _as_rivals(later, rules))
    if later.context.startswith(UNTIL) and not earlier.context.startswith(UNTIL):
        return Judgement(None)
    if is_one_slot and later.attribute in rules.declared_many and earlier.stance == later.stance == 1:
        if earlier.key == later.key:
            return Judgement(Link.SAME) if earlier.verbatim or later.verbatim else None
        if not (earlier.key < later.key or later.key < earlier.key) and earlier.context == later.context:
            return Judgement(_as_rivals(later, rules))
    return None


def _bare(letters: str) -> str:
    """The judge cannot be trusted to see that 1.5 is not 15, nor A- A."""
    return "".join(filter(str.isalnum, letters))


def _as_rivals(later: Fact, rules: Rules) -> Link | None:
    """What two statements are that differ only in their value."""
    if rules.declared_many.get(later.attribute):
        return None
    return Link.REPLACES if later.tells_a_change else Link.CLASH


def _by_odds(earlier: Fact, later: Fact, odds: JudgeOdds, limits: CardSettings) -> Link | None:
    """The reader is a second witness. With its tags the judge needs lower odds, and without them higher."""
    if odds.repeats >= limits.merge_at:
        return _as_a_repeat(earlier, later, is_certain=odds.repeats >= CERTAIN)
    if _ends_something_else(earlier, later) or (later.is_doubtful and not later.tells_a_change):
        return None
    against = odds.replaces + odds.conflicts
    is_slight = later.is_doubtful or (
        later.kind == CardKind.STATE and earlier.kind not in (CardKind.STATE, CardKind.PLAN)
    )
    needs_more, most = earlier.is_vital or is_slight, max(limits.end_vital_at, limits.replace_at)
    if _compete(earlier, later) and against >= (most if needs_more else limits.replace_at * SHARE_IF_TAGS_AGREE):
        return Link.REPLACES if later.tells_a_change or odds.replaces >= most else Link.CLASH
    if _are_of_other_matters(earlier, later) and against < CERTAIN:
        return None
    if odds.replaces >= (most if needs_more or not later.tells_a_change else limits.replace_at):
        return Link.REPLACES
    if odds.conflicts >= most and not is_slight:
        return Link.CLASH
    if later.tells_a_change or earlier.kind == later.kind == CardKind.INSTRUCTION:
        return Link.UNSURE if against >= limits.dispute_at else None
    return Link.UNSURE if odds.conflicts >= max(limits.dispute_at, limits.replace_at) or against >= most else None


def _as_a_repeat(earlier: Fact, later: Fact, *, is_certain: bool) -> Link | None:
    first, second = figures(earlier.text).keys(), figures(later.text).keys()
    if (first - second and second - first) or differ_in_sign_or_currency(earlier.text, later.text):
        return Link.UNSURE
    if earlier.key == later.key and earlier.stance != later.stance and earlier.kind != CardKind.INSTRUCTION:
        return Link.UNSURE
    if earlier.attribute != later.attribute and {earlier.attribute, later.attribute} <= set(PLACES):
        return None
    is_plain = earlier.entity == later.entity and not differ_in_small_words(earlier, later)
    return Link.SAME if is_plain or is_certain else None


def _ends_something_else(earlier: Fact, later: Fact) -> bool:
    """An order to the assistant ends no fact of a life, and being laid off from Uber no job at Stripe."""
    if later.kind == CardKind.INSTRUCTION:
        return earlier.kind in (CardKind.PROFILE, CardKind.RELATION) and earlier.attribute != "name"
    if later.stance > 0 or earlier.attribute != later.attribute or not is_one_at_a_time(later.attribute):
        return False
    are_names = all(fact.value in find_entities(fact.text) for fact in (earlier, later))
    return are_names and later.key.isdisjoint(earlier.words)


def _are_of_other_matters(earlier: Fact, later: Fact) -> bool:
    """Whether the reader's tags put them in different topics, as a home and a test runner are."""
    topics = [topic_of(fact.attribute) for fact in (earlier, later)]
    return all(topics) and topics[0] != topics[1]


def _compete(earlier: Fact, later: Fact) -> bool:
    """Whether the reader's tags show two values of a one-valued attribute, two stances, or a changed order."""
    if earlier.kind == later.kind == CardKind.INSTRUCTION:
        return later.tells_a_change and earlier.context == later.context
    if (earlier.entity, earlier.attribute, earlier.context) != (later.entity, later.attribute, later.context):
        return False
    if earlier.key == later.key and earlier.denies != later.denies:
        return True
    if earlier.stance != later.stance:
        return earlier.key == later.key or (later.tells_a_change and is_one_at_a_time(later.attribute))
    return later.stance > 0 and is_one_at_a_time(later.attribute) and earlier.key != later.key


# --- Which of a user's cards a new statement is compared with. The judge is too slow to be asked about them all.

# How many cards a statement meets, and from what score. A change often shares no word with what it ends.
FOR_A_CHANGE, FOR_A_STATEMENT = (6, 0.15), (2, 0.5)
# The same where the reader does not expect it to last.
FOR_A_DOUBTFUL_CHANGE, FOR_A_DOUBTFUL_STATEMENT = (2, 0.3), (1, 0.8)
# With no more cards than this, all are compared.
FEW = 2
# What each adds to the cosine.
SAME_ATTRIBUTE, SHARED_WORDS = 0.35, 0.4


def nearest(new: Fact, held: Sequence[Fact], rules: Rules) -> list[int]:
    """Their places in `held`, the nearest first. Any with the same words or declared attribute is among them."""
    places = [place for place, one in enumerate(held) if may_bear_on(one, new)]
    if len(places) <= FEW:
        return places
    own, *others = rules.vectors([new.text, *(held[place].text for place in places)])
    cosines = (np.stack(others) @ own).tolist()
    scores = {place: cosine + _kinship(held[place], new) for place, cosine in zip(places, cosines, strict=True)}
    most, least = _reach(new)
    ranked = sorted(places, key=scores.__getitem__, reverse=True)
    return [
        place
        for rank, place in enumerate(ranked)
        if (rank < most and scores[place] >= least) or _must_meet(held[place], new, rules)
    ]


def _reach(new: Fact) -> tuple[int, float]:
    if new.is_doubtful:
        return FOR_A_DOUBTFUL_CHANGE if new.marker else FOR_A_DOUBTFUL_STATEMENT
    return FOR_A_CHANGE if new.marker else FOR_A_STATEMENT


def _kinship(old: Fact, new: Fact) -> float:
    shared = len(old.words & new.words) / max(min(len(old.words), len(new.words)), 1)
    is_telling = new.attribute not in (*SHAPELESS, *TASTES, "details") and old.entity == new.entity
    is_one_topic = old.attribute == new.attribute or topic_of(old.attribute) == topic_of(new.attribute) != ""
    return SHARED_WORDS * shared + (SAME_ATTRIBUTE if is_telling and is_one_topic else 0)


def _must_meet(old: Fact, new: Fact, rules: Rules) -> bool:
    is_declared = new.attribute in rules.declared_many and (old.entity, old.attribute) == (new.entity, new.attribute)
    return is_declared or old.letters == new.letters
