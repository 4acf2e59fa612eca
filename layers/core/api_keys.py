"""API keys. Only a hash is stored; a fast one is enough, because a key is 256 random bits."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import InvalidInput
from layers.core.models import ApiKey, Workspace
from layers.core.models.owners import ID_LENGTH
from layers.core.sql import columns, fetch, instance
from layers.core.workspaces import keyed_hash
from layers.language.text import is_storable

SHOWN_CHARACTERS = 11
USE_NOTED_EVERY = timedelta(minutes=1)
LATEST_YEAR = 9000


@transaction.atomic
def create_key(
    *,
    workspace: Workspace,
    role: str,
    actor: str,
    name: str = "",
    expires_at: datetime | None = None,
    user_id: str | None = None,
) -> str:
    """Return the new key, which cannot be read again. With `user_id`, it reaches that user alone."""
    if role not in ApiKey.Role.values:
        raise InvalidInput("role", f"A key's role is one of: {', '.join(ApiKey.Role.values)}.")
    _check_expiry(expires_at)
    secret = f"mh_{secrets.token_hex(32)}"
    key = ApiKey.objects.create(
        workspace=workspace,
        role=role,
        name=name,
        prefix=secret[:SHOWN_CHARACTERS],
        digest=digest_of(secret),
        expires_at=expires_at,
        bound_to="" if user_id is None else _binding(workspace, user_id, role),
    )
    details = {"expires": expires_at.isoformat()} if expires_at else {}
    _record(key, "key.create", actor, role=role, **details)
    return secret


@transaction.atomic
def set_expiry(*, key: ApiKey, expires_at: datetime | None, actor: str) -> None:
    """Change when a key expires. A key that has expired works again. One that is revoked does not."""
    _check_expiry(expires_at)
    if not ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(expires_at=expires_at):
        raise InvalidInput("expires_at", gettext("This key is revoked."))
    expires = expires_at.isoformat() if expires_at else "never"
    _record(key, "key.expiry", actor, expires=expires)


@transaction.atomic
def revoke_key(*, key: ApiKey, actor: str) -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        _record(key, "key.revoke", actor)


def find_key(secret: str) -> ApiKey | None:
    """Return the key with this secret, if it is neither revoked nor expired."""
    key = _unrevoked(secret)
    return None if key is None or key.is_expired else key


def expired_at(secret: str) -> datetime | None:
    """Return when the key with this secret expired, or None if it is unknown, revoked or still good."""
    key = _unrevoked(secret)
    return key.expires_at if key and key.is_expired else None


def note_use(key: ApiKey) -> None:
    """Note that the key was used, at most once a minute."""
    now = timezone.now()
    if key.last_used_at is None or now - key.last_used_at >= USE_NOTED_EVERY:
        ApiKey.objects.filter(pk=key.pk, last_used_at=key.last_used_at).update(last_used_at=now)


def is_bound_to(key: ApiKey, user_id: str) -> bool:
    return secrets.compare_digest(key.bound_to, keyed_hash(key.workspace, user_id))


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _record(key: ApiKey, action: str, actor: str, **details: Any) -> None:
    audit.record(workspace_id=key.workspace_id, actor=actor, action=action, target=key, user=key.bound_to, **details)


def _unrevoked(secret: str) -> ApiKey | None:
    statement = f"""
        SELECT {columns(ApiKey)}, {columns(Workspace)}
        FROM core_apikey JOIN core_workspace ON core_workspace.id = workspace_id
        WHERE digest = %(digest)s AND revoked_at IS NULL
    """
    for row in fetch(statement, {"digest": digest_of(secret)}):
        key = instance(ApiKey, row)
        key.workspace = instance(Workspace, row[len(ApiKey._meta.concrete_fields) :])
        return key
    return None


def _check_expiry(expires_at: datetime | None) -> None:
    if expires_at and expires_at.year > LATEST_YEAR:
        raise InvalidInput("expires_at", gettext("That is too far off. For a key that never expires, give no time."))
    if expires_at and expires_at <= timezone.now():
        raise InvalidInput("expires_at", gettext("An expiry must be in the future. To stop a key now, revoke it."))


def _binding(workspace: Workspace, user_id: str, role: str) -> str:
    """Check that a key may be bound to this user, and return the hash that stands for them."""
    if not 0 < len(user_id) <= ID_LENGTH or not is_storable(user_id):
        raise InvalidInput("user_id", gettext("A user id is 1 to %(most)d characters of text.") % {"most": ID_LENGTH})
    if role != ApiKey.Role.AGENT:
        why = gettext("Only an agent's key can be bound to a user. A reviewer's decides for the whole workspace.")
        raise InvalidInput("user_id", why)
    return keyed_hash(workspace, user_id)
