"""What a statement claims, in a form in which two statements can be compared."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Marker(StrEnum):
    """What the speaker says about how this relates to what they said before."""

    NONE = ""
    CHANGE = "change"  # "now", "new", "any more": a one-valued attribute has a new value
    SWITCH = "switch"  # "switched to", "instead": this takes the place of something, even among many
    CLARIFICATION = "clarification"  # "actually", "to be clear"
    CORRECTION = "correction"  # "that was a typo": what came just before was never true


class Step(NamedTuple):
    """One link from the speaker to someone or something: "my sister Nora" has both fields, and "Dana" only a name."""

    role: str = ""
    name: str = ""


Referent = tuple[Step, ...]
SPEAKER: Referent = ()
# "She", with nobody before it to stand for.
SOMEONE: Referent = (Step(),)


@dataclass(frozen=True)
class Claim:
    text: str
    about: Referent = SPEAKER
    attribute: str = ""
    """Empty if the sentence has no shape that we know. Its words are then its value."""
    value: str = ""
    stance: int = 1
    """-1 for a dislike or a denial."""
    context: str = ""
    marker: Marker = Marker.NONE
    replaces: str = ""
    """The old value, where the speaker names it."""
    past: bool = False
    """It was once so, and is no longer."""
    kind: str = ""
    """The kind of card, where the shape alone shows that the sentence is lasting."""
    amends: bool = False
    """It has no subject, and changes a detail of something said before: "Make it 9 instead"."""
    only_ends: bool = False
    """It is worth a card only if it ends one: "You can suggest horror films again", but not "You can try again"."""
    reworded: bool = field(default=False, compare=False)
    """It was read through a plainer wording of the whole, so its clauses mean nothing apart."""
    mentions: tuple[Referent, ...] = field(default=(), compare=False)
    """Relatives and the like whom it names in passing."""
