"""Which of a conversation's points still stand, and which matter most. No database is involved."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from layers.language.cues import cue, plain
from layers.language.terms import terms
from layers.working.digests import Kind
from layers.working.turns import Noted

SETTLED = (Kind.DECISION, Kind.CONSTRAINT)
PENDING = (Kind.OPEN, Kind.PROMISE)
MOST_COMPARED = 300
# A point with two halves is never dropped for a change to one of them.
_COMPOUND = re.compile(r" and |;|并且|而且|同时|另外")


def standing(noted: Sequence[Noted]) -> list[Noted]:
    """In order, without what was said again, replaced, or done. When unsure both stay, the later one last."""
    rarity = Counter(term for one in noted for term in _subject(one.point.text))
    kept: dict[str, Noted] = {}
    for later in noted:
        if earlier := _overtaken(list(kept.values())[-MOST_COMPARED:], later, rarity):
            del kept[plain(earlier.point.text)]
        kept.pop(plain(later.point.text), None)
        kept[plain(later.point.text)] = later
    return list(kept.values())


def binding(noted: Sequence[Noted]) -> list[Noted]:
    """What the task cannot do without: its first and latest goal, what is settled, and what is open."""
    goals = [one for one in noted if one.point.kind is Kind.GOAL]
    return [one for one in noted if one.point.kind in (*SETTLED, *PENDING) or one in (*goals[:1], *goals[-1:])]


def by_weight(noted: Sequence[Noted]) -> list[Noted]:
    """The conversation's first goal, then by kind, the firm before the vague and the later before the earlier."""
    first_goal = next((one for one in noted if one.point.kind is Kind.GOAL), None)

    def weight(one: Noted) -> tuple[bool, bool, int, int]:
        rank = 0 if one.point.kind in SETTLED else list(Kind).index(one.point.kind)
        return one is not first_goal, one.point.is_vague, rank, -one.turn.position

    return sorted(noted, key=weight)


def _overtaken(earlier: Sequence[Noted], later: Noted, rarity: Counter[str]) -> Noted | None:
    if later.point.is_vague or later.point.kind not in (*SETTLED, Kind.STATE):
        return None
    own = _subject(later.point.text)
    changes = later.point.kind in SETTLED and cue("digests", "change").is_in(plain(later.point.text))

    def shared(one: Noted) -> float:
        """How much of its subject the later point has, a rare word counting for more."""
        theirs = _subject(one.point.text)
        return sum(1 / rarity[term] ** 0.5 for term in theirs & own) / (
            sum(1 / rarity[term] ** 0.5 for term in theirs) or 1
        )

    def fits(one: Noted) -> bool:
        needed = _share_needed(one, later, changes=changes)
        return needed is not None and shared(one) >= needed

    fitting = sorted(filter(fits, earlier), key=shared, reverse=True)
    is_clear = len(fitting) == 1 or (len(fitting) > 1 and shared(fitting[0]) > 1.3 * shared(fitting[1]))
    return fitting[0] if is_clear else None


def _share_needed(earlier: Noted, later: Noted, *, changes: bool) -> float | None:
    """How much of its subject the later point must have to take its place. None if it never can."""
    if earlier.turn == later.turn or _COMPOUND.search(earlier.point.text):
        return None
    if earlier.point.kind in PENDING:
        return 0.55 if later.point.kind in (Kind.STATE, Kind.DECISION) else None
    if earlier.point.kind not in SETTLED or later.point.kind not in SETTLED:
        return None
    if changes:
        return 0.3 if earlier.point.kind is later.point.kind else 0.7
    return 0.5 if earlier.point.is_vague else None


@lru_cache(maxsize=8192)
def _subject(text: str) -> frozenset[str]:
    words = cue("digests", "frame").blank(cue("digests", "change_words").blank(plain(text)))
    return frozenset(term for term in terms(words) if term.isascii() or len(term) > 1)
