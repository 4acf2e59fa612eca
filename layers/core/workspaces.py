"""Finding, making and locking workspaces and their end users, and noting a write that was refused."""

import re
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.models import EndUser, PolicyVersion, Refusal, Workspace
from layers.core.sql import columns, fetch, instance
from layers.language.text import storable

NIGHT_HOUR = 3


@transaction.atomic
def ensure_workspace(*, name: str, actor: str) -> Workspace:
    """Return the workspace of this name, making it with its first policy if it is new."""
    if not name.isprintable() or name != name.strip() or not 0 < len(name) <= 80:
        raise InvalidInput("name", "A workspace's name is 1 to 80 printable characters, with no space at either end.")
    workspace, created = Workspace.objects.get_or_create(name=name)
    if created:
        PolicyVersion.objects.create(workspace=workspace, version=workspace.policy_version, actor=actor)
        audit.record(workspace_id=workspace.pk, actor=actor, action="workspace.create", target=workspace)
    return workspace


@transaction.atomic
def set_time_zone(*, workspace: Workspace, time_zone: str, actor: str) -> None:
    workspace.time_zone = time_zone
    try:
        workspace.clean_fields()
    except ValidationError as error:
        raise InvalidInput("time_zone", error.messages[0]) from error
    workspace.save(update_fields=["time_zone"])
    audit.record(workspace_id=workspace.pk, actor=actor, action="workspace.time_zone", target=workspace, to=time_zone)


def lock_owner(workspace_id: int, end_user_id: int | None) -> None:
    """Lock an end user or, with None, the workspace. Call it first in the transaction.

    Jobs, API calls and reviewers so change one owner's memories one at a time.
    """
    if end_user_id is None:
        Workspace.objects.select_for_update(no_key=True).only("pk").get(pk=workspace_id)
    else:
        EndUser.objects.select_for_update(no_key=True).only("pk").get(pk=end_user_id)


def find_end_user(*, workspace: Workspace, user_id: str) -> EndUser | None:
    return _end_user(workspace, user_id, lock="")


def ensure_end_user(*, workspace: Workspace, user_id: str) -> EndUser:
    """Return the user, making them if they are new. In a transaction, this and an erasure wait for each other."""
    if (end_user := _end_user(workspace, user_id, lock="FOR KEY SHARE")) is None:
        end_user, _ = EndUser.objects.get_or_create(workspace=workspace, external_id=user_id)
        end_user.workspace = workspace
    return end_user


def _end_user(workspace: Workspace, user_id: str, *, lock: str) -> EndUser | None:
    statement = f"""
        SELECT {columns(EndUser)} FROM core_subject WHERE workspace_id = %(workspace)s AND external_id = %(id)s {lock}
    """
    for row in fetch(statement, {"workspace": workspace.pk, "id": user_id}):
        end_user = instance(EndUser, row)
        end_user.workspace = workspace  # spares its readers a query
        return end_user
    return None


def keyed_hash(workspace: Workspace, user_id: str, secret_key: str | None = None) -> str:
    """Hash a user id, for where the id must not stand. Only the holder of the secret key can tell whose it is."""
    return salted_hmac(f"refusal/{workspace.pk}", storable(user_id), secret_key, algorithm="sha256").hexdigest()


def last_night(workspace: Workspace) -> datetime:
    """When the workspace's nightly work last became due."""
    evening = timezone.localtime(timezone=workspace.zone) - timedelta(hours=NIGHT_HOUR)
    return evening.replace(hour=NIGHT_HOUR, minute=0, second=0, microsecond=0)


def note_refusal(*, workspace: Workspace, user_id: str, route: str, field: str, code: str) -> None:
    """Count a refused write, since an agent that ignores the answer leaves no other sign of it.

    `messages.7.role` and `messages.8.role` are one cause.
    """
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


def refusals_of(workspace: Workspace, user_id: str) -> QuerySet[Refusal]:
    """Select the refused writes of this user id."""
    return Refusal.objects.filter(workspace=workspace, user=keyed_hash(workspace, user_id))
