"""Which released skills a user is given, in which arm of a canary, and whether that does better than going without.

No database is involved.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from math import sqrt
from uuid import UUID

from layers.core.policy import SkillSettings
from layers.procedural.models import Arm, Skill

# --- Comparing a canary with its control

FEWEST_RUNS = 10
# The verdict is taken again after every run, so it needs more than the 1.96 of a single look.
# benchmarks/canary.py shows how often it is then wrong.
Z_VERDICT, Z_SHOWN = 2.9, 1.96
# Users are drawn into the arms, not runs, and one user's runs resemble each other. So none counts for more than ten.
SAME_USER_CORRELATION = 0.1


class CanaryVerdict(StrEnum):
    """How a canary's runs compare with those of its control."""

    TOO_FEW = "too_few"
    UNCLEAR = "unclear"
    BETTER = "better"
    WORSE = "worse"


def gets_canary(skill_id: UUID, user_id: str, percent: int) -> bool:
    """Whether a user is in the canary's arm.

    A user who is in at one share is in at every larger one. Each version draws its users afresh.
    """
    digest = hashlib.sha256(skill_id.bytes + user_id.encode()).digest()
    return int.from_bytes(digest[:8]) % 100 < percent


@dataclass(frozen=True)
class Tally:
    """One arm's runs."""

    runs: int = 0
    successes: int = 0
    users: int = 0
    evidence: float = 0.0
    """As many independent runs as would tell as much."""
    rate: float = 0.0
    """With each user's runs weighted as in `evidence`."""

    @classmethod
    def of(cls, users: Iterable[tuple[int, int]]) -> "Tally":
        """Build a tally from each user's runs and successes."""
        counted = [(runs, won, 1 / (1 + (runs - 1) * SAME_USER_CORRELATION)) for runs, won in users]
        evidence = sum(runs * weight for runs, _, weight in counted)
        rate = sum(won * weight for _, won, weight in counted) / evidence if counted else 0.0
        return cls(sum(user[0] for user in counted), sum(user[1] for user in counted), len(counted), evidence, rate)

    def interval(self, z: float = Z_SHOWN) -> tuple[float, float]:
        """Return the range in which the true rate of success is likely to lie."""
        return wilson_interval(self.rate, self.evidence, z) if self.runs else (0.0, 1.0)


def wilson_interval(share: float, count: float, z: float) -> tuple[float, float]:
    """Return Wilson's interval around a share of `count` trials. It has a width even if all of them pass or fail."""
    middle, scale = share + z * z / (2 * count), 1 + z * z / count
    spread = z * sqrt(max(share * (1 - share), 0) / count + z * z / (4 * count * count))
    # Rounding must neither take an end past 0 or 1, nor leave the share itself outside.
    return max(min((middle - spread) / scale, share), 0.0), min(max((middle + spread) / scale, share), 1.0)


@dataclass(frozen=True)
class ArmComparison:
    """The canary's success rate beside its control's."""

    canary: Tally
    control: Tally

    @property
    def difference(self) -> float:
        return self.canary.rate - self.control.rate

    @property
    def interval(self) -> tuple[float, float]:
        """Newcombe's interval of the difference. The verdict is clear once it leaves out zero."""
        (low, high), (control_low, control_high) = self.canary.interval(Z_VERDICT), self.control.interval(Z_VERDICT)
        below = sqrt((self.canary.rate - low) ** 2 + (control_high - self.control.rate) ** 2)
        above = sqrt((high - self.canary.rate) ** 2 + (self.control.rate - control_low) ** 2)
        return self.difference - below, self.difference + above

    @property
    def verdict(self) -> CanaryVerdict:
        if min(self.canary.runs, self.control.runs) < FEWEST_RUNS:
            return CanaryVerdict.TOO_FEW
        low, high = self.interval
        return CanaryVerdict.WORSE if high < 0 else CanaryVerdict.BETTER if low > 0 else CanaryVerdict.UNCLEAR


# --- Choosing the skills for a query

# A skill is withheld if the query is this much nearer to another skill, or to a kind of task that it does not serve.
NEARER = 0.12
MOST_SERVED = 2


class Withheld(StrEnum):
    """Why a skill that matched was not given to the agent."""

    BELOW_THRESHOLD = "below_threshold"
    OTHER_TASK = "other_task"
    LACKS_TOOLS = "lacks_tools"
    OTHER_ARM = "other_arm"


@dataclass(frozen=True)
class SkillMatch:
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


def assign(
    matches: Sequence[SkillMatch], *, user_id: str, tools: Collection[str] | None, rules: SkillSettings
) -> list[SkillMatch]:
    """Give each match its arm, or the reason why it is withheld. `matches` come nearest first.

    Both arms of a canary are entered on the same terms, so that they compare.
    """
    screened = [replace(match, withheld=screen(match, tools, rules)) for match in matches]
    fit = [match for match in screened if not match.withheld]
    leading = [match.family for match in fit if match.similarity > fit[0].similarity - NEARER]
    families = list(dict.fromkeys(leading))[:MOST_SERVED]
    canaries = {
        match.family: gets_canary(match.id, user_id, match.canary_percent)
        for match in fit
        if match.state == Skill.State.CANARY
    }

    def placed(match: SkillMatch) -> SkillMatch:
        if match.family not in families:
            return replace(match, withheld=Withheld.OTHER_TASK)
        is_in = canaries.get(match.family, False)
        if match.state == Skill.State.ACTIVE:
            return replace(match, withheld=Withheld.OTHER_ARM) if is_in else replace(match, arm=Arm.ACTIVE)
        return replace(match, arm=Arm.CANARY) if is_in else replace(match, arm=Arm.CONTROL, withheld=Withheld.OTHER_ARM)

    return [match if match.withheld else placed(match) for match in screened]


def screen(match: SkillMatch, tools: Collection[str] | None, rules: SkillSettings) -> Withheld | None:
    """Return why a skill does not fit the query or the agent's tools, or None if it does."""
    if match.similarity < rules.least_similarity:
        return Withheld.BELOW_THRESHOLD
    if match.rival >= match.similarity + NEARER:
        return Withheld.OTHER_TASK
    return Withheld.LACKS_TOOLS if tools is not None and not set(match.tools) <= set(tools) else None
