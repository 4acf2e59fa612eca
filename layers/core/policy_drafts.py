"""A workspace's one draft policy: editing it, publishing it, and going back to an earlier version.

Settings go by their dotted names. Each write takes the workspace's lock and reads the live policy under it.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext

from layers.core import audit
from layers.core.errors import AlreadyDecided, InvalidInput
from layers.core.models import PolicyDraft, PolicyVersion, Workspace
from layers.core.policy import Policy, changed_policy, policy_of, publish_policy
from layers.core.sensitive_data import guarded_reason

Settings = dict[str, Any]

LONGEST_REASON = 500


class ChangedMeanwhile(AlreadyDecided):
    """Someone else has changed these settings since the editor saw them."""

    def __init__(self, values: Settings) -> None:
        super().__init__(gettext("Someone else has changed %(names)s meanwhile.") % {"names": ", ".join(values)})
        self.values = values


def draft_of(workspace: Workspace) -> Policy | None:
    """Return the live policy with the draft's changes, or None if nothing differs."""
    live, row = policy_of(workspace), PolicyDraft.objects.filter(workspace=workspace).first()
    if row is None:
        return None
    known = settings_of(live)
    draft = changed_policy(live, nested({name: value for name, value in row.values.items() if name in known}))
    return None if draft == live else draft


def overtaken(workspace: Workspace) -> list[str]:
    """List the settings that the draft changes, and that a version published since has changed in another way."""
    live, row = settings_of(policy_of(workspace)), PolicyDraft.objects.filter(workspace=workspace).first()
    if row is None:
        return []
    return [name for name in live if name in row.values and live[name] not in (row.replaced[name], row.values[name])]


def stamp_of(workspace: Workspace, draft: Policy) -> str:
    """Make a stamp that names a draft as somebody saw it, and the version that it would replace."""
    return hashlib.sha256(f"{workspace.policy_version} {draft.model_dump_json()}".encode()).hexdigest()[:16]


@transaction.atomic
def edit_draft(*, workspace: Workspace, changes: Any, seen: Settings | None = None, actor: str) -> None:
    """Change these values of the draft, and keep the rest. `seen` is the settings as the editor was shown them."""
    lock_policy(workspace)
    live = settings_of(policy_of(workspace))
    old = draft_of(workspace) or policy_of(workspace)
    before, after = settings_of(old), settings_of(changed_policy(old, changes))
    edited = [name for name in after if after[name] != before[name]]
    if clashes := {name: before[name] for name in edited if seen and seen.get(name, before[name]) != before[name]}:
        raise ChangedMeanwhile(clashes)
    if not edited:
        return
    row = PolicyDraft.objects.filter(workspace=workspace).first() or PolicyDraft(workspace=workspace)
    row.values = {name: value for name, value in after.items() if value != live[name]}
    row.replaced = {name: live[name] if name in edited else row.replaced[name] for name in row.values}
    row.actor, row.updated_at = actor, timezone.now()
    row.save()
    audit.record(workspace_id=workspace.pk, actor=actor, action="policy.draft", target=workspace, settings=edited)


@transaction.atomic
def discard_draft(*, workspace: Workspace, stamp: str, actor: str) -> None:
    _take_draft(workspace, stamp)
    audit.record(workspace_id=workspace.pk, actor=actor, action="policy.discard", target=workspace)


@transaction.atomic
def publish_draft(*, workspace: Workspace, stamp: str, reason: str, actor: str) -> PolicyVersion:
    """Publish the draft as the next version, provided that it is still the one with this stamp."""
    reason = guarded_reason(reason, workspace)
    return publish_policy(workspace=workspace, policy=_take_draft(workspace, stamp), actor=actor, reason=reason)


@transaction.atomic
def publish_changes(*, workspace: Workspace, changes: Any, reason: str, actor: str) -> PolicyVersion:
    """Publish the live policy with these changes as the next version. The draft stays as it is."""
    if len(reason) > LONGEST_REASON:
        raise InvalidInput("reason", f"A reason has at most {LONGEST_REASON} characters.")
    lock_policy(workspace)
    policy = changed_policy(policy_of(workspace), changes)
    return publish_policy(workspace=workspace, policy=policy, actor=actor, reason=guarded_reason(reason, workspace))


@transaction.atomic
def roll_back(*, workspace: Workspace, version: int, live_version: int, reason: str, actor: str) -> PolicyVersion:
    """Publish an earlier version's settings as the next version."""
    lock_policy(workspace)
    if workspace.policy_version != live_version:
        told = gettext("Version %(number)d is in force now, so nothing was rolled back.")
        raise AlreadyDecided(told % {"number": workspace.policy_version})
    earlier = PolicyVersion.objects.filter(workspace=workspace, version=version).first()
    if earlier is None:
        raise InvalidInput("version", gettext("The policy has no such version."))
    policy = changed_policy(Policy(), earlier.overrides)
    if policy == policy_of(workspace):
        raise InvalidInput("version", gettext("That version's settings are already in force."))
    published = publish_policy(
        workspace=workspace, policy=policy, actor=actor, reason=guarded_reason(reason, workspace)
    )
    audit.record(workspace_id=workspace.pk, actor=actor, action="policy.roll_back", target=published, to=version)
    return published


def lock_policy(workspace: Workspace) -> None:
    """Lock the workspace, and bring its policy version up to date. Call it first in the transaction."""
    workspace.policy_version = Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk).policy_version


def settings_of(policy: Policy) -> Settings:
    """Return every setting of a policy by its dotted name."""
    return flattened(policy.model_dump(mode="json"))


def changes_between(old: Policy, new: Policy) -> Settings:
    """Return the settings that differ, with their new values."""
    before = settings_of(old)
    return {name: value for name, value in settings_of(new).items() if value != before[name]}


def flattened(tree: Mapping[str, Any]) -> Settings:
    """Turn sections into dotted names. Sections do not nest, so a mapping within one is a single setting."""
    settings: Settings = {}
    for key, value in tree.items():
        settings |= {f"{key}.{name}": one for name, one in value.items()} if isinstance(value, dict) else {key: value}
    return settings


def nested(settings: Settings) -> dict[str, Any]:
    """Turn dotted names back into sections."""
    tree: dict[str, Any] = {}
    for name, value in settings.items():
        *sections, key = name.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[key] = value
    return tree


def _take_draft(workspace: Workspace, stamp: str) -> Policy:
    """Delete the draft and return it, or raise `AlreadyDecided` if it is not the one with this stamp."""
    lock_policy(workspace)
    draft = draft_of(workspace)
    if draft is None:
        raise AlreadyDecided(gettext("There is no draft. It may have been published or discarded meanwhile."))
    if stamp != stamp_of(workspace, draft):
        raise AlreadyDecided(gettext("The draft or the live policy has changed meanwhile. Look it over again."))
    PolicyDraft.objects.filter(workspace=workspace).delete()
    return draft
