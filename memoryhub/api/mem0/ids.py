"""mem0's four ids, and where each is kept."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q

from layers.core.errors import InvalidInput
from layers.core.models.owners import ID_LENGTH

IDS = ("user_id", "run_id", "agent_id", "app_id")
ANY = "*"
IN_METADATA = {"run_id": "mem0_run_id", "app_id": "mem0_app_id"}
# What is added for no user is kept under a user who stands in, since the workspace's own memories reach every user.
STAND_IN = "mem0:"


def ids_in(given: Mapping[str, Any]) -> dict[str, str]:
    return {name: given[name] for name in IDS if name in given}


def owner_of(ids: Mapping[str, str]) -> str:
    """The user, or a stand-in named after the narrowest of the other ids."""
    if "user_id" in ids:
        return ids["user_id"]
    named = (f"{name.removesuffix('_id')}:{ids[name]}" for name in IDS if name in ids)
    return f"{STAND_IN}{next(named, 'anyone')}"[:ID_LENGTH]


def has_id(name: str, value: str) -> Q:
    """A condition on memories. But for `user_id`, it is one on messages too."""
    if key := IN_METADATA.get(name):
        return Q(metadata__has_key=key) if value == ANY else Q(metadata__contains={key: value})
    if name == "agent_id":
        return ~Q(agent_id="") if value == ANY else Q(agent_id=value)
    if value == ANY:
        return Q(subject__isnull=False) & ~Q(subject__external_id__startswith=STAND_IN)
    return Q(subject__external_id=value)


def with_ids(metadata: Mapping[str, Any], ids: Mapping[str, str]) -> dict[str, Any]:
    """The caller's metadata as it is stored."""
    if taken := metadata.keys() & IN_METADATA.values():
        raise InvalidInput("metadata", f"The key {min(taken)} is the hub's own.")
    return {**metadata, **{key: ids[name] for name, key in IN_METADATA.items() if name in ids}}


def split_metadata(stored: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The caller's metadata, and the ids that were kept among it."""
    ids = {name: stored[key] for name, key in IN_METADATA.items() if key in stored}
    return {key: value for key, value in stored.items() if key not in IN_METADATA.values()}, ids
