"""What other pages show of forgetting."""

from typing import Any

from django.db.models import Sum
from django.utils.translation import gettext_lazy as _

from dashboard.forgetting.prospects import prospects
from dashboard.forgetting.sleepers import forgotten_in, sleepers
from dashboard.overview.period import Period
from layers.core.models import Cleanup, Layer, Memory, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.policy import policy_of
from layers.semantic.models import ForgetRequest

SHOWN = 10
COUNTS = {
    "archived": _("Forgotten"),
    "woken": _("Came back by being used"),
    "purged": _("Forgotten memories purged"),
    "messages": _("Messages emptied"),
    "traces": _("Turns deleted"),
}


def of_memory(memory: Memory) -> dict[str, Any]:
    rules = policy_of(memory.workspace).forgetting
    asked = ForgetRequest.objects.filter(subject=memory.subject_id or 0, memory_ids__contains=[memory.pk])
    if request := asked.filter(deleted_at=None).order_by("pk").first():
        return {"forget_request": request}
    if hasattr(memory, "forgotten"):
        return {"sleeper": sleepers([memory.forgotten], rules)[0]}
    if memory.state not in CURRENT_STATES or memory.layer == Layer.PROCEDURAL:
        return {}
    return {"prospect": next(iter(prospects(Memory.objects.filter(pk=memory.pk), rules)), None)}


def of_overview(workspace: Workspace, period: Period) -> dict[str, Any]:
    days = Cleanup.objects.filter(workspace=workspace, day__range=(period.first, period.last))
    sums = days.aggregate(*(Sum(name) for name in COUNTS))
    return {
        "counts": [(label, sums[f"{name}__sum"] or 0) for name, label in COUNTS.items()],
        "latest": list(forgotten_in(workspace)[:SHOWN]),
    }
