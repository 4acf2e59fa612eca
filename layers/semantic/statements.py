"""`Statement`, the one type of a fact until it is stored as a `Card`, and the time for which a statement holds."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.utils import timezone

from layers.core.errors import InvalidInput
from layers.core.models import Memory, Sensitivity
from layers.language.dates import find_periods
from layers.language.lexicon import narrow
from layers.language.statements.claim import Claim
from layers.language.statements.grammar import phrase
from layers.semantic.models import BY_KEY, Card, CardKind, Entity

# How the context of a passing state begins.
UNTIL = "until "
_UNDATED = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class Statement:
    """A claim as it was made: by whom, when and how firmly."""

    claim: Claim
    kind: str
    at: datetime
    said_on: date
    origin: str = Card.Origin.SAID
    extractor: str = ""
    """The LLM that worded it, if one did."""
    firmness: float = 0.8
    domains: list[str] = field(default_factory=list)
    valid_until: datetime | None = None
    speaker: str = ""
    """The name of whom "I" means; empty for the user."""
    entity: Entity | None = None
    """Whom it is about, where that is known without reading it."""
    details: dict[str, Any] = field(default_factory=dict)
    episode: Memory | None = None
    message_id: int | None = None
    agent_id: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    sensitivity: str = Sensitivity.NORMAL
    about_id: UUID | None = None
    """Whom it is about, as `Card.about_id` has it. `learning.learn` works it out before comparing."""

    @property
    def utc_offset(self) -> timedelta:
        """The offset of the clock at its end, if it has one, and else when it was said. Clocks may change between."""
        return (self.valid_until or self.at).utcoffset() or timedelta()

    @property
    def is_encrypted(self) -> bool:
        return self.sensitivity == Sensitivity.HIGH

    @property
    def said_by(self) -> str:
        """Its speaker, as a user's memory names them."""
        return self.speaker or "user"

    @property
    def is_by_key(self) -> bool:
        """Whether an app wrote its value by key, so that every character of it counts."""
        return BY_KEY in self.details

    @property
    def is_vital(self) -> bool:
        """Whether it is an allergy, a medication or a hard rule."""
        attribute = self.claim.attribute
        is_a_rule = self.kind in (CardKind.CONSTRAINT, CardKind.RULE) and attribute in ("", "does")
        return is_a_rule or (attribute in ("allergy", "medication") and self.claim.stance > 0)


def as_statement(card: Card) -> Statement:
    """Read a stored card as the statement that last said it, with the fields that comparing needs and no others."""
    memory = card.memory
    filed = (memory.text, memory.kind, card.attribute, card.value, card.stance, card.context, card.marker)
    key = str(card.details[BY_KEY]) if BY_KEY in card.details else None
    return _stored_statement(*filed, card.about_id, memory.speaker, card.last_said_at, memory.said_on, key)


# A claim remembers its own terms, which would otherwise be worked out again for every new statement.
@lru_cache(maxsize=4096)
def _stored_statement(
    text: str,
    kind: str,
    attribute: str,
    value: str,
    stance: int,
    context: str,
    marker: str,
    about_id: UUID | None,
    speaker: str,
    at: datetime,
    said_on: date,
    key: str | None,
) -> Statement:
    return Statement(
        claim=Claim(text, attribute=attribute, value=value, stance=stance, context=context, marker=marker, kind=kind),
        kind=kind,
        at=at,
        said_on=said_on,
        speaker="" if speaker == "user" else speaker,
        details={} if key is None else {BY_KEY: key},
        about_id=about_id,
    )


def bare_statement(text: str, speaker: str = "") -> Statement:
    """Wrap a text that the reader has not read, to compare it with others by its words alone. It has no real date."""
    return Statement(claim=Claim(text, value=text), kind="", at=_UNDATED, said_on=_UNDATED.date(), speaker=speaker)


# --- When a statement stops holding by itself, in the speaker's own time zone

# For a passing state that names no end.
STATE_LASTS = timedelta(days=14)
# Plans slip, and are asked about for a while afterwards.
PLAN_OUTLASTS = timedelta(days=14)
# For a plan that names no date.
PLAN_LASTS = timedelta(days=180)
CLOCKS_DIFFER_BY = timedelta(minutes=5)
_AN_EVENT = re.compile(
    r"(?i)\b(?:\w{2,}[^e\W]ed|got|bought|sold|became|began|took|went|left|quit|lost|laid|let|broke|split)\b|了"
)
_A_WEEKDAY = re.compile(r"(?i)day\b|周[一-龥]|星期|礼拜")


def check_not_ahead(at: datetime | None) -> None:
    """Refuse a time that lies in the future."""
    if at and at > timezone.now() + CLOCKS_DIFFER_BY:
        raise InvalidInput("at", "This is in the future, so it would outrank everything said until then.")


def timed(claim: Claim, kind: str, at: datetime) -> tuple[Claim, str, datetime | None]:
    """Return the claim, its kind and its end, if any. A passing state is a context, and replaces nothing lasting."""
    may_pass = kind in (CardKind.STATE, CardKind.INSTRUCTION) or (kind != CardKind.PLAN and not claim.marker)
    if may_pass and (until := stated_end(claim.text, at)):
        return (
            replace(claim, context=f"{UNTIL}{until.date() - timedelta(days=1)}"),
            kind if kind == CardKind.INSTRUCTION else CardKind.STATE,
            until,
        )
    if kind == CardKind.STATE or (kind == CardKind.PLAN and claim.stance < 0):  # that a plan is off is soon old news
        return claim, CardKind.STATE, at + STATE_LASTS
    if kind == CardKind.PLAN:
        return claim, kind, plan_ends(claim.text, at) or (None if claim.about else at + PLAN_LASTS)
    return claim, kind, None


def stated_end(text: str, at: datetime) -> datetime | None:
    """Return the end of "this week" or "until Friday". "I moved this week" is an event, and has none."""
    words = narrow(text)
    found = phrase("passing").search(words)
    if not found or (_AN_EVENT.search(words) and not re.search(r"(?i)until|till|到", found[0])):
        return None
    named = next(filter(None, found.groups()))
    wordings = (found[0], *(f"{word} {named}" for word in ("in", "this", "on")))
    periods = next(filter(None, (find_periods(wording, at.date()) for wording in wordings)), None)
    if not periods:
        return None
    last = periods[-1].last
    if last < at.date():  # an end lies ahead, whatever the tense
        last += timedelta(days=7 if _A_WEEKDAY.search(named) else 365)
    return _end_of(last, at)


def plan_ends(text: str, at: datetime) -> datetime | None:
    """Return when a plan that names a coming day stops being current."""
    last = max((period.last for period in find_periods(text, at.date())), default=None)
    return _end_of(last, at) + PLAN_OUTLASTS if last and last >= at.date() else None


def _end_of(day: date, at: datetime) -> datetime:
    return datetime.combine(day + timedelta(days=1), time.min, at.tzinfo)
