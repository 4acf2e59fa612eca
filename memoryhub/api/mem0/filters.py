"""mem0's four ids and its filters, as a condition on our memories."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.fields.json import KeyTextTransform
from django.db.models.lookups import Contains, IContains
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from layers.core.errors import InvalidInput
from layers.core.models import Memory, Revision, Workspace
from layers.core.sensitive_data import in_the_clear
from layers.semantic.models import Evidence
from memoryhub.api.fields import Identifier, Moment, Text
from services.formats.session import IDS, IN_METADATA, STAND_IN, owner_of

# --- The four ids: user, agent, app and run

ANY = "*"


def ids_in(given: Mapping[str, Any]) -> dict[str, str]:
    """Return those of the four ids that a request gives."""
    return {name: given[name] for name in IDS if name in given}


def has_id(name: str, value: str) -> Q:
    """Return a condition for the memories that have this id. Except for `user_id`, it serves for messages too."""
    if key := IN_METADATA.get(name):
        return Q(metadata__has_key=key) if value == ANY else Q(metadata__contains={key: value})
    if name == "agent_id":
        return ~Q(agent_id="") if value == ANY else Q(agent_id=value)
    if value == ANY:
        return Q(end_user__isnull=False) & ~Q(end_user__external_id__startswith=STAND_IN)
    return Q(end_user__external_id=value)


def within_reach_of(name: str) -> Q:
    """Return a condition for the memories that a filter on this id may find. Only `user_id` reaches users."""
    if name == "user_id":
        return Q(pk__isnull=False)
    return Q(end_user=None) | stand_ins_named_by(name, through="end_user__")


def stand_ins_named_by(name: str, *, through: str = "") -> Q:
    """A condition on users: the stand-ins that an id other than `user_id` reaches.

    A memory's owner is the first of `IDS` that it has, and an id reaches no owner of an earlier kind. So an agent's id
    does not reach anonymous runs, each of which may be another person's.
    """
    prefixes = [owner_of({later: ""}) for later in IDS[IDS.index(name) :]]
    return Q(*((f"{through}external_id__startswith", prefix) for prefix in prefixes), _connector=Q.OR)


def with_ids(metadata: Mapping[str, Any], ids: Mapping[str, str]) -> dict[str, Any]:
    """Return the caller's metadata as it is stored, with the run's and the app's id among it."""
    if taken := metadata.keys() & IN_METADATA.values():
        raise InvalidInput("metadata", f"The key {min(taken)} is the hub's own.")
    return {**metadata, **{key: ids[name] for name, key in IN_METADATA.items() if name in ids}}


def split_metadata(stored: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Split stored metadata into the caller's own and the ids that were kept among it."""
    ids = {name: stored[key] for name, key in IN_METADATA.items() if key in stored}
    return {key: value for key, value in stored.items() if key not in IN_METADATA.values()}, ids


# --- Filters as a condition

MOST_BYTES = 65_536
NOTHING = Q(pk__in=[])
LOGIC = ("AND", "OR", "NOT")
TIMES = {"created_at": "at", "timestamp": "at", "updated_at": "updated_at"}
FIELDS = [*IDS, *TIMES, "categories", "metadata", "keywords", "memory_ids"]
OPERATORS = {"eq", "ne", "in", "nin", "gt", "gte", "lt", "lte", "contains", "icontains"}
DATE_LENGTH = len("2025-03-01")

Test = Callable[[Any], Q]


class Time(Moment):
    """A time in ISO 8601, or in seconds since 1970."""

    def to_internal_value(self, data: Any) -> datetime:
        if isinstance(data, int | float) and not isinstance(data, bool):
            with suppress(ValueError, OverflowError, OSError):
                data = datetime.fromtimestamp(data, UTC).astimezone(self.context["workspace"].zone).isoformat()
        return super().to_internal_value(data)


def conjuncts(filters: Any) -> Iterator[tuple[str, Any]]:
    """Yield the conditions that must all hold, through any number of ANDs."""
    for name, value in filters.items() if isinstance(filters, dict) else [("filters", filters)]:
        if name == "AND" and isinstance(value, list) and value:
            yield from (condition for part in value for condition in conjuncts(part))
        else:
            yield name, value


def sole_id(name: str, value: Any) -> str | None:
    """Return the one id that a condition lets through, or None if it is no such condition."""
    if isinstance(value, dict) and value.keys() == {"eq"}:
        value = value["eq"]
    return str(value) if name in IDS and type(value) in (str, int) and value != ANY else None


def names_an_id(filters: Any) -> bool:
    """Whether the filters name one of the four ids, or `memory_ids`, outside any NOT."""
    if isinstance(filters, list):
        return any(map(names_an_id, filters))
    items = filters.items() if isinstance(filters, dict) else ()
    return any(name in (*IDS, "memory_ids") or (name in ("AND", "OR") and names_an_id(value)) for name, value in items)


def without_users(filters: Any) -> Any:
    """Return the filters without their conditions on `user_id`."""
    if isinstance(filters, list):
        return [kept for part in filters if (kept := without_users(part))]
    parts = {name: without_users(value) if name in LOGIC else value for name, value in filters.items()}
    return {name: value for name, value in parts.items() if name != "user_id" and value}


def condition_of(filters: Any, workspace: Workspace) -> Q:
    """Translate filters into a condition: the memories that match by a branch that names their owner."""
    return _matching(filters, workspace) & _named_by(filters, workspace)


def _named_by(filters: dict[str, Any], workspace: Workspace) -> Q:
    """Of the memories that match these filters, those whose owner they name. What a `NOT` mentions is not named."""
    named = []
    for name, value in filters.items():
        if name == "AND":
            named += [_named_by(part, workspace) for part in _listed(value)]
        elif name == "OR":
            named += [condition_of(part, workspace) for part in _listed(value)]
        elif name in IDS:
            named.append(within_reach_of(name))
        elif name == "memory_ids" and not (isinstance(value, dict) and value.keys() <= {"ne", "nin"}):
            named.append(Q(pk__isnull=False))
    return _any(named)


def _matching(filters: Any, workspace: Workspace) -> Q:
    if not isinstance(filters, dict) or not filters:
        raise ValidationError("Expected an object with at least one condition.")
    return Q(*(_condition(name, value, workspace) for name, value in filters.items()))


def _condition(name: str, value: Any, workspace: Workspace) -> Q:
    """Translate one entry of the filters."""
    if name in LOGIC:
        if not (parts := [_matching(part, workspace) for part in _listed(value)]):
            raise ValidationError(f"{name} needs at least one condition.")
        return {"AND": Q(*parts), "OR": _any(parts), "NOT": ~_any(parts)}[name]
    if name not in FIELDS:
        raise ValidationError(f"Filtering by `{name[:80]}` is not supported. Use AND, OR, NOT, {', '.join(FIELDS)}.")
    if name == "metadata":
        if not isinstance(value, dict) or not value:
            raise ValidationError('`metadata` takes an object, such as {"topic": "food"}.')
        return Q(*(_of_metadata(key, one) for key, one in in_the_clear(value, workspace).items()))
    if name in TIMES:
        return _compared(name, value, _time_tests(TIMES[name], workspace))
    if name in IDS:
        return _compared(name, value, _equalities(lambda one: has_id(name, Identifier().run_validation(one))))
    if name == "memory_ids":
        return _compared(name, value, _equalities(lambda one: Q(pk=serializers.UUIDField().run_validation(one))))
    if name == "categories":
        return _compared(name, value, _equalities(_of_kind) | {"contains": _of_kind, "icontains": _of_kind})
    tests: dict[str, Test] = {
        "contains": lambda one: _in_served_text("contains", one),
        "icontains": lambda one: _in_served_text("icontains", one),
    }
    return _compared(name, value if isinstance(value, dict) else {"icontains": value}, tests)


def _compared(name: str, value: Any, tests: dict[str, Test]) -> Q:
    """Apply each operator of a condition, by its test. A bare value means `eq`, and a list `in`."""
    asked = value if isinstance(value, dict) else {"in" if isinstance(value, list) else "eq": value}
    if not asked or asked.keys() - tests.keys():
        unknown = min(asked.keys() - tests.keys(), default="{}")
        raise ValidationError(f"`{unknown[:80]}` is not supported on `{name}`, which takes {', '.join(tests)}.")
    try:
        return Q(*(tests[how](operand) for how, operand in asked.items()))
    except ValidationError as error:
        raise ValidationError([f"`{name}`: {reason}" for reason in error.detail]) from error


def _equalities(equals: Test) -> dict[str, Test]:
    """Derive `eq`, `ne`, `in` and `nin` from a test of equality."""

    def among(values: Any) -> Q:
        return _any([equals(one) for one in _listed(values)])

    return {"eq": equals, "ne": lambda one: ~equals(one), "in": among, "nin": lambda values: ~among(values)}


def _in_served_text(lookup: str, value: Any) -> Q:
    """Look for words in a memory's text as it is served. What a person has ruled out is no keyword of it."""
    words = _text(value)
    return Q((f"served__{lookup}", words)) | Q((f"text__{lookup}", words), served__isnull=True)


def _of_kind(value: Any) -> Q:
    """Match a category: our kind or, for an imported memory, one of mem0's own categories."""
    if (name := _text(value)) == ANY:
        return Q(pk__isnull=False)
    return Q(kind=name.lower()) | Q(metadata__contains={"categories": [name]})


def _of_metadata(key: str, value: Any) -> Q:
    def equals(one: Any) -> Q:
        return Q(metadata__has_key=key) if one == ANY else Q(metadata__contains={key: one})

    def holding(lookup: type[Contains]) -> Test:
        # With the key, since SQL's NOT would otherwise lose the memories that lack it.
        return lambda one: Q(lookup(KeyTextTransform(key, "metadata"), _text(one)), metadata__has_key=key)

    has_operators = isinstance(value, dict) and not OPERATORS.isdisjoint(value)
    tests = _equalities(equals) | {"contains": holding(Contains), "icontains": holding(IContains)}
    return _compared(f"metadata.{key[:80]}", value if has_operators else {"eq": value}, tests)


def _time_tests(column: str, workspace: Workspace) -> dict[str, Test]:
    """Return the operators on a time column. A date stands for the whole of its day."""
    field = Time()
    field.bind(column, serializers.Serializer(context={"workspace": workspace}))

    def before(value: Any) -> Q:
        return Q(**{f"{column}__lt": field.run_validation(value)})

    def until(value: Any) -> Q:
        is_date = isinstance(value, str) and len(value) <= DATE_LENGTH
        return Q(**{f"{column}__lt": field.run_validation(value) + timedelta(days=is_date, microseconds=not is_date)})

    equalities = _equalities(lambda value: until(value) & ~before(value))
    return equalities | {"lt": before, "lte": until, "gt": lambda one: ~until(one), "gte": lambda one: ~before(one)}


def _text(value: Any) -> str:
    return str(Text().run_validation(value))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _any(conditions: list[Q]) -> Q:
    return Q(*conditions, _connector=Q.OR) if conditions else NOTHING


# --- Matching cards, which may have been said under several agents, runs and metadata

# What each piece of evidence has of its own. Runs and apps are kept in the metadata.
LABELS = ("agent_id", "metadata")


def last_revised(memory: str = "pk") -> Subquery:
    """Return a subquery for the time of a memory's latest version."""
    return Subquery(Revision.objects.filter(memory=OuterRef(memory)).order_by("-version").values("created_at")[:1])


@dataclass(frozen=True)
class CardMatch:
    """A filter's condition on memories.

    A card matches if it holds for the card, or for any one time that it was said.
    """

    condition: Q

    def among(self, memories: QuerySet[Memory]) -> QuerySet[Memory]:
        """Narrow memories to those that match."""
        said = Exists(self._evidence().filter(card=OuterRef("pk")))
        either = self.condition | Q(said) if _reads_labels(self.condition) else self.condition
        return memories.alias(updated_at=last_revised()).filter(either)

    def labels_of(self, ids: Collection[UUID]) -> dict[UUID, dict[str, Any]]:
        """For the cards that match only by their evidence, the agent and metadata of the latest that does."""
        if not _reads_labels(self.condition):
            return {}
        by_their_own = Memory.objects.alias(updated_at=last_revised()).filter(self.condition, pk__in=ids)
        evidence = self._evidence().filter(card__in=ids).exclude(card__in=by_their_own.values("pk"))
        rows = evidence.order_by("at", "pk").values_list("card", *LABELS)
        return {card: {"agent_id": agent_id or None, "metadata": metadata} for card, agent_id, metadata in rows}

    def _evidence(self) -> QuerySet[Evidence]:
        return Evidence.objects.alias(updated_at=last_revised("card")).filter(_on_evidence(self.condition))


def _on_evidence(condition: Any) -> Any:
    """The same condition on evidence, where all but the labels are read from its card's memory."""
    if isinstance(condition, Q):
        return Q(*map(_on_evidence, condition.children), _connector=condition.connector, _negated=condition.negated)
    if _reads_labels(condition) or condition[0].startswith("updated_at"):
        return condition
    lookup, value = condition
    return f"card__memory__{lookup}", value


def _reads_labels(condition: Any) -> bool:
    """Whether a condition reads `agent_id` or `metadata`.

    The only conditions that are expressions, and not a lookup with its value, are on metadata.
    """
    if isinstance(condition, Q):
        return any(map(_reads_labels, condition.children))
    return not isinstance(condition, tuple) or condition[0].startswith(LABELS)
