"""Writing the audit, and finding a user in it. The database refuses to change or delete an entry."""

from collections.abc import Mapping

from django.db.models import Model, Q
from django.utils import timezone
from psycopg.types.json import Jsonb

from layers.core import request_ids
from layers.core.models import AuditEntry, EndUser
from layers.core.sql import fetch, insert_all

API_READ, CONSOLE_READ = "api.read", "console.read"
SIGN_IN, SIGN_IN_FAILED, SIGN_OUT = "session.sign_in", "session.refuse", "session.sign_out"
READS = Q(action__in=[API_READ, CONSOLE_READ])
SESSIONS = Q(action__in=[SIGN_IN, SIGN_IN_FAILED, SIGN_OUT])
CHANGES = ~READS & ~SESSIONS


def record(
    *,
    workspace_id: int | None,
    actor: str,
    action: str,
    target: Model | None,
    user: str = "",
    end_user_id: int | None = None,
    **details: int | str | list[str],
) -> None:
    """Write an audit entry. Call it in the transaction of the change that it describes.

    It is about the target's end user, unless `end_user_id` or a `keyed_hash` in `user` says whom it is about.
    """
    entry = AuditEntry(
        workspace_id=workspace_id,
        actor=actor,
        action=action,
        target=name_of(target) if target else "",
        request_id=request_ids.current(),
        end_user_id=end_user_id or end_user_of(target),
        user_hash=user,
        details=details,
    )
    insert_all([entry])


def record_read(
    *,
    workspace_id: int,
    actor: str,
    action: str,
    target: str,
    user: str = "",
    end_user_id: int | None = None,
    details: Mapping[str, str],
) -> None:
    """Write the audit entry of a read, without waiting for the disk. Call it outside a transaction."""
    statement = """
        INSERT INTO core_auditentry
            (workspace_id, actor, action, target, request_id, subject_id, user_hash, details, created_at)
        VALUES
            (%(workspace)s, %(actor)s, %(action)s, %(target)s, %(request)s, %(end_user)s, %(user)s, %(details)s, %(at)s)
        RETURNING set_config('synchronous_commit', 'off', true)
    """
    what = {"actor": actor, "action": action, "target": target, "details": Jsonb(details), "at": timezone.now()}
    whose = {"workspace": workspace_id, "end_user": end_user_id, "user": user, "request": request_ids.current()}
    fetch(statement, what | whose)


def name_of(row: Model) -> str:
    """Name a row as an entry's target does, such as `job:<id>`."""
    return f"{kind_of(row.__class__)}:{row.pk}"


def kind_of(model: type[Model]) -> str:
    """What an entry's target calls a model. An end user goes by their name in SQL, since entries never change."""
    return "subject" if model is EndUser else str(model._meta.model_name)


def end_user_of(row: Model | None) -> int | None:
    return row.pk if isinstance(row, EndUser) else getattr(row, "end_user_id", None)


def about(*, user: str, end_user: EndUser | None) -> Q:
    """Select the entries about one end user. An erasure's entry has their hash beside the number that they had."""
    erasures = AuditEntry.objects.filter(user_hash=user, end_user_id__isnull=False)
    numbers = {*erasures.values_list("end_user_id", flat=True).distinct(), *([end_user.pk] if end_user else [])}
    return Q(user_hash=user) | Q(end_user_id__in=numbers)
