"""What an erasure takes from imports: the name of each file that held the user, and a waiting file that is only theirs.

Erasing is a lower layer's work. This one hears of it when the user's row is deleted, and reads in the audit of the
erasure of someone who had no row, being only in a file.
"""

import re
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from layers.core.models import AuditEntry, Subject
from layers.core.workspaces import keyed_hash
from layers.transfer.imports import service
from layers.transfer.models import Import

# An entry is dated before it commits.
COMMITTED_WITHIN = timedelta(minutes=1)
MARKED_EVERY = timedelta(minutes=10)


def on_user_deleted(instance: Subject, origin: Any, **_: Any) -> None:
    if getattr(origin, "model", type(origin)) is not Subject:  # the whole workspace is going
        return
    # Those that were imported for the user go with their row.
    runs = Import.objects.filter(workspace=instance.workspace_id).exclude(subject=instance)
    _forget(runs, keyed_hash(instance.workspace, instance.external_id))
    as_a_word = re.compile(rf"(?<![a-z0-9]){re.escape(instance.external_id)}(?![a-z0-9])", re.IGNORECASE)
    named = runs.filter(name__icontains=instance.external_id).values_list("pk", "name")
    runs.filter(pk__in=[pk for pk, name in named if as_a_word.search(name)]).update(name="")


def catch_up(workspace_id: int) -> None:
    """Apply the erasures in the audit that the workspace's imports have not seen. Call it before showing them."""
    runs, seen_until = Import.objects.filter(workspace=workspace_id), timezone.now() - COMMITTED_WITHIN
    since: datetime | None = runs.aggregate(since=Min("erasures_seen_until"))["since"]
    if since is None:
        return
    erasures = AuditEntry.objects.filter(workspace=workspace_id, action="user.erase", created_at__gte=since)
    for user_hash, at in erasures.values_list("user_hash", "created_at"):
        _forget(runs.filter(created_at__lte=at), user_hash)
    runs.filter(erasures_seen_until__lt=seen_until - MARKED_EVERY).update(erasures_seen_until=seen_until)


def catch_up_everywhere() -> None:
    for workspace_id in Import.objects.values_list("workspace", flat=True).distinct():
        catch_up(workspace_id)


@transaction.atomic
def _forget(runs: QuerySet[Import], user_hash: str) -> None:
    # A file whose users were never learnt may have been anyone's. One that is being read is about to tell.
    is_anyones = Q(users=None) & (Q(subject=None) | Q(found__users__gt=1))
    runs.filter(is_anyones).exclude(name="").exclude(state=Import.State.READING).update(name="")
    for run in runs.filter(users__user_hash=user_hash).order_by("pk"):
        if service.lock(run, *Import.State.values):
            service.drop_users(run, [user_hash])
