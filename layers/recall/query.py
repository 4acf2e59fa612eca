"""Reading a query: what to search for, and what kind of answer it wants. No database is involved."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from layers.language.cues import excerpt
from layers.language.dates import Period, find_periods
from layers.language.entities import find_entities
from layers.language.noise import strip_noise
from layers.language.queries import Intent, buried_request, clean_query, complete_query, is_follow_up, read_intent
from layers.language.query_encoder import Wants
from layers.language.questions import only_asks
from layers.language.smalltalk import is_small_talk
from layers.language.terms import canonical, terms

MOST_TERMS = 64
MOST_PERIODS = 4
LIKELY = 0.5


@dataclass(frozen=True)
class Query:
    text: str
    """Cleaned of filler, and completed if it was a follow-up."""
    gist: str
    """What is embedded: the text without the speakers' names, which would draw it to turns that address them."""
    request: str
    """The sentence that asks, if it is a small part of a long text."""
    at: datetime
    intent: Intent
    completed: bool
    terms: list[str]
    entities: list[str]
    speakers: list[str]
    periods: list[Period]
    wants: Wants = Wants()  # noqa: RUF009 - a tuple
    """The query encoder's odds. They are zero until it has answered."""

    @property
    def asks_for_many(self) -> bool:
        return self.wants.many >= LIKELY

    @property
    def asks(self) -> bool:
        """For a fact, in place of setting a task."""
        return self.looks_up or self.wants.task < LIKELY

    @property
    def names_a_past_day(self) -> bool:
        return any(period.last < self.at.date() for period in self.periods)

    @property
    def looks_back(self) -> bool:
        """What has since been replaced may answer it."""
        return bool(self.intent & (Intent.PAST | Intent.RECOLLECTION)) or self.names_a_past_day

    def wanting(self, wants: Wants) -> "Query":
        return replace(self, wants=wants, intent=self.intent | (Intent.PAST if wants.past >= LIKELY else Intent(0)))

    @cached_property
    def looks_up(self) -> bool:
        """It wants a fact, and not advice that any taste might bear on."""
        return Intent.ADVICE not in self.intent and (bool(self.intent) or only_asks(self.text))


def own_words(query: str) -> str:
    return excerpt(strip_noise(query))


def is_gated(query: str, speakers: Collection[str]) -> bool:
    words = own_words(query)
    return not words or (is_small_talk(words, speakers) and Intent.RESUME not in read_intent(words))


def needs_context(query: str) -> bool:
    words = own_words(query)
    return is_follow_up(words) and Intent.RESUME not in read_intent(words)


def read_query(
    query: str, *, at: datetime, speakers: Collection[str], earlier: Sequence[str] = (), completed_as: str = ""
) -> Query:
    """`earlier` is the conversation so far, and is given only for a query that `needs_context`."""
    words = own_words(query)
    text = completed_as or clean_query(words)
    if earlier:
        text = complete_query(text, earlier)
    gist, mentions = text, _speakers_in(text, speakers)
    for mention in mentions.values():
        gist = _mention(mention).sub("", gist)
    gist = " ".join(gist.split()) if terms(gist) else text
    return Query(
        text=text,
        gist=gist,
        request=buried_request(gist),
        at=at,
        intent=read_intent(words),
        completed=bool(earlier or completed_as),
        terms=_both_ends(list(dict.fromkeys(terms(gist)))),
        entities=[
            entity for entity in find_entities(text) if canonical(entity) not in map(canonical, mentions.values())
        ],
        speakers=list(mentions),
        periods=find_periods(text, at.date())[:MOST_PERIODS],
    )


def _speakers_in(text: str, speakers: Collection[str]) -> dict[str, str]:
    """With the words that name each: the whole name, or else a first name that keeps its capital."""
    folded, found = canonical(text), {}
    for name in speakers:
        first = name.partition(" ")[0]
        if canonical(name) in folded and _mention(name).search(text):
            found[name] = name
        elif first != name and first.istitle() and first in find_entities(text):
            found[name] = first
    return found


def _mention(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(name)}(?:['’]s|的)?(?![A-Za-z0-9])", re.IGNORECASE)


def _both_ends(words: list[str]) -> list[str]:
    """A long message says what it wants at its start or its end."""
    return words if len(words) <= MOST_TERMS else words[: MOST_TERMS // 2] + words[-MOST_TERMS // 2 :]
