"""Whose a piece becomes, and whether they have asked to be erased meanwhile."""

from collections.abc import Iterable

from django.db.models import QuerySet

from layers.core.models import AuditEntry
from layers.core.workspaces import keyed_hash
from layers.transfer.imports.pieces import Piece
from layers.transfer.models import Import, ImportUser


def user_for(run: Import, piece: Piece) -> str:
    """The chosen user stands in for a file's only user. Several people's memories are never merged."""
    if run.subject and (not piece.user_id or run.found["users"] == 1):
        return run.subject.external_id
    return piece.user_id or (piece.note.stand_in if piece.note else "")


def note_users(run: Import, user_ids: Iterable[str]) -> None:
    users = [ImportUser(run=run, user_hash=keyed_hash(run.workspace, user_id)) for user_id in user_ids]
    ImportUser.objects.bulk_create(users, ignore_conflicts=True, batch_size=5000)


def erasures_since(run: Import) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(workspace=run.workspace, action="user.erase", created_at__gte=run.created_at)


def erased_since(run: Import, user_id: str) -> bool:
    return erasures_since(run).filter(user_hash=keyed_hash(run.workspace, user_id)).exists()
