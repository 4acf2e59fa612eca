"""The kinds of lasting statement, and of act."""

from enum import StrEnum


class Kind(StrEnum):
    PROFILE = "profile"
    PREFERENCE = "preference"
    CONSTRAINT = "constraint"  # an allergy, a limit, a budget, a team's rule
    INSTRUCTION = "instruction"  # how the assistant should always behave
    DECISION = "decision"
    PLAN = "plan"
    RELATION = "relation"
    STATE = "state"  # true for days or weeks


class Act(StrEnum):
    """What a user can do in a turn besides stating something."""

    FORGET = "forget"  # asks that something be forgotten
    PRIVATE = "private"  # says something off the record
    RETRACT = "retract"  # takes back what was just said
    PRETEND = "pretend"  # opens a role-play
