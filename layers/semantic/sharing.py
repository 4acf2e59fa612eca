"""Which memories an agent may read."""

from django.db.models import Q

from layers.core.models import Workspace
from layers.core.policy import policy_of


def readable_by(workspace: Workspace, agent_id: str | None, *, through: str = "") -> Q:
    """A condition on memories, or on rows that reach one `through` a lookup. None is a person, who reads them all."""
    if agent_id is None or policy_of(workspace).agents_share_memories:
        return Q()
    return Q(**{f"{through}__agent_id__in" if through else "agent_id__in": ["", agent_id]})
