"""The ledger: what a restore must not undo, such as erasures and revoked access.

It is read from the hub that is being replaced, and added to a file in the home before anything changes. So a restore
that was interrupted still has it, and so has a later one, of a backup with users or keys that the first one lacked.
"""

import os
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from django.db import connection
from pydantic import BaseModel, ValidationError

from memoryhub.environment import StartupError
from memoryhub.home import Home

ACTOR = "restore"


class LedgerEntry(BaseModel, frozen=True):
    at: datetime


class Erasure(LedgerEntry, frozen=True):
    """A user was erased.

    `user_hash` is keyed by a secret key and by `workspace_id`, which another hub need not share.
    """

    workspace: str
    workspace_id: int
    user_hash: str
    actor: str
    subject_id: int | None
    """The end user's id, under the name that it has in SQL and in the ledger's file."""
    first_audited_at: datetime | None


class Revocation(LedgerEntry, frozen=True):
    digest: str


class Expiry(LedgerEntry, frozen=True):
    digest: str
    expires_at: datetime | None


class AccountEntry(LedgerEntry, frozen=True):
    """An entry about a console account, which is known by `joined_at` too, since every hub has an "admin"."""

    username: str
    joined_at: datetime


class AccountChange(AccountEntry, frozen=True):
    rights: frozenset[str]


class MemberChange(AccountEntry, frozen=True):
    workspace: str
    role: str | None
    """None for a removal."""


class SpentInvitation(LedgerEntry, frozen=True):
    workspace: str
    invitation_id: int


class Ledger(BaseModel):
    """All that is to be carried over. It names an end user only by a keyed hash, and an API key only by its digest."""

    secret_keys: set[str] = set()
    erasures: set[Erasure] = set()
    revocations: set[Revocation] = set()
    expiries: set[Expiry] = set()
    accounts: set[AccountChange] = set()
    members: set[MemberChange] = set()
    invitations: set[SpentInvitation] = set()

    @classmethod
    def of(cls, home: Home) -> Self:
        """Read the home's ledger, which is empty before its first restore."""
        try:
            return cls.model_validate_json(file_in(home).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise StartupError(
                f"{file_in(home)} is damaged. It lists the erasures and revoked keys that earlier restores carried "
                "over. Move it away to restore without them."
            ) from None

    @property
    def is_empty(self) -> bool:
        return not any(getattr(self, name) for name in QUERIES)

    def add_from_database(self) -> None:
        """Read the connected hub in plain SQL, since it may be of another release. What was read survives an error."""
        for name, query in QUERIES.items():
            with connection.cursor() as cursor:
                cursor.execute(query)
                columns = [column.name for column in cursor.description]
                rows: Any = [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]
            getattr(self, name).update(getattr(self.model_validate({name: rows}), name))

    def save(self, home: Home) -> None:
        """Write it whole or not at all, and for its owner's eyes only."""
        with tempfile.NamedTemporaryFile("w", dir=home.path, delete=False, encoding="utf-8") as draft:
            draft.write(self.model_dump_json())
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(file_in(home))
        folder = os.open(home.path, os.O_RDONLY)
        try:
            os.fsync(folder)  # the new name must outlast a power cut, since the old database may not
        finally:
            os.close(folder)


def file_in(home: Home) -> Path:
    return home.path / "carried.json"


_AUDIT = "core_auditentry entry JOIN core_workspace workspace ON workspace.id = entry.workspace_id"
QUERIES = {
    # A restore copies the entry that it acts on. Its own has a later time, and would take a user who had come back.
    "erasures": f"""
        SELECT entry.created_at AS at, workspace.name AS workspace, workspace_id, user_hash, actor, subject_id,
            (SELECT min(created_at) FROM core_auditentry WHERE subject_id = entry.subject_id) AS first_audited_at
        FROM {_AUDIT} WHERE action = 'user.erase' AND actor <> '{ACTOR}'
    """,
    "revocations": "SELECT revoked_at AS at, digest FROM core_apikey WHERE revoked_at IS NOT NULL",
    "expiries": """
        SELECT entry.created_at AS at, digest, nullif(details ->> 'expires', 'never') AS expires_at
        FROM core_auditentry entry JOIN core_apikey ON target = 'apikey:' || core_apikey.id WHERE action = 'key.expiry'
    """,
    "accounts": """
        SELECT entry.created_at AS at, username, date_joined AS joined_at,
            ARRAY(SELECT jsonb_array_elements_text(details -> 'rights')) AS rights
        FROM core_auditentry entry JOIN auth_user ON target = 'user:' || auth_user.id WHERE action = 'account.change'
    """,
    "members": f"""
        SELECT entry.created_at AS at, username, date_joined AS joined_at, workspace.name AS workspace,
            CASE WHEN action <> 'member.remove' THEN details ->> 'role' END AS role
        FROM {_AUDIT} JOIN auth_user ON username = details ->> 'account'
        WHERE action IN ('member.join', 'member.role', 'member.remove')
    """,
    "invitations": f"""
        SELECT entry.created_at AS at, workspace.name AS workspace,
            coalesce(details ->> 'invitation', split_part(target, ':', 2)) AS invitation_id
        FROM {_AUDIT} WHERE action = 'member.uninvite' OR (action = 'member.join' AND details ? 'invitation')
    """,
}
