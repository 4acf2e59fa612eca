"""Comparing two statements: whether the later repeats the earlier, replaces it or clashes with it.

What is known for certain comes first: whose statements they are, and declared attributes. The judge gives odds on the
rest. No database is involved.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from layers.core.policy import CardSettings
from layers.language.entities import find_entities
from layers.language.lexicon import has_chinese
from layers.language.model_io import JudgeOdds, Vector
from layers.language.restatements import is_in_the_same_words
from layers.language.statements.attributes import is_one_at_a_time, topic_of
from layers.language.statements.claim import DETAILS, Claim
from layers.language.statements.figures import differ_in_sign_or_currency, figures, numbers_in
from layers.language.terms import canonical, terms
from layers.semantic.models import CardKind
from layers.semantic.statements import UNTIL, Statement

TASTES = ("likes", "prefers")
SHAPELESS = ("", "does", "is", "has", "uses")
# Attributes whose values often share a name.
PLACES = ("home", "hometown", "employer", "school")
# Where the reader's tags point the same way, the judge needs only this share of the usual odds.
SHARE_IF_TAGS_AGREE = 0.5
# Where the tags or the words point the other way, it needs these.
CERTAIN = 0.95


class Link(Enum):
    """How a later statement bears on an earlier one."""

    SAME = auto()
    REPLACES = auto()
    CLASH = auto()
    """They cannot both hold, and the later one does not say that anything has changed."""
    UNSURE = auto()
    """They may clash, and only a person or the user can tell."""


class Judgement(NamedTuple):
    """The outcome of comparing one pair."""

    link: Link | None
    """None if both can be true."""
    odds: JudgeOdds | None = None
    """None if the judge was not asked."""


@dataclass(frozen=True)
class Rules:
    """The models and settings by which statements are compared. `cards.rules_for` loads a workspace's."""

    judge: Callable[[list[tuple[str, str]]], list[JudgeOdds]]
    vectors: Callable[[Sequence[str]], list[Vector]]
    declared_many: Mapping[str, bool]
    thresholds: CardSettings


def verdicts(pairs: Sequence[tuple[Statement, Statement]], rules: Rules) -> list[Judgement]:
    """Compare each pair of an earlier and a later statement."""
    asked = for_the_judge(pairs, rules)
    odds = iter(rules.judge(asked) if asked else [])
    return [
        _without_the_judge(*pair, rules) or Judgement(_by_odds(*pair, (its := next(odds)), rules.thresholds), its)
        for pair in pairs
    ]


def for_the_judge(pairs: Sequence[tuple[Statement, Statement]], rules: Rules) -> list[tuple[str, str]]:
    """Return the words of those pairs that nothing else decides."""
    undecided = (pair for pair in pairs if _without_the_judge(*pair, rules) is None)
    return [(earlier.claim.text, later.claim.said or later.claim.text) for earlier, later in undecided]


def adds_a_detail(new: Claim, kept: Claim, odds: JudgeOdds | None = None) -> bool:
    """Whether a number or a name would be lost if the one card stood for both. A sure judge may know a synonym."""
    if not numbers_in(new.text) <= numbers_in(kept.text):
        return True
    if odds and odds.repeats >= CERTAIN:
        return False
    names = find_entities(new.text) if has_chinese(new.text) == has_chinese(kept.text) else []
    return any(kept.words.isdisjoint(terms(name)) for name in names)


def differ_in_small_words(one: Claim, other: Claim) -> bool:
    """Whether one has the other's terms or letters and is worded otherwise, as "before work" and "after work" are."""
    is_within = one.words <= other.words or other.words <= one.words or sorted(one.letters) == sorted(other.letters)
    return is_within and one.letters != other.letters and not is_in_the_same_words(one.text, other.text)


def may_bear_on(one: Statement, other: Statement) -> bool:
    """Whether the two are worth comparing. Two people's "I" are never one, and neither are two people's homes."""
    if one.about_id == other.about_id and one.about_id is not None:
        return True
    attribute = one.claim.attribute
    return one.said_by == other.said_by and (attribute != other.claim.attribute or attribute in (DETAILS, *SHAPELESS))


def _without_the_judge(earlier: Statement, later: Statement, rules: Rules) -> Judgement | None:
    """Decide a pair by what is known for certain. Return None if that takes the judge."""
    if not may_bear_on(earlier, later):
        return Judgement(None)
    old, new = earlier.claim, later.claim
    is_about_the_same = earlier.about_id == later.about_id
    is_one_slot = is_about_the_same and old.attribute == new.attribute
    if is_one_slot and earlier.is_by_key and later.is_by_key:
        is_same = canonical(old.value) == canonical(new.value)
        return Judgement(Link.SAME if is_same else _as_rivals(new, rules))
    if is_about_the_same and _without_signs(old.letters) == _without_signs(new.letters):
        is_same = old.letters == new.letters and not differ_in_sign_or_currency(old.text, new.text)
        if is_same or figures(new.text) or is_one_at_a_time(new.attribute):  # one may know both C++ and C#
            return Judgement(Link.SAME if is_same else _as_rivals(new, rules))
    if new.context.startswith(UNTIL) and not old.context.startswith(UNTIL):
        return Judgement(None)
    if is_one_slot and new.attribute in rules.declared_many and old.stance == new.stance == 1:
        if old.value_terms == new.value_terms:
            return Judgement(Link.SAME) if earlier.is_by_key or later.is_by_key else None
        is_narrower = old.value_terms < new.value_terms or new.value_terms < old.value_terms
        if not is_narrower and old.context == new.context:
            return Judgement(_as_rivals(new, rules))
    return None


def _without_signs(letters: str) -> str:
    """Keep only letters and digits, to find pairs such as 1.5 and 15, or A- and A, that the judge may take for one."""
    return "".join(filter(str.isalnum, letters))


def _as_rivals(later: Claim, rules: Rules) -> Link | None:
    """Return the link between two statements that differ only in their value."""
    if rules.declared_many.get(later.attribute):
        return None
    return Link.REPLACES if later.tells_a_change else Link.CLASH


def _by_odds(earlier: Statement, later: Statement, odds: JudgeOdds, limits: CardSettings) -> Link | None:
    """Turn the judge's odds into a link. Where the reader's tags agree it needs lower odds, and otherwise higher."""
    if odds.repeats >= limits.merge_at:
        return _as_a_repeat(earlier, later, is_certain=odds.repeats >= CERTAIN)
    tells_a_change, is_doubtful = later.claim.tells_a_change, later.claim.only_ends
    if _ends_something_else(earlier, later) or (is_doubtful and not tells_a_change):
        return None
    against = odds.replaces + odds.conflicts
    is_slight = is_doubtful or (later.kind == CardKind.STATE and earlier.kind not in (CardKind.STATE, CardKind.PLAN))
    needs_more, most = earlier.is_vital or is_slight, max(limits.end_vital_at, limits.replace_at)
    if _compete(earlier, later) and against >= (most if needs_more else limits.replace_at * SHARE_IF_TAGS_AGREE):
        return Link.REPLACES if tells_a_change or odds.replaces >= most else Link.CLASH
    if _are_of_other_topics(earlier.claim, later.claim) and against < CERTAIN:
        return None
    if odds.replaces >= (most if needs_more or not tells_a_change else limits.replace_at):
        return Link.REPLACES
    if odds.conflicts >= most and not is_slight:
        return Link.CLASH
    if tells_a_change or earlier.kind == later.kind == CardKind.INSTRUCTION:
        return Link.UNSURE if against >= limits.dispute_at else None
    return Link.UNSURE if odds.conflicts >= max(limits.dispute_at, limits.replace_at) or against >= most else None


def _as_a_repeat(earlier: Statement, later: Statement, *, is_certain: bool) -> Link | None:
    """Check a pair that the judge takes for a repeat against its figures, stances and attributes."""
    old, new = earlier.claim, later.claim
    first, second = figures(old.text).keys(), figures(new.text).keys()
    if (first - second and second - first) or differ_in_sign_or_currency(old.text, new.text):
        return Link.UNSURE
    if old.value_terms == new.value_terms and old.stance != new.stance and earlier.kind != CardKind.INSTRUCTION:
        return Link.UNSURE
    if old.attribute != new.attribute and {old.attribute, new.attribute} <= set(PLACES):
        return None
    is_plain = earlier.about_id == later.about_id and not differ_in_small_words(old, new)
    return Link.SAME if is_plain or is_certain else None


def _ends_something_else(earlier: Statement, later: Statement) -> bool:
    """Whether what the later one ends cannot be the earlier one.

    An order to the assistant ends no fact of a life, and being laid off from Uber no job at Stripe.
    """
    old, new = earlier.claim, later.claim
    if later.kind == CardKind.INSTRUCTION:
        return earlier.kind in (CardKind.PROFILE, CardKind.RELATION) and old.attribute != "name"
    if new.stance > 0 or old.attribute != new.attribute or not is_one_at_a_time(new.attribute):
        return False
    are_names = all(claim.value in find_entities(claim.text) for claim in (old, new))
    return are_names and new.value_terms.isdisjoint(old.words)


def _are_of_other_topics(old: Claim, new: Claim) -> bool:
    """Whether the reader's tags put them in different topics, as a home and a test runner are."""
    topics = [topic_of(claim.attribute) for claim in (old, new)]
    return all(topics) and topics[0] != topics[1]


def _compete(earlier: Statement, later: Statement) -> bool:
    """Whether the reader's tags show two values of a one-valued attribute, two stances, or a changed order."""
    old, new = earlier.claim, later.claim
    if earlier.kind == later.kind == CardKind.INSTRUCTION:
        return new.tells_a_change and old.context == new.context
    if (earlier.about_id, old.attribute, old.context) != (later.about_id, new.attribute, new.context):
        return False
    has_one_value = old.value_terms == new.value_terms
    if has_one_value and old.denies != new.denies:
        return True
    if old.stance != new.stance:
        return has_one_value or (new.tells_a_change and is_one_at_a_time(new.attribute))
    return new.stance > 0 and is_one_at_a_time(new.attribute) and not has_one_value


# --- Choosing the cards that a new statement meets, since the judge is too slow to be asked about them all

# How many cards a statement meets, and from what score. A change often shares no word with what it ends.
FOR_A_CHANGE, FOR_A_STATEMENT = (6, 0.15), (2, 0.5)
# The same where the reader does not expect it to last.
FOR_A_DOUBTFUL_CHANGE, FOR_A_DOUBTFUL_STATEMENT = (2, 0.3), (1, 0.8)
# With no more cards than this, all are compared.
FEW = 2
# What each adds to the cosine.
SAME_ATTRIBUTE, SHARED_WORDS = 0.35, 0.4
# Attributes that unrelated statements share.
_UNTELLING = (*SHAPELESS, *TASTES, DETAILS)


def nearest(new: Statement, held: Sequence[Statement], rules: Rules) -> list[int]:
    """Return the places in `held` of those worth comparing, the nearest first.

    Any with the same words or declared attribute is among them.
    """
    places = [place for place, one in enumerate(held) if may_bear_on(one, new)]
    if len(places) <= FEW:
        return places
    own, *others = rules.vectors([new.claim.text, *(held[place].claim.text for place in places)])
    cosines = (np.stack(others) @ own).tolist()
    topic = topic_of(new.claim.attribute)
    scores = {place: cosine + _kinship(held[place], new, topic) for place, cosine in zip(places, cosines, strict=True)}
    most, least = _reach(new.claim)
    ranked = sorted(places, key=scores.__getitem__, reverse=True)
    return [
        place
        for rank, place in enumerate(ranked)
        if (rank < most and scores[place] >= least) or _must_meet(held[place], new, rules)
    ]


def _reach(new: Claim) -> tuple[int, float]:
    """Return how many cards the claim meets, and from what score."""
    if new.only_ends:
        return FOR_A_DOUBTFUL_CHANGE if new.marker else FOR_A_DOUBTFUL_STATEMENT
    return FOR_A_CHANGE if new.marker else FOR_A_STATEMENT


def _kinship(held: Statement, statement: Statement, topic: str) -> float:
    """Return what shared words and a shared topic add to the cosine of the two. `topic` is the new statement's."""
    old, new = held.claim, statement.claim
    shared = len(old.words & new.words) / max(min(len(old.words), len(new.words)), 1)
    is_telling = new.attribute not in _UNTELLING and held.about_id == statement.about_id
    is_one_topic = is_telling and (old.attribute == new.attribute or topic_of(old.attribute) == topic != "")
    return SHARED_WORDS * shared + (SAME_ATTRIBUTE if is_one_topic else 0)


def _must_meet(held: Statement, statement: Statement, rules: Rules) -> bool:
    """Whether the two fill one declared attribute or have the same words, and so are compared whatever their score."""
    old, new = held.claim, statement.claim
    is_declared = new.attribute in rules.declared_many and old.attribute == new.attribute
    return (is_declared and held.about_id == statement.about_id) or old.letters == new.letters
