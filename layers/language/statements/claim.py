"""What the reader finds in a message: claims, and requests about what is remembered."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from layers.language.sentences import Span
from layers.language.statements.figures import unpunctuated
from layers.language.statements.grammar import has_negation
from layers.language.terms import canonical, terms

# Between a question and the answer that needs it, in a card's text.
ANSWERED = " — "
# The attribute of a plan, whose value is its day, time or place.
DETAILS = "details"


class ClaimKind(StrEnum):
    PROFILE = "profile"
    PREFERENCE = "preference"
    CONSTRAINT = "constraint"  # an allergy, a limit, a budget, a team's rule
    INSTRUCTION = "instruction"  # how the assistant should always behave
    DECISION = "decision"
    PLAN = "plan"
    RELATION = "relation"
    STATE = "state"  # true for days or weeks


class Act(StrEnum):
    """What a user can do in a message besides stating something."""

    FORGET = "forget"  # asks that something be forgotten
    PRIVATE = "private"  # says something off the record
    RETRACT = "retract"  # takes back what was just said
    PRETEND = "pretend"  # opens a role-play


class Marker(StrEnum):
    """What the speaker says about how this relates to what they said before."""

    NONE = ""
    CHANGE = "change"  # something has changed or ended
    CLARIFICATION = "clarification"  # it picks one side of a conflict
    CORRECTION = "correction"  # what was said before was never true


class RelationStep(NamedTuple):
    """One link from the speaker to someone or something: "my sister Nora" has both fields, and "Dana" only a name."""

    role: str = ""
    name: str = ""


Referent = tuple[RelationStep, ...]
SPEAKER: Referent = ()
# "She", with nobody before it to stand for.
SOMEONE: Referent = (RelationStep(),)


@dataclass(frozen=True)
class Claim:
    """One fact as the reader finds it. The semantic layer wraps it in a `Statement`, and stores that as a `Card`."""

    text: str
    about: Referent = SPEAKER
    attribute: str = ""
    """Empty if it fills none that has a name."""
    value: str = ""
    stance: int = 1
    """-1 for a dislike or a denial."""
    context: str = ""
    marker: str = Marker.NONE
    past: bool = False
    """It was once so, and is no longer."""
    kind: str = ""
    amends: bool = False
    """It has no subject, and changes a detail of something said before: "Make it 9 instead"."""
    only_ends: bool = False
    """It may well not last, so it counts only if it ends or confirms a card."""
    said: str = field(default="", compare=False)
    """Its words as they were typed, and for a change its whole sentence, whose other clauses may tell what ended."""
    mentions: tuple[Referent, ...] = field(default=(), compare=False)
    """Relatives and the like whom it names in passing."""

    @cached_property
    def value_terms(self) -> frozenset[str]:
        return frozenset(terms(self.value) or [canonical(self.value)])

    @cached_property
    def words(self) -> frozenset[str]:
        """The terms of its text."""
        return frozenset(terms(self.text))

    @cached_property
    def letters(self) -> str:
        """Its text without punctuation."""
        return unpunctuated(self.text)

    @property
    def tells_a_change(self) -> bool:
        return self.marker not in (Marker.NONE, Marker.CLARIFICATION)

    @property
    def denies(self) -> bool:
        return self.stance < 0 or has_negation(self.text)


@dataclass(frozen=True)
class Request:
    """Something that the user asks of their memory, such as to forget."""

    act: Act
    span: Span
    what: str
    """The words for what is to be forgotten. Empty if it is what was just said."""
    odds: float


class ReadSentence(NamedTuple):
    """How one sentence was read."""

    span: Span
    odds: float
    """That it holds a claim or a request."""
    kinds: tuple[str, ...]


@dataclass(frozen=True)
class Reading:
    """All that the reader finds in one text."""

    sentences: tuple[ReadSentence, ...] = ()
    claims: tuple[Claim, ...] = ()
    requests: tuple[Request, ...] = ()
    speaker: str = ""
    """A name that stands before the text, as in "[Ola]: hello"."""
