"""The kinds of lasting statement."""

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
