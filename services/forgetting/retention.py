"""How strongly a memory is held, and so when the sweep may take it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import (
    Case,
    DateTimeField,
    DurationField,
    Exists,
    ExpressionWrapper,
    F,
    FloatField,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Coalesce, Greatest, Least, Ln

from layers.core.models import Layer, Memory, Revision, State, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import Forgetting
from layers.semantic.models import CardKind, Evidence

# --- The score, without a database

# Changes to the policy's `forgetting`. Each sets the same keys, so that any can follow another.
PRESETS: dict[str, dict[str, Any]] = {
    "assistant": {"importance": 0.4, "time": 0.3, "use": 0.3, "experience_half_life": 14, "experience_idle_days": 90},
    "support": {"importance": 0.35, "time": 0.2, "use": 0.45, "experience_half_life": 30, "experience_idle_days": 180},
    "news": {"importance": 0.2, "time": 0.6, "use": 0.2, "experience_half_life": 3, "experience_idle_days": 14},
}


@dataclass(frozen=True)
class Retention:
    """How strongly one memory is held: a weighted sum of its importance, its freshness and its use."""

    importance: float
    loads: int
    half_life: int
    """In days. With 0, time takes nothing."""
    rules: Forgetting

    def parts(self, idle_days: float) -> dict[str, float]:
        """Return what each of the three adds, after so many days without use."""
        fresh = 0.5 ** (max(idle_days, 0) / self.half_life) if self.half_life else 1
        return {
            "importance": self.rules.importance * self.importance,
            "time": self.rules.time * fresh,
            "use": self.rules.use * min(self.loads / self.rules.full_use, 1),
        }

    def after(self, idle_days: float) -> float:
        """Return the score after so many days without use."""
        return sum(self.parts(idle_days).values())


# --- The same score solved for time, in SQL, so that memories can be sorted by when they go

PROJECT_KINDS = (CardKind.DECISION, CardKind.PLAN, CardKind.STATE)
NEVER_DECAYING_KINDS = (CardKind.CONSTRAINT, CardKind.INSTRUCTION, CardKind.RULE)
LN_2 = 0.6931471805599453
_GOLDEN = """
    WITH RECURSIVE wanted AS (SELECT memory_id, message_id FROM evaluation_expectation WHERE NOT forbidden),
    golden (id) AS (
        SELECT memory_id FROM wanted
        UNION SELECT s.memory_id FROM wanted JOIN working_source s USING (message_id)
        UNION SELECT e.card_id FROM wanted JOIN semantic_evidence e ON e.episode_id = wanted.memory_id
        UNION SELECT (SELECT replaced_by_id FROM semantic_card WHERE memory_id = golden.id) FROM golden
    )
    SELECT id FROM golden WHERE id IS NOT NULL
"""


class Outlook(NamedTuple):
    """A memory's retention, and when the sweep will take it."""

    retention: Retention
    idle_since: datetime
    least_idle: int
    """The fewest idle days after which a memory of its kind goes."""
    goes_at: datetime | None
    """When the sweep will take it if it is not used again. None if never."""
    hold: str
    """Why the sweep leaves it whatever its retention, as a key of `holds`; or empty."""

    def idle_days(self, at: datetime) -> float:
        return (at - self.idle_since) / timedelta(days=1)


def holds(rules: Forgetting) -> dict[str, Q]:
    """Return the reasons for which the sweep leaves a memory whatever its retention, as conditions by name."""
    return {
        "shared": Q(end_user=None),
        "pinned": Q(pinned=True),
        "golden": is_golden(),
        "disputed": Q(state=State.DISPUTED),
        "important": Q(layer=Layer.EPISODIC, importance__gte=rules.important),
        "evidence": is_current_evidence(),
        "own_expiry": Q(layer=Layer.SEMANTIC, valid_until__isnull=False),
    }


def is_golden() -> Q:
    """Match a memory that a golden question expects.

    It may expect the memory itself, its message or its episode, or a card that the memory is a later successor of.
    """
    return Q(pk__in=RawSQL(_GOLDEN, []))


def is_current_evidence() -> Q:
    """Match an episode that is evidence for a current card."""
    return Q(Exists(Evidence.objects.filter(episode=OuterRef("pk"), card__memory__state__in=CURRENT_STATES)))


def with_outlook(memories: QuerySet[Memory], rules: Forgetting) -> QuerySet[Memory]:
    """Annotate memories with what `outlook_of` reads. They can then be filtered and ordered by `goes_at`."""
    revised = Revision.objects.filter(memory=OuterRef("pk"), version=OuterRef("version")).values("created_at")
    # A recall loads a card or its episode, never both.
    stood_in = Evidence.objects.filter(card=OuterRef("pk"), episode__usage__isnull=False)
    last_stood_in = stood_in.order_by("-episode__usage__last_loaded_at").values("episode__usage__last_loaded_at")[:1]
    use = Least(Cast("loads", FloatField()) / rules.full_use, 1.0)
    shortfall = rules.line - rules.importance * F("importance") - rules.use * use
    halvings = Ln(Value(max(rules.time, 1e-9)) / F("shortfall")) / LN_2
    days = Greatest(F("least_idle"), F("half_life") * halvings, output_field=FloatField())
    wait = ExpressionWrapper(days * Value(timedelta(days=1)), DurationField())
    can_go = Q(half_life__gt=0, least_idle__gt=0, shortfall__gt=1e-9) & Q(hold="")
    annotated: QuerySet[Memory] = memories.annotate(
        loads=Coalesce("usage__loads", 0),
        idle_since=Greatest(
            "created_at",
            "usage__last_loaded_at",
            Subquery(revised),
            Case(When(layer=Layer.SEMANTIC, then=Subquery(last_stood_in))),
        ),
        half_life=_by_kind(rules, rules.project_half_life, rules.experience_half_life),
        least_idle=_by_kind(rules, rules.project_idle_days, rules.experience_idle_days),
        hold=Case(*(When(test, then=Value(name)) for name, test in holds(rules).items()), default=Value("")),
        shortfall=ExpressionWrapper(shortfall, FloatField()),
        goes_at=Case(When(can_go, then=F("idle_since") + wait), output_field=DateTimeField()),
    )
    return annotated


def outlook_of(row: Any, rules: Forgetting) -> Outlook:
    """Read the outlook of a row of `with_outlook`."""
    retention = Retention(row.importance, row.loads, row.half_life, rules)
    return Outlook(retention, row.idle_since, row.least_idle, row.goes_at, row.hold)


def going(workspace: Workspace, rules: Forgetting, *, by: datetime) -> QuerySet[Memory]:
    """Return the active memories that will have fallen below the line by then, the first to go first."""
    return in_order_of_going(workspace, rules, by=by).filter(goes_at__lte=by)


def in_order_of_going(workspace: Workspace, rules: Forgetting, *, by: datetime) -> QuerySet[Any]:
    """Return those of `going`, followed by some that stay.

    It is faster, since Postgres works a memory's day out again for a filter on it.
    """
    soonest = min(
        filter(None, [rules.project_idle_days, rules.experience_idle_days, *rules.attribute_half_lives.values()]),
        default=0,
    )
    old = Memory.objects.filter(workspace=workspace, state=State.ACTIVE, created_at__lte=by - timedelta(days=soonest))
    weighed: QuerySet[Any] = with_outlook(old if rules.enabled else old.none(), rules)
    return weighed.order_by("goes_at", "pk")


def _by_kind(rules: Forgetting, project: int, experience: int) -> Case:
    """Choose a number of days by a memory's kind, with 0 for one that never decays.

    A refusal, a limit, a rule and a standing instruction never decay, and a profile only by its attribute.
    """
    return Case(
        When(layer=Layer.EPISODIC, then=experience),
        When(Q(card__stance=-1) | Q(kind__in=NEVER_DECAYING_KINDS), then=0),
        *(When(card__attribute=name, then=days) for name, days in rules.attribute_half_lives.items()),
        When(kind__in=PROJECT_KINDS, then=project),
        default=0,
    )
