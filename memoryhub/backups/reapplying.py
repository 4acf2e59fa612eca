"""Applying the ledger to a hub just restored. It only ever takes away, and needs the apps to be loaded."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import NamedTuple, TypeVar

from django.conf import settings
from django.contrib.auth.models import User

from layers.core import api_keys, audit, members
from layers.core.models import ApiKey, AuditEntry, EndUser, Invitation, MemberRole, Membership, Trace, Workspace
from layers.core.workspaces import keyed_hash
from memoryhub.backups.ledger import ACTOR, Erasure, Ledger, LedgerEntry
from services.forgetting.erasing import erase_user
from services.store.models import Item
from services.store.owners import STAND_IN

E = TypeVar("E", bound=LedgerEntry)
RIGHTS = ("is_active", "is_superuser")


class LedgerUser(NamedTuple):
    """A user of the restored hub, and since when it has known them."""

    id: str
    end_user_id: int | None
    since: datetime


def carry_over(ledger: Ledger, *, taken_at: datetime) -> dict[str, int]:
    """Apply the ledger to the restored hub. It only ever takes away.

    Return how many of each thing changed, under the words that tell the operator so.
    """
    return {
        "users erased again": sum(_erase_again(workspace, ledger) for workspace in Workspace.objects.all()),
        "keys revoked again": _revoke_keys(ledger),
        "keys that expire sooner": _shorten_keys(ledger, taken_at),
        "accounts deactivated or demoted": _restrict_accounts(ledger, taken_at),
        "members removed or demoted": _restrict_members(ledger, taken_at),
        "invitations closed": _close_invitations(ledger, taken_at),
    }


def _erase_again(workspace: Workspace, ledger: Ledger) -> int:
    """Repeat the erasures that the backup does not know of. Whoever it has after one that it knows of came back."""
    audited = AuditEntry.objects.filter(workspace=workspace, action="user.erase")
    known = set(audited.values_list("created_at", flat=True))
    missed = [one for one in ledger.erasures if one.workspace == workspace.name and one.at not in known]
    if not missed:
        return 0
    users = dict(_identify(workspace, missed, ledger.secret_keys | {settings.SECRET_KEY}))
    # The ledger may have one erasure twice, as two hubs knew it. The form that names somebody comes first.
    for erasure in sorted(missed, key=lambda one: one not in users):
        if erasure.at not in known and _copy_to_audit(workspace, erasure, users.get(erasure)):
            known.add(erasure.at)
    erased = sorted({user.id for erasure, user in users.items() if user.since <= erasure.at})
    for user_id in erased:
        erase_user(workspace=workspace, user_id=user_id, actor=ACTOR)
    return len(erased)


def _identify(workspace: Workspace, erasures: list[Erasure], secrets: set[str]) -> Iterator[tuple[Erasure, LedgerUser]]:
    """Pair each erasure with the user whom it erased."""
    by_hash, by_number = defaultdict(list), defaultdict(list)
    for erasure in erasures:
        by_hash[erasure.user_hash].append(erasure)
        if _numbers_agree(erasure):
            by_number[erasure.subject_id].append(erasure)
    as_numbered_then = [Workspace(pk=number) for number in {erasure.workspace_id for erasure in erasures}]
    for user in _end_users(workspace):
        for digest in (keyed_hash(then, user.id, key) for then in as_numbered_then for key in secrets):
            yield from ((erasure, user) for erasure in by_hash.get(digest, ()))
        # For a hash whose secret key is gone.
        yield from ((erasure, user) for erasure in by_number.get(user.end_user_id, ()))


def _numbers_agree(erasure: Erasure) -> bool:
    """Whether its `subject_id` means the same user here, as the audit shows. After a restore, numbers are reused."""
    if erasure.subject_id is None or erasure.first_audited_at is None:
        return False
    return AuditEntry.objects.filter(end_user_id=erasure.subject_id, created_at=erasure.first_audited_at).exists()


def _end_users(workspace: Workspace) -> list[LedgerUser]:
    """List everyone whom an erasure could have erased, among them those whom only the store's namespaces name."""
    end_users = list(EndUser.objects.filter(workspace=workspace).values_list("external_id", "created_at", "pk"))
    unassigned = {"end_user__workspace": workspace, "end_user__external_id": STAND_IN}
    items = Item.objects.filter(**unassigned).values_list("namespace", "updated_at")
    searches = Trace.objects.filter(**unassigned).values_list("filters", "created_at")
    since = {user_id: at for user_id, at, _ in end_users}
    prefixes = ((filters.get("namespace", []), at) for filters, at in searches.iterator())
    for namespace, at in chain(items.iterator(), prefixes):
        for label in namespace:
            since[label] = min(at, since.get(label, at))
    numbers = {user_id: pk for user_id, _, pk in end_users}
    return [LedgerUser(user_id, numbers.get(user_id), at) for user_id, at in since.items()]


def _copy_to_audit(workspace: Workspace, erasure: Erasure, user: LedgerUser | None) -> bool:
    """Keep the erasure in this hub's audit, where imports under way and later restores look. False if it cannot be."""
    if user is None and erasure.workspace_id != workspace.pk:
        return False
    AuditEntry.objects.create(
        workspace=workspace,
        actor=erasure.actor,
        action="user.erase",
        target=audit.name_of(workspace),
        user_hash=keyed_hash(workspace, user.id) if user else erasure.user_hash,
        end_user_id=user.end_user_id if user and user.since <= erasure.at else None,
        details={"carried_by": ACTOR},
        created_at=erasure.at,
    )
    return True


def _revoke_keys(ledger: Ledger) -> int:
    working = list(ApiKey.objects.filter(digest__in=[one.digest for one in ledger.revocations], revoked_at=None))
    for key in working:
        api_keys.revoke_key(key=key, actor=ACTOR)
    return len(working)


def _shorten_keys(ledger: Ledger, taken_at: datetime) -> int:
    """Bring keys' expiry forward again. Not through `set_expiry`, which refuses a time that has passed."""
    count = 0
    for change in _latest(ledger.expiries, lambda one: one.digest, after=taken_at):
        if change.expires_at is None:
            continue
        working = ApiKey.objects.filter(digest=change.digest, revoked_at=None)
        if key := working.exclude(expires_at__lte=change.expires_at).first():
            working.update(expires_at=change.expires_at)
            expires = change.expires_at.isoformat()
            audit.record(workspace_id=key.workspace_id, actor=ACTOR, action="key.expiry", target=key, expires=expires)
            count += 1
    return count


def _restrict_accounts(ledger: Ledger, taken_at: datetime) -> int:
    """Deactivate or demote again the accounts that lost a right after the backup."""
    count = 0
    for change in _latest(ledger.accounts, lambda one: (one.username, one.joined_at), after=taken_at):
        same = User.objects.filter(username=change.username, date_joined=change.joined_at)
        account = same.first()
        held = {right for right in RIGHTS if account and getattr(account, right)}
        if lost := held - change.rights:
            same.update(**dict.fromkeys(lost, False))
            audit.record(
                workspace_id=None, actor=ACTOR, action="account.change", target=account, rights=sorted(held - lost)
            )
            count += 1
    return count


def _restrict_members(ledger: Ledger, taken_at: datetime) -> int:
    """Remove or demote members again.

    Not through `members`, which spares a last admin: their successor may have joined after the backup.
    """
    count = 0
    for change in _latest(ledger.members, lambda one: (one.workspace, one.username, one.joined_at), after=taken_at):
        same = Membership.objects.filter(
            workspace__name=change.workspace, account__username=change.username, account__date_joined=change.joined_at
        )
        member = same.first()
        if member is None or (change.role and MemberRole(change.role).covers(member.role)):
            continue
        audit.record(
            workspace_id=member.workspace_id,
            actor=ACTOR,
            action="member.role" if change.role else "member.remove",
            target=member,
            account=change.username,
            role=change.role or member.role,
        )
        if change.role:
            same.update(role=change.role)
        else:
            same.delete()
        count += 1
    return count


def _close_invitations(ledger: Ledger, taken_at: datetime) -> int:
    """Close the invitations that were used or withdrawn after the backup, which would let their holders in again."""
    spent = {(one.workspace, one.invitation_id) for one in ledger.invitations if one.at > taken_at}
    reopened = [one for one in Invitation.objects.select_related("workspace") if (one.workspace.name, one.pk) in spent]
    for invitation in reopened:
        members.withdraw(invitation=invitation, actor=ACTOR)
    return len(reopened)


def _latest(entries: Iterable[E], about: Callable[[E], Hashable], *, after: datetime) -> list[E]:
    """The last entry about each thing, if it came after the backup."""
    in_order = sorted(entries, key=lambda entry: entry.at)
    return list({about(entry): entry for entry in in_order if entry.at > after}.values())
