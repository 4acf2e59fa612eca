"""Whether two statements say the same, clash, or can both be true. When unsure, they can. No database is involved."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import product

from layers.language.cues import fold, has_chinese
from layers.language.statements import attributes, homes
from layers.language.statements.attributes import Cardinality
from layers.language.statements.claim import Marker
from layers.language.statements.details import detail_values, without_details
from layers.language.statements.directives import Directive, read_directive
from layers.language.statements.endings import says
from layers.language.statements.figures import differ_in_sign_or_currency, figures, unpunctuated
from layers.language.statements.grammar import phrase, without
from layers.language.statements.orders import is_order
from layers.language.statements.parsing import side_claims, spelled_out
from layers.language.terms import canonical, terms
from layers.semantic import endings, instructions

TASTES = ("likes", "prefers")
SHAPELESS = ("", "does", "is", "has", "uses")
TRANSLATION = 0.8
_LETTER = re.compile(r"\b[A-HJ-Z]\b[+-]?", re.ASCII)
_SEVERAL = re.compile(r" (?:and|or) |[,和、]")


class Link(Enum):
    SAME = auto()
    CLASH = auto()
    UNSURE = auto()
    """A clash that no stated change can settle, since part of the older statement may still hold."""


@dataclass(frozen=True)
class Fact:
    text: str
    entity: object
    attribute: str
    value: str
    stance: int
    context: str
    marker: str
    verbatim: bool = False
    """An app wrote its value by key, so every character of it counts."""

    @cached_property
    def key(self) -> frozenset[str]:
        return value_key(self.value)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(terms(self.text))

    @cached_property
    def details(self) -> dict[str, str]:
        return detail_values(self.value)

    @cached_property
    def skeleton(self) -> frozenset[str]:
        return frozenset(terms(without("light", without_details(self.value))))

    @cached_property
    def letters(self) -> str:
        return unpunctuated(self.text)

    @cached_property
    def is_order(self) -> bool:
        return not self.attribute and is_order(spelled_out(self.text))

    @property
    def tells_a_change(self) -> bool:
        return self.marker not in (Marker.NONE, Marker.CLARIFICATION)

    @cached_property
    def directive(self) -> Directive | None:
        return None if self.verbatim else read_directive(spelled_out(self.text))

    @cached_property
    def is_one_of_many(self) -> bool:
        return self.attribute == "details" and phrase("one_of_many").search(spelled_out(self.text)) is not None

    @cached_property
    def sides(self) -> list["Fact"]:
        """What it says in passing."""
        given = side_claims(self.text) if self.attribute in ("occupation", "employer") else {}
        return [replace(self, attribute=name, value=value) for name, value in given.items() if name != self.attribute]


@dataclass(frozen=True)
class Rules:
    similarity: Callable[[str, str], float]
    declared_many: Mapping[str, bool]

    def cardinality(self, attribute: str) -> Cardinality:
        if attribute not in self.declared_many:
            return attributes.cardinality(attribute)
        return Cardinality.MANY if self.declared_many[attribute] else Cardinality.CHANGING


def value_key(value: str) -> frozenset[str]:
    """A value's telling words. Single letters count, since they are sizes and blood types."""
    words = [*terms(without("light", value)), *map(fold, _LETTER.findall(value))]
    return frozenset(words or terms(value) or [fold(value)])


def compare(earlier: Fact, later: Fact, rules: Rules) -> Link | None:
    if endings.ends(later, earlier) or endings.is_undone_by(earlier, later):
        return Link.CLASH
    if earlier.entity != later.entity:
        return None
    if earlier.verbatim and later.verbatim and earlier.attribute == later.attribute:
        return Link.SAME if canonical(earlier.value) == canonical(later.value) else _as_rivals(later, rules)
    link = _by_words(earlier, later, rules)
    if link is Link.SAME and differ_in_sign_or_currency(earlier.text, later.text):
        return _as_rivals(later, rules)
    return link


def _as_rivals(later: Fact, rules: Rules) -> Link | None:
    """What two statements are that differ only in their value."""
    is_one = later.attribute == "details" or rules.cardinality(later.attribute) is not Cardinality.MANY
    return Link.CLASH if is_one and later.stance > 0 else None


def _by_words(earlier: Fact, later: Fact, rules: Rules) -> Link | None:
    if earlier.letters == later.letters:
        return Link.SAME
    if earlier.directive and later.directive:
        if instructions.goes_against(earlier.directive, later.directive):
            return Link.UNSURE if instructions.leaves_a_part(earlier.directive, later.directive) else Link.CLASH
        if earlier.stance != later.stance and (later.directive.withdraws or later.directive.options):
            return None
    elif later.directive and later.directive.withdraws:  # "Stop using Python" does not say that I have
        return None
    link = _by_claims(earlier, later, rules)
    if link is not Link.CLASH and (earlier.sides or later.sides):
        pairs = product([earlier, *earlier.sides], [later, *later.sides])
        return Link.CLASH if any(_by_claims(*pair, rules) is Link.CLASH for pair in pairs) else link
    return link


def _by_claims(earlier: Fact, later: Fact, rules: Rules) -> Link | None:
    if later.entity is None or not _contexts_meet(earlier, later):
        return None
    if earlier.stance != later.stance:
        return _opposed(earlier, later)
    if _family(earlier) != _family(later):
        return None
    if later.attribute == "details":
        return _by_details(earlier, later)
    if later.attribute == "home" and earlier.key != later.key:
        has_moved = later.tells_a_change
        if homes.may_be_one(earlier.value, later.value, has_moved=has_moved):
            return Link.UNSURE if has_moved and homes.may_be_outside(earlier.value, later.value) else None
    if earlier.key == later.key and (later.attribute not in SHAPELESS or _same_verb(earlier, later)):
        return Link.SAME
    return _different_values(earlier, later, rules) if later.stance > 0 else None


def _family(fact: Fact) -> str:
    return "likes" if fact.attribute in TASTES else fact.attribute


def _same_verb(earlier: Fact, later: Fact) -> bool:
    """A key leaves light verbs out, but watching tennis is not playing it."""
    return set(terms(earlier.value)) == set(terms(later.value)) and earlier.details == later.details


def _contexts_meet(earlier: Fact, later: Fact) -> bool:
    if set(terms(earlier.context)) == set(terms(later.context)):
        return True
    # "We switched to MySQL" need not say again that it is the backend that did.
    is_general = not later.context and (attributes.is_tool(later.attribute) or later.stance < 0)
    return is_general and bool(later.marker)


def _opposed(earlier: Fact, later: Fact) -> Link | None:
    both_shapeless = earlier.attribute in SHAPELESS and later.attribute in SHAPELESS
    is_same_matter = _family(earlier) == _family(later) or both_shapeless
    if (
        is_same_matter
        and earlier.key == later.key
        and (not both_shapeless or later.marker or _same_verb(earlier, later))
    ):
        return Link.CLASH
    if is_same_matter and earlier.attribute in TASTES and later.key < earlier.key and _SEVERAL.search(earlier.value):
        return Link.UNSURE
    if later.stance > 0 or not later.marker:
        return None
    if (earlier.attribute in TASTES) != (later.attribute in TASTES):  # "I love jogging", and "I have stopped jogging"
        return Link.CLASH if earlier.key == later.key and later.attribute == "does" else None
    if not (is_same_matter or later.attribute in SHAPELESS):
        return None
    # Something was given up: "I quit the choir" ends "I sing in a choir on Mondays", and "I sold my car" the car.
    named = attributes.attribute_named(without("possessive", later.value))
    named = "car" if says("the_car", later.value) else named
    if named and earlier.attribute in (named, "employer" if named == "occupation" else named):
        return Link.CLASH
    if later.key <= (earlier.key if later.attribute in TASTES else earlier.words) or earlier.key == later.key:
        return Link.UNSURE if _SEVERAL.search(earlier.value) else Link.CLASH
    return None


def _by_details(earlier: Fact, later: Fact) -> Link | None:
    if any(earlier.details.get(name, value) != value for name, value in later.details.items()):
        return None if _is_another_occasion(earlier, later) else Link.CLASH
    if later.marker and later.details.keys() == {"number"} and "number" not in earlier.details:  # "moved to 9"
        return Link.CLASH
    return Link.SAME if later.details.keys() <= earlier.details.keys() and later.skeleton <= earlier.words else None


def _is_another_occasion(earlier: Fact, later: Fact) -> bool:
    """ "A meeting" is one of many, and "the meeting" the one that was spoken of."""
    amends = later.marker in (Marker.SWITCH, Marker.CORRECTION, Marker.CLARIFICATION)
    if amends or phrase("replanned").search(later.text):
        return False
    is_one_more = phrase("one_more").search(later.text) is not None
    return is_one_more or (later.is_one_of_many and not later.marker)


def _different_values(earlier: Fact, later: Fact, rules: Rules) -> Link | None:
    changes = later.tells_a_change
    if earlier.attribute == later.attribute == "prefers" and not rules.declared_many.get("prefers"):
        return Link.CLASH if attributes.are_alternatives(earlier.value, later.value) else None
    if earlier.is_order and later.is_order and attributes.are_alternatives(earlier.value, later.value):
        first, second = (set(terms(attributes.without_alternatives(fact.value))) for fact in (earlier, later))
        return Link.CLASH if first == second else None
    if rules.cardinality(later.attribute) is Cardinality.MANY:
        # "I swim on Thursdays now": the same words around another day, time or number.
        is_retimed = earlier.skeleton == later.skeleton and earlier.details.keys() == later.details.keys()
        return Link.CLASH if changes and is_retimed and later.skeleton and earlier.details != later.details else None
    if _is_respelled(earlier, later, rules):
        return Link.SAME
    if changes:
        return Link.CLASH
    if later.attribute == "occupation" and any(phrase("aside").match(fact.text) for fact in (earlier, later)):
        return None  # an engineer may also ask "as a manager"
    first_figures, second_figures = figures(earlier.value).keys(), figures(later.value).keys()
    if first_figures - second_figures and second_figures - first_figures:  # the 5 of 1.5 is no part of its value
        return Link.CLASH
    if later.key < earlier.key:
        return Link.SAME
    is_narrower = earlier.key < later.key or attributes.is_region(earlier.value) != attributes.is_region(later.value)
    return None if is_narrower else Link.CLASH


def _is_respelled(earlier: Fact, later: Fact, rules: Rules) -> bool:
    if earlier.details or later.details:
        # Only the first detail of each type is read, so a value of several numbers cannot be judged by them.
        is_single = "day" in later.details or all(
            len(re.findall(r"\d[\d,]*", fact.value)) <= 1 for fact in (earlier, later)
        )
        return is_single and (earlier.details, earlier.skeleton) == (later.details, later.skeleton)
    is_translation = has_chinese(earlier.value) != has_chinese(later.value)
    return is_translation and rules.similarity(earlier.value, later.value) >= TRANSLATION
