"""How often a canary's verdict is wrong, by simulation: `.venv/bin/python -m benchmarks.canary`."""

import random
from collections import Counter
from statistics import median

from layers.procedural.canary import ArmComparison, CanaryVerdict, Tally

TRIALS, RUNS, USERS, SHARE = 1000, 1000, 300, 0.2
CONTROL_RATE = 0.7
# Each user has a success rate of their own, drawn from a beta distribution of this weight.
USER_WEIGHT = 9


def first_verdict(canary_rate: float, dice: random.Random) -> tuple[CanaryVerdict, int]:
    """The verdict is taken after every run, as the hub takes it. A few users make most of the runs."""
    arms = [dice.random() < SHARE for _ in range(USERS)]
    means = [canary_rate if arm else CONTROL_RATE for arm in arms]
    rates = [dice.betavariate(USER_WEIGHT * mean, USER_WEIGHT * (1 - mean)) for mean in means]
    seen: dict[bool, dict[int, tuple[int, int]]] = {True: {}, False: {}}
    tallies = {True: Tally(), False: Tally()}
    for number, user in enumerate(dice.choices(range(USERS), [1 / (rank + 10) for rank in range(USERS)], k=RUNS)):
        runs, won = seen[arms[user]].get(user, (0, 0))
        seen[arms[user]][user] = runs + 1, won + (dice.random() < rates[user])
        tallies[arms[user]] = Tally.of(seen[arms[user]].values())
        if (verdict := ArmComparison(tallies[True], tallies[False]).verdict) in (
            CanaryVerdict.WORSE,
            CanaryVerdict.BETTER,
        ):
            return verdict, number + 1
    return CanaryVerdict.UNCLEAR, RUNS


def main() -> None:
    dice = random.Random(0)
    for rate in (0.3, 0.5, 0.6, 0.7, 0.8, 0.9):
        ends = [first_verdict(rate, dice) for _ in range(TRIALS)]
        verdicts = Counter(verdict for verdict, _ in ends)
        runs = median(number for verdict, number in ends if verdict is not CanaryVerdict.UNCLEAR)
        print(
            f"canary {rate:.0%} against {CONTROL_RATE:.0%}: withdrawn {verdicts[CanaryVerdict.WORSE] / TRIALS:.1%}, "
            f"suggested {verdicts[CanaryVerdict.BETTER] / TRIALS:.1%}, after a median of {runs:.0f} runs",
            flush=True,
        )


if __name__ == "__main__":
    main()
