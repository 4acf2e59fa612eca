"""Which memories an agent may read, and which cards its statements may change."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q

from layers.core.models import Workspace
from layers.core.policy import Policy, policy_of
from layers.semantic.models import Card, Evidence, Kind


def readable_by(workspace: Workspace, agent_id: str | None, *, through: str = "") -> Q:
    """A condition on memories, or on rows that reach one `through` a lookup. None is a person, who reads them all."""
    if agent_id is None or policy_of(workspace).agents_share_memories:
        return Q()
    path = f"{through}__" if through else ""
    # From the time when they shared, a card may be several agents', and a short profile was written from them all.
    said_too = Exists(Evidence.objects.filter(card=OuterRef(through or "pk"), agent_id=agent_id))
    return (Q(**{f"{path}agent_id__in": ["", agent_id]}) | Q(said_too)) & ~Q(**{f"{path}kind": Kind.PORTRAIT})


def changeable_by(agent_id: str, cards: Iterable[Card], policy: Policy) -> list[Card]:
    """The cards that a statement of this agent's may confirm, amend, end or dispute.

    While agents are kept apart, those are its own. A card that no agent wrote is read by them all, so none changes it.
    """
    return [card for card in cards if policy.agents_share_memories or card.memory.agent_id == agent_id]


def within_reach(card: Card, others: Iterable[Card]) -> list[Card]:
    """Those of the other cards that this one may end or dispute."""
    return changeable_by(card.memory.agent_id, others, policy_of(card.memory.workspace))
