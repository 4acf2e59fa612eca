"""Which memories an agent may read."""

from django.db.models import Q

from layers.core.models import Workspace
from layers.core.policy import policy_of
from layers.semantic.models import Kind


def readable_by(workspace: Workspace, agent_id: str | None, *, through: str = "") -> Q:
    """A condition on memories, or on rows that reach one `through` a lookup. None is a person, who reads them all."""
    if agent_id is None or policy_of(workspace).agents_share_memories:
        return Q()
    path = f"{through}__" if through else ""
    # A short profile from the time when they shared was written from every agent's cards.
    return Q(**{f"{path}agent_id__in": ["", agent_id]}) & ~Q(**{f"{path}kind": Kind.PORTRAIT})
