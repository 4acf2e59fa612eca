from datetime import timedelta

from django.db.models import F

from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Forgotten, Memory, Revision, Trace, Usage
from layers.working.models import Message
from services.forgetting.sweep import queue_sweeps

CLOCKS = {
    Memory: "created_at",
    Revision: "created_at",
    Usage: "last_loaded_at",
    Forgotten: "at",
    Message: "created_at",
    Trace: "created_at",
    EndUser: "swept_at",
}


def let_pass(days):
    """Move everything that the hub has done into the past."""
    for model, name in CLOCKS.items():
        model.objects.update(**{name: F(name) - timedelta(days=days)})


def sweep(after_days=0):
    let_pass(after_days)
    queue_sweeps()
    for end_user in EndUser.objects.all():
        finish_jobs(end_user.workspace_id, end_user.pk)
