"""Which released skills a user's query is given, and in which arm."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from uuid import UUID

from layers.core.policy import Skills
from layers.procedural.canary import gets_canary
from layers.procedural.models import Arm, Skill

# A skill is withheld if the query is this much nearer to another skill, or to a kind of task that it does not serve.
NEARER = 0.12
MOST_SERVED = 2


class Withheld(StrEnum):
    BELOW_THRESHOLD = "below_threshold"
    OTHER_TASK = "other_task"
    LACKS_TOOLS = "lacks_tools"
    OTHER_ARM = "other_arm"


@dataclass(frozen=True)
class Match:
    """A released skill, as near as it is to one query."""

    id: UUID
    family: UUID
    version: int
    state: str
    canary_percent: int
    trial: int
    tools: list[str]
    similarity: float
    rival: float
    """The query's cosine to the nearest of the other kinds of task that runs have had."""
    arm: str = ""
    withheld: Withheld | None = None


def assign(matches: Sequence[Match], *, user_id: str, tools: Collection[str] | None, rules: Skills) -> list[Match]:
    """`matches` come nearest first. Both arms of a canary are entered on the same terms, so that they compare."""
    screened = [replace(match, withheld=screen(match, tools, rules)) for match in matches]
    fit = [match for match in screened if not match.withheld]
    leading = [match.family for match in fit if match.similarity > fit[0].similarity - NEARER]
    families = list(dict.fromkeys(leading))[:MOST_SERVED]
    canaries = {
        match.family: gets_canary(match.id, user_id, match.canary_percent)
        for match in fit
        if match.state == Skill.State.CANARY
    }

    def placed(match: Match) -> Match:
        if match.family not in families:
            return replace(match, withheld=Withheld.OTHER_TASK)
        is_in = canaries.get(match.family, False)
        if match.state == Skill.State.ACTIVE:
            return replace(match, withheld=Withheld.OTHER_ARM) if is_in else replace(match, arm=Arm.ACTIVE)
        return replace(match, arm=Arm.CANARY) if is_in else replace(match, arm=Arm.CONTROL, withheld=Withheld.OTHER_ARM)

    return [match if match.withheld else placed(match) for match in screened]


def screen(match: Match, tools: Collection[str] | None, rules: Skills) -> Withheld | None:
    if match.similarity < rules.least_similarity:
        return Withheld.BELOW_THRESHOLD
    if match.rival >= match.similarity + NEARER:
        return Withheld.OTHER_TASK
    return Withheld.LACKS_TOOLS if tools is not None and not set(match.tools) <= set(tools) else None
