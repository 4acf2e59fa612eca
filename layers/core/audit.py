from django.db.models import Model

from layers.core.models import AuditEntry


def record(*, workspace_id: int, actor: str, action: str, target: Model, **details: int | str | list[str]) -> None:
    """Call it in the transaction of the change that it describes."""
    AuditEntry.objects.create(
        workspace_id=workspace_id,
        actor=actor,
        action=action,
        target=f"{target._meta.model_name}:{target.pk}",
        details=details,
    )
