"""Pairs for the judge from the reader's examples, whose tags tell how two plain claims relate."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from layers.language.lexicon import has_chinese
from layers.language.terms import terms
from training.pairs import Link, Pair
from training.turns import Turn

# A person has one of each at a time. With the others, such as an occupation, a second value may be no clash.
ONE_AT_A_TIME = ("home", "employer", "name", "age", "birthday", "hometown", "phone", "email", "manager")
# Two claims with different attributes of one group may well bear on each other.
GROUPS = (
    {"home", "address", "hometown", "employer", "school"},
    {"employer", "occupation", "manager", "school"},
    {"age", "birthday", "school"},
    {"diet", "allergy", "health", "medication"},
    {"partner", "child", "parent", "sibling", "friend"},
)
VAGUE = ("other", "has", "does", "likes", "prefers", "uses")
LONGEST = 60


class Told(NamedTuple):
    text: str
    attribute: str
    value: str
    is_change: bool
    is_own: bool


def slot_pairs(turns: Sequence[Turn], count: int, chance: random.Random) -> list[Pair]:
    """Some give another value of one attribute. The others tell of another attribute, or another person's."""
    by_slot: dict[tuple[str, bool], list[Told]] = defaultdict(list)
    for one in _plain_claims(turns):
        by_slot[one.attribute, has_chinese(one.text)].append(one)
    every = [one for some in by_slot.values() for one in some]
    olds = [one for one in every if one.is_own and one.attribute in ONE_AT_A_TIME and _is_a_name(one)]
    found: dict[tuple[str, str], Pair] = {}
    for old in chance.choices(olds, k=2 * count):
        is_same_slot = chance.random() < 0.7
        new = chance.choice(by_slot[old.attribute, has_chinese(old.text)] if is_same_slot else every)
        if link := _link(old, new):
            found[old.text, new.text] = Pair(old.text, new.text, link)
    return list(found.values())[:count]


def _plain_claims(turns: Sequence[Turn]) -> list[Told]:
    return [
        Told(claim.span.of(turn.text), claim.attribute, value.of(turn.text), bool(claim.flags), not claim.part("about"))
        for turn in turns
        for claim in turn.claims
        if (value := claim.part("value")) and claim.flags <= {"change", "fix"} and not claim.part("context")
        if claim.attribute not in VAGUE and claim.kind not in ("state", "plan", "instruction")
        if len(claim.span.of(turn.text)) <= LONGEST
    ]


def _link(old: Told, new: Told) -> Link | None:
    """None where the tags do not tell."""
    if old.attribute != new.attribute:
        is_akin = any({old.attribute, new.attribute} <= group for group in GROUPS)
        return None if is_akin and new.is_change else Link.STANDS_BESIDE
    if not new.is_own:
        return Link.STANDS_BESIDE
    if not _is_a_name(new) or set(terms(old.value)) & set(terms(new.value)):
        return None
    return Link.REPLACES if new.is_change else Link.CONFLICTS


def _is_a_name(one: Told) -> bool:
    """A home in "a small flat" does not clash with one in Leeds."""
    if one.attribute not in ("home", "hometown", "employer"):
        return True
    return len(one.value) <= 2 if has_chinese(one.value) else one.value.istitle() and " " not in one.value
