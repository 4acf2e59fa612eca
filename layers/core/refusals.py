"""Remembering that a write was refused, since an agent that ignores the answer leaves no other sign of it."""

import re

from django.db.models import F, QuerySet
from django.utils import timezone

from layers.core.models import Refusal, Workspace
from layers.core.workspaces import keyed_hash
from layers.language.text import storable


def note_refusal(*, workspace: Workspace, user_id: str, route: str, field: str, code: str) -> None:
    """`messages.7.role` and `messages.8.role` are one cause."""
    refusal, created = Refusal.objects.get_or_create(
        workspace=workspace,
        user=keyed_hash(workspace, user_id),
        day=timezone.localdate(timezone=workspace.zone),
        route=route,
        field=re.sub(r"\.\d+\b", "", storable(field))[:120],
        code=code[:32],
    )
    if not created:
        Refusal.objects.filter(pk=refusal.pk).update(count=F("count") + 1, last_at=timezone.now())


def of_user(workspace: Workspace, user_id: str) -> QuerySet[Refusal]:
    return Refusal.objects.filter(workspace=workspace, user=keyed_hash(workspace, user_id))
