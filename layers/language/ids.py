"""The ids in a request, such as an order's number, and the other ids of their series."""

import re
from dataclasses import dataclass

from layers.language.cues import HAN, excerpt
from layers.language.terms import canonical

_LINK = r"(?:[\W_]|id|no|number|[编单]?号){0,12}"
# Letters before three digits or more are an id by themselves. Bare digits are one after the word for what they number.
_ID = re.compile(
    rf"(?<![a-z\d])(?P<prefixed>[a-z]{{1,6}}-?\d{{3,}})(?![a-z\d])"
    rf"|(?P<noun>(?<![a-z])[a-z]{{3,20}}|[{HAN}]{{2}})(?: (?:id|no\.?|number)|[编单]?号)?"
    r" ?#?(?P<bare>\d{4,})(?![a-z\d]|[.,]\d)"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
MOST_IDS = 8


@dataclass(frozen=True)
class Id:
    text: str
    series: re.Pattern[str]

    def is_in(self, text: str) -> bool:
        return bool(re.search(rf"(?<!\d){re.escape(self.text)}(?!\d)", canonical(text)))

    def has_sibling_in(self, text: str) -> bool:
        return bool(self.series.search(canonical(text)))


def ids_in(request: str) -> list[Id]:
    found = []
    for one in _ID.finditer(canonical(excerpt(request))):
        if not _YEAR.fullmatch(text := one["prefixed"] or one["bare"]):
            noun = re.escape(one["noun"]) + _LINK if one["noun"] else "(?<![a-z])"
            found.append(Id(text, re.compile(noun + re.sub(r"\d", r"\\d", text) + r"(?!\d)")))
    return found[:MOST_IDS]
