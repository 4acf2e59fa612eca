"""What can become of a candidate."""

from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

from layers.recall.ranking import Candidate


class Outcome(StrEnum):
    LOADED = "loaded"
    BELOW_THRESHOLD = "below_threshold"
    OVER_BUDGET = "over_budget"
    OUTDATED = "outdated"
    SAYS_NOTHING = "says_nothing"
    LOOK_ALIKE = "look_alike"
    DUPLICATE = "duplicate"
    COVERED = "covered"
    ECHO = "echo"
    IN_WINDOW = "in_window"
    RULED_OUT = "ruled_out"
    OTHER_TASK = "other_task"
    LACKS_TOOLS = "lacks_tools"
    OTHER_ARM = "other_arm"
    FORGOTTEN = "forgotten"
    MASKED = "masked"
    PAST_LIMIT = "past_limit"


@dataclass(frozen=True)
class Decision:
    candidate: Candidate
    outcome: Outcome
    tokens: int = 0
    because_of: UUID | None = None
    """The memory that it repeats, or the one that brought it along."""
