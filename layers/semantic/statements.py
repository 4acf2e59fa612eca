"""A statement that is yet to be stored: who made it, when and how firmly, and until when it holds."""

import re
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.utils import timezone

from layers.core import inference
from layers.core.embeddings import Embeddings
from layers.core.errors import InvalidInput
from layers.core.models import Memory, Sensitivity, Workspace
from layers.core.policy import policy_of
from layers.language.dates import find_periods
from layers.language.lexicon import narrow
from layers.language.statements.claim import Claim
from layers.language.statements.grammar import phrase
from layers.semantic.comparison import UNTIL, Fact, Rules
from layers.semantic.models import BY_KEY, Attribute, Card, CardKind, Entity

# --- A claim as it was made: by whom, when and how firmly.


@dataclass(frozen=True, kw_only=True)
class Statement:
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
    """Like `entity`, as `Card.about_id` has it."""

    @property
    def utc_offset(self) -> timedelta:
        """That of its end, if it has one: the clocks may change before then."""
        return (self.valid_until or self.at).utcoffset() or timedelta()

    @property
    def is_encrypted(self) -> bool:
        return self.sensitivity == Sensitivity.HIGH


# --- When a statement stops holding by itself. Times are in the speaker's own zone.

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
    if at and at > timezone.now() + CLOCKS_DIFFER_BY:
        raise InvalidInput("at", "This is in the future, so it would outrank everything said until then.")


def timed(claim: Claim, kind: str, at: datetime) -> tuple[Claim, str, datetime | None]:
    """The claim, its kind and its end, if any. A passing state is a context, and replaces nothing lasting."""
    may_pass = kind in (CardKind.STATE, CardKind.INSTRUCTION) or (kind != CardKind.PLAN and not claim.marker)
    if may_pass and (until := stated_end(claim.text, at)):
        return (
            replace(claim, context=f"{UNTIL}{until.date() - timedelta(days=1)}"),
            kind if kind == CardKind.INSTRUCTION else CardKind.STATE,
            until,
        )
    if kind == CardKind.STATE or (kind == CardKind.PLAN and claim.stance < 0):  # that a plan is off is soon old news
        return claim, CardKind.STATE, at + STATE_LASTS
    return (
        claim,
        kind,
        (plan_ends(claim.text, at) or (None if claim.about else at + PLAN_LASTS)) if kind == CardKind.PLAN else None,
    )


def stated_end(text: str, at: datetime) -> datetime | None:
    """The end of "this week" or "until Friday". "I moved this week" is an event, and has none."""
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
    last = max((period.last for period in find_periods(text, at.date())), default=None)
    return _end_of(last, at) + PLAN_OUTLASTS if last and last >= at.date() else None


def _end_of(day: date, at: datetime) -> datetime:
    return datetime.combine(day + timedelta(days=1), time.min, at.tzinfo)


# --- Stored cards and new statements as the facts that `comparison` works on.

# A fact remembers its own terms, which would otherwise be worked out again for every new statement.
_fact = lru_cache(maxsize=4096)(Fact)


def fact_of(card: Card) -> Fact:
    memory, claimed = card.memory, (card.attribute, card.value, card.stance, card.context, card.marker)
    return _fact(memory.text, card.about_id, memory.speaker, memory.kind, *claimed, BY_KEY in card.details)


def fact_stated(statement: Statement, entity: object) -> Fact:
    claim = statement.claim
    claimed = (claim.attribute, claim.value, claim.stance, claim.context, claim.marker)
    speaker, is_by_key = statement.speaker or "user", BY_KEY in statement.details
    return Fact(claim.text, entity, speaker, statement.kind, *claimed, is_by_key, claim.said, claim.only_ends)


def rules_for(workspace: Workspace, embeddings: Embeddings) -> Rules:
    declared = Attribute.objects.filter(workspace=workspace).values_list("key", "many")
    return Rules(lambda pairs: inference.judge().odds(pairs), embeddings.of, dict(declared), policy_of(workspace).cards)
