"""Which passages a query may see, as a condition in SQL."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from psycopg.types.json import Jsonb

from layers.core.embeddings import current_space
from layers.core.models import EndUser, Layer, State
from layers.core.models.memories import CURRENT_STATES, DORMANT
from layers.core.policy import Policy
from layers.core.sql import array_of
from layers.language.periods import Period
from services.recall.request import Ask


def _ever_said(condition: str) -> str:
    """Write SQL that holds if the memory `m`, or some of its evidence, meets a condition on `{said}`."""
    evidence = f"SELECT FROM semantic_evidence e WHERE e.card_id = m.id AND {condition.format(said='e')} OFFSET 0"
    return f"({condition.format(said='m')} OR m.layer = '{Layer.SEMANTIC}' AND EXISTS ({evidence}))"


_OWN_OR_SHARED = """
    p.workspace_id = %(workspace)s AND (p.subject_id = %(end_user)s OR p.subject_id IS NULL)
    AND p.space_id = %(space)s AND (p.state = ANY('{{{states}}}') {also}) AND p.layer = ANY('{{{layers}}}')
"""
PERIODS = "unnest(%(firsts)s::date[], %(lasts)s::date[]) AS period (first, last)"
# The ways in which the memory `m` can fall in one of them. Each has an index.
IN_PERIOD = (
    "m.said_on BETWEEN period.first AND period.last",
    "m.happened_until >= period.first AND m.happened_on <= period.last",
)
# Conditions on one time that something was said: on a memory, or on a piece of a card's evidence.
_SAID = {
    "since": "{said}.at >= %(since)s",
    "until": "{said}.at < %(until)s",
    "agent_id": "{said}.agent_id = %(agent_id)s",
    "metadata": "{said}.metadata @> %(metadata)s",
}
_FILTERS = {
    "kinds": "m.kind = ANY(%(kinds)s)",
    "among": "m.id IN (SELECT unnest(%(among)s::uuid[]))",
    "own_agent": f"(m.agent_id = '' OR {_ever_said('{said}.agent_id = %(own_agent)s')}) AND m.kind <> 'portrait'",
    "as_of": """m.at <= %(as_of)s AND coalesce(m.valid_until > %(as_of)s, true)""",
    "stored_by": "m.created_at <= %(stored_by)s",
    "firsts": f"EXISTS (SELECT FROM {PERIODS} WHERE {' OR '.join(IN_PERIOD)})",
}


@dataclass(frozen=True)
class Scope:
    """The passages that one request may see. Put `sql` in a statement, and pass it `parameters`."""

    workspace_id: int
    end_user_id: int | None
    parameters: dict[str, Any]

    @classmethod
    def of(cls, ask: Ask, end_user: EndUser | None, policy: Policy) -> "Scope":
        """Make the scope of a request: the user's own and the workspace's memories, within its filters."""
        end_user_id = end_user.pk if end_user else None
        states: list[str] = [*CURRENT_STATES, DORMANT, *([State.ARCHIVED] if ask.include_archived else [])]
        states += [State.SUPERSEDED] if ask.as_of else []
        filters = {
            "kinds": list(ask.filters.kinds),
            "since": ask.filters.since,
            "until": ask.filters.until,
            "agent_id": ask.filters.agent_id,
            "as_of": ask.as_of,
            "stored_by": ask.stored_by,
            "also": ask.also,
            "metadata": ask.filters.metadata and Jsonb(ask.filters.metadata),
        }
        parameters = {
            "workspace": ask.workspace.pk,
            "end_user": end_user_id,
            "space": current_space(),
            "states": [str(state) for state in states],
            "layers": [str(layer) for layer in ask.layers if layer != Layer.PROCEDURAL],
            **{name: value for name, value in filters.items() if value},
            **({} if ask.among is None else {"among": array_of(ask.among)}),
            **({} if policy.agents_share_memories else {"own_agent": ask.agent_id}),
        }
        return cls(ask.workspace.pk, end_user_id, parameters)

    def of_skills(self) -> "Scope":
        """Switch to skills. They are in no other scope, since their release decides who may see them."""
        return replace(self, parameters=self.parameters | {"layers": [str(Layer.PROCEDURAL)]})

    def with_the_past(self) -> "Scope":
        """Take in superseded memories too."""
        return replace(self, parameters=self.parameters | {"states": [*self.parameters["states"], "superseded"]})

    def current(self) -> "Scope":
        """Leave out archived memories, though the query may ask for them."""
        states = [state for state in self.parameters["states"] if state not in (State.ARCHIVED, DORMANT)]
        return replace(self, parameters=self.parameters | {"states": states})

    def during(self, periods: Sequence[Period]) -> "Scope":
        """Keep only what was said in these periods, or is about them."""
        days = {"firsts": [period.first for period in periods], "lasts": [period.last for period in periods]}
        return replace(self, parameters=self.parameters | days)

    @cached_property
    def sql(self) -> str:
        """A condition on the passage `p`. It is made of our own constants only: every other value is a parameter."""
        visible = _OWN_OR_SHARED.format(
            states=",".join(self.parameters["states"]),
            layers=",".join(map(Layer, self.parameters["layers"])),
            also="OR p.memory_id = %(also)s" if "also" in self.parameters else "",
        )
        if not (filters := self.filters().values()):
            return visible
        return f"""{visible} AND EXISTS (
            SELECT FROM core_memory m WHERE m.id = p.memory_id AND m.workspace_id = %(workspace)s
            AND (m.subject_id = %(end_user)s OR m.subject_id IS NULL) AND {" AND ".join(filters)})"""

    def filters(self) -> dict[str, str]:
        """Conditions on the memory `m`, by name. Those that one piece of evidence must meet together are one."""
        conditions = {name: condition for name, condition in _FILTERS.items() if name in self.parameters}
        if names := [name for name in _SAID if name in self.parameters]:
            conditions[" + ".join(names)] = _ever_said(" AND ".join(_SAID[name] for name in names))
        return conditions
