"""mem0's four ids in requests, conditions and metadata."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q

from layers.core.errors import InvalidInput
from layers.transfer.formats.mem0_ids import IDS, IN_METADATA, STAND_IN, owner_of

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


def within_reach_of(name: str) -> Q:
    """The memories that a condition on this id may find. Only `user_id` reaches users."""
    if name == "user_id":
        return Q(pk__isnull=False)
    return Q(subject=None) | stand_ins_named_by(name, through="subject__")


def stand_ins_named_by(name: str, *, through: str = "") -> Q:
    """A condition on users: the stand-ins that an id other than `user_id` reaches.

    A memory's owner is the first of `IDS` that it has, and an id reaches no owner of an earlier kind. So an agent's id
    does not reach anonymous runs, each of which may be another person's.
    """
    prefixes = [owner_of({later: ""}) for later in IDS[IDS.index(name) :]]
    return Q(*((f"{through}external_id__startswith", prefix) for prefix in prefixes), _connector=Q.OR)


def with_ids(metadata: Mapping[str, Any], ids: Mapping[str, str]) -> dict[str, Any]:
    """The caller's metadata as it is stored."""
    if taken := metadata.keys() & IN_METADATA.values():
        raise InvalidInput("metadata", f"The key {min(taken)} is the hub's own.")
    return {**metadata, **{key: ids[name] for name, key in IN_METADATA.items() if name in ids}}


def split_metadata(stored: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The caller's metadata, and the ids that were kept among it."""
    ids = {name: stored[key] for name, key in IN_METADATA.items() if key in stored}
    return {key: value for key, value in stored.items() if key not in IN_METADATA.values()}, ids
