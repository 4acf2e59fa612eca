"""A skill's items in the review inbox."""

from django.db.models import F, QuerySet
from django.utils import timezone

from layers.core.models import ReviewItem
from layers.core.remarks import guarded_reason
from layers.procedural.models import Skill

CANDIDATE, PROMOTION = "skill", "promotion"


def items_of(skill: Skill) -> QuerySet[ReviewItem]:
    return ReviewItem.objects.filter(workspace=skill.workspace_id, memory=skill.pk)


def open_item(kind: str, skill: Skill) -> None:
    """A skill has one item of each kind, which keeps its note when it comes back."""
    fresh = {"state": ReviewItem.State.OPEN, "decision": "", "reason": "", "decided_by": "", "decided_at": None}
    if not items_of(skill).filter(kind=kind).update(**fresh, snoozed_until=None, revision=F("revision") + 1):
        ReviewItem.objects.create(workspace_id=skill.workspace_id, memory_id=skill.pk, kind=kind)


def mark_changed(skill: Skill) -> None:
    items_of(skill).update(revision=F("revision") + 1)


def close_item(kind: str, skill: Skill, *, actor: str, decision: str = "", reason: str = "") -> None:
    """Without a decision, it is moot."""
    items_of(skill).filter(kind=kind, state=ReviewItem.State.OPEN).update(
        state=ReviewItem.State.DECIDED if decision else ReviewItem.State.MOOT,
        decision=decision,
        reason=guarded_reason(reason, skill.workspace),
        decided_by=actor,
        decided_at=timezone.now(),
    )
