"""Which paths the runs of one kind of task have earned. No database is involved."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from layers.core.policy import Skills
from layers.procedural.paths import Path, broke_off, common, follows, likeness, weight

FEWEST_STEPS = 2
# Common paths are sought among this many of the most travelled.
MOST_COMPARED = 20
NEAR_IDENTICAL = 0.8
# By how much a path's success rate must lead the live one's, after a success and a failure are added to each.
LEAD = 0.1


@dataclass(frozen=True)
class Route:
    """All the runs that took exactly one path."""

    key: int
    path: Path
    broke: bool
    """They ended in an error."""
    successes: int
    failures: int


@dataclass(frozen=True)
class Pattern:
    """A path, with the runs that followed it."""

    path: Path
    routes: frozenset[Route]

    @classmethod
    def among(cls, routes: Iterable[Route], path: Path) -> "Pattern":
        return cls(path, frozenset(route for route in routes if _counts_for(route, path)))

    @property
    def successes(self) -> int:
        return sum(route.successes for route in self.routes)

    @property
    def failures(self) -> int:
        return sum(route.failures for route in self.routes)

    @property
    def steadied_rate(self) -> float:
        return (self.successes + 1) / (self.successes + self.failures + 2)

    @property
    def worth(self) -> float:
        """The work that it would have spared."""
        return self.successes * weight(self.path) * self.steadied_rate

    def without(self, routes: Iterable[Route]) -> "Pattern":
        return Pattern(self.path, self.routes.difference(routes))

    def is_earned(self, rules: Skills) -> bool:
        won = self.successes
        return won >= rules.least_successes and won >= rules.least_success_rate * (won + self.failures) - 1e-9


def earned_patterns(routes: Sequence[Route], rules: Skills) -> list[Pattern]:
    """Each path that runs took or have in common, if it has succeeded often enough. Many are much alike."""
    winning = sorted((route for route in routes if route.successes), key=lambda one: (-one.successes, one.path))
    taken = list(dict.fromkeys(route.path for route in winning))[:MOST_COMPARED]
    shared = list(dict.fromkeys(common(one, other) for one, other in combinations(taken, 2)))
    wider = [common(one, other) for one in shared[:MOST_COMPARED] for other in taken]
    paths = sorted({path for path in (*taken, *shared, *wider) if len(path) >= FEWEST_STEPS})
    return [pattern for path in paths if (pattern := Pattern.among(routes, path)).is_earned(rules)]


def distinct(patterns: Sequence[Pattern], known: Sequence[Pattern], rules: Skills) -> list[Pattern]:
    """The worthiest first. Each is unlike the known ones and those before it, and is earned by runs of its own."""
    chosen = list(known)
    while True:
        explained = {route for pattern in chosen for route in pattern.routes}
        fresh = [
            (rest.worth, pattern)
            for pattern in patterns
            if (rest := pattern.without(explained)).is_earned(rules)
            and all(likeness(pattern.path, other.path) < NEAR_IDENTICAL for other in chosen)
        ]
        if not fresh:
            return chosen[len(known) :]
        chosen.append(max(fresh, key=lambda pair: pair[0])[1])


def improvements(patterns: Sequence[Pattern], live: Pattern, rules: Skills) -> list[Pattern]:
    """The paths that succeed more often than the live one, or as often in fewer steps. The worthiest come first."""
    return sorted((one for one in patterns if _improves(one, live, rules)), key=lambda one: -one.worth)


def _improves(pattern: Pattern, live: Pattern, rules: Skills) -> bool:
    """A run with one step more follows both paths. It speaks for the longer, since it took that step."""
    is_longer = weight(pattern.path) > weight(live.path)
    own, rival = (pattern, live.without(pattern.routes)) if is_longer else (pattern.without(live.routes), live)
    if pattern.path == live.path or not own.is_earned(rules) or not rival.routes:
        return False
    if rival.failures and own.steadied_rate >= rival.steadied_rate + LEAD:
        return True
    is_shortcut = len(pattern.path) < len(live.path) and pattern.path[-1] == live.path[-1]
    return is_shortcut and own.steadied_rate >= rival.steadied_rate


def _counts_for(route: Route, path: Path) -> bool:
    if not route.path or not path:
        return False
    return follows(route.path, path) or (route.broke and broke_off(route.path, path))
