"""API keys. Only a hash is stored; a fast one is enough, because a key is 256 random bits."""

import hashlib
import secrets

from django.db import transaction
from django.utils import timezone

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.models import ApiKey, Workspace

SHOWN_CHARACTERS = 11


@transaction.atomic
def create_key(*, workspace: Workspace, role: str, actor: str, name: str = "") -> str:
    """Return the new key, which cannot be read again."""
    if role not in ApiKey.Role.values:
        raise InvalidInput("role", f"A key's role is one of: {', '.join(ApiKey.Role.values)}.")
    secret = f"mh_{secrets.token_hex(32)}"
    key = ApiKey.objects.create(
        workspace=workspace, role=role, name=name, prefix=secret[:SHOWN_CHARACTERS], digest=_digest(secret)
    )
    audit.record(workspace_id=workspace.pk, actor=actor, action="key.create", target=key, role=role)
    return secret


@transaction.atomic
def revoke_key(*, key: ApiKey, actor: str) -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit.record(workspace_id=key.workspace_id, actor=actor, action="key.revoke", target=key)


def find_key(secret: str) -> ApiKey | None:
    return ApiKey.objects.select_related("workspace").filter(digest=_digest(secret), revoked_at=None).first()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
