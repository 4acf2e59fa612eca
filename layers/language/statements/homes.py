"""Whether two things said of a home can be true of the same one: a town, its district and a floor all can."""

import re
from enum import IntEnum
from functools import cache

from layers.language import lexicon
from layers.language.cues import cue, fold

FILE = "homes"


class Scale(IntEnum):
    SETTING = 0
    FLOOR = 1
    STREET = 2
    DISTRICT = 3
    TOWN = 4


def scale_of(place: str) -> Scale:
    words = fold(place)
    if _town_around(words) and not _town_in(words):
        return Scale.DISTRICT
    towns = (town for town in lexicon.words("known_names", "places_zh") if words.startswith(town))
    if any(not cue(FILE, "street").at(words, len(town)) for town in towns):  # 南京路 is in 上海
        return Scale.TOWN
    order = (Scale.SETTING, Scale.STREET, Scale.DISTRICT, Scale.FLOOR)
    return next((scale for scale in order if cue(FILE, scale.name.lower()).is_in(words)), Scale.TOWN)


def may_be_one(earlier: str, later: str, *, has_moved: bool) -> bool:
    """A move ends what was as fine or finer: one may change floors and stay in the town, but not the reverse."""
    first, second = scale_of(earlier), scale_of(later)
    if _are_in_other_towns(earlier, later):
        return False
    if has_moved:
        return second < first and (first is Scale.TOWN or second is not Scale.SETTING)
    return first != second or second is Scale.SETTING


def _are_in_other_towns(one: str, other: str) -> bool:
    """As far as the known parts of towns show it."""
    towns = [
        _town_around(fold(place)) or (fold(place) if scale_of(place) is Scale.TOWN else "") for place in (one, other)
    ]
    return all(towns) and towns[0] not in towns[1] and towns[1] not in towns[0]


def may_be_outside(town: str, place: str) -> bool:
    """The place is a district, and nothing shows of which town."""
    is_placed = bool(_town_around(fold(place))) or fold(town) in fold(place)
    return (scale_of(town), scale_of(place)) == (Scale.TOWN, Scale.DISTRICT) and not is_placed


def _town_in(words: str) -> str:
    named = (town for town in lexicon.table(FILE)["parts_of"] if town in words)
    return next((town for town in named if not cue(FILE, "street").at(words, words.index(town) + len(town))), "")


def _town_around(words: str) -> str:
    return _town_in(words) or next((town for town, parts in _parts_of_towns().items() if parts.search(words)), "")


@cache
def _parts_of_towns() -> dict[str, re.Pattern[str]]:
    towns: dict[str, str] = lexicon.table(FILE)["parts_of"]
    return {town: re.compile(f"(?<![a-z])(?:{'|'.join(names.split())})(?![a-z])") for town, names in towns.items()}
