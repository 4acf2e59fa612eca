"""mem0's four ids in requests, conditions and metadata."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q

from layers.core.errors import InvalidInput
from layers.transfer.formats.mem0_ids import IDS, IN_METADATA, STAND_IN

ANY = "*"


def ids_in(given: Mapping[str, Any]) -> dict[str, str]:
    return {name: given[name] for name in IDS if name in given}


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
