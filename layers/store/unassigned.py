"""A user's items and searches that the stand-in user holds, because no template said whose they were.

An erasure takes all that seem to be the user's. What is shown to them must be theirs `beyond_doubt`.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Q, QuerySet

from layers.core.models import Memory, Sensitivity, Subject, Trace, Workspace
from layers.core.workspaces import ensure_subject, find_subject
from layers.store.labels import names_nobody_sooner, owner_named, peers_of
from layers.store.models import Item

# The default `user_id` of the client's store.
STAND_IN = "langgraph"


@dataclass(frozen=True)
class Unassigned:
    memory_ids: list[UUID] = field(default_factory=list)
    trace_ids: list[UUID] = field(default_factory=list)


def unassigned_of(workspace: Workspace, user_id: str, *, beyond_doubt: bool = False) -> Unassigned:
    """Find what the stand-in holds of a user, whom the hub need not know in any other way."""
    if user_id == STAND_IN:
        return Unassigned()
    memory_ids = unassigned_items(workspace, user_id, beyond_doubt=beyond_doubt)
    assigned = Item.objects.filter(subject__workspace=workspace, subject__external_id=user_id)
    item_ids = [*memory_ids, *assigned.values_list("pk", flat=True)]
    return Unassigned(memory_ids, _searches(workspace, user_id, item_ids, beyond_doubt))


def unassigned_items(workspace: Workspace, user_id: str, *, beyond_doubt: bool = False) -> list[UUID]:
    """The ids of the stand-in's items whose namespace names this user."""
    held = Item.objects.filter(subject__in=_stand_in(workspace), namespace__contains=[user_id])
    return _named(workspace, user_id, held.values_list("pk", "namespace"), beyond_doubt)


def find_user(workspace: Workspace, user_id: str) -> Subject | None:
    """The user's row, which is made now if the hub knew them only from namespaces."""
    subject = find_subject(workspace=workspace, user_id=user_id)
    if subject is None and unassigned_items(workspace, user_id):
        return ensure_subject(workspace=workspace, user_id=user_id)
    return subject


def lock_stand_in(workspace: Workspace) -> None:
    """Whoever needs a user's lock too takes that first."""
    list(_stand_in(workspace).select_for_update(no_key=True))


def erase_unassigned(workspace: Workspace, user_id: str) -> Counter[str]:
    """Delete them, and return the rows that went by model. Call it in a transaction, before the user's row goes."""
    lock_stand_in(workspace)
    theirs = unassigned_of(workspace, user_id)
    memories = Memory.objects.filter(pk__in=theirs.memory_ids)
    # In the order in which a search locks them, so that no load is counted behind the cascade.
    list(memories.order_by("pk").select_for_update().values_list("pk"))
    deleted = Counter(Trace.objects.filter(pk__in=theirs.trace_ids).delete()[1])
    deleted.update(memories.delete()[1])
    return deleted


def _stand_in(workspace: Workspace) -> QuerySet[Subject]:
    return Subject.objects.filter(workspace=workspace, external_id=STAND_IN)


def _searches(workspace: Workspace, user_id: str, item_ids: Collection[UUID], beyond_doubt: bool) -> list[UUID]:
    """Those under the user's namespaces, and wider ones that gave nothing but the user's items."""
    traces = Trace.objects.filter(subject__in=_stand_in(workspace))
    # SQL cannot read a sealed trace's filters.
    maybe = traces.filter(Q(filters__contains={"namespace": [user_id]}) | Q(sensitivity=Sensitivity.HIGH))
    prefixes = [(pk, filters.get("namespace", [])) for pk, filters in maybe.values_list("pk", "filters")]
    gave_theirs = traces.filter(loaded__contained_by=list(item_ids)).exclude(loaded=[])
    return list({*_named(workspace, user_id, prefixes, beyond_doubt), *gave_theirs.values_list("pk", flat=True)})


def _named(
    workspace: Workspace, user_id: str, rows: Iterable[tuple[UUID, Sequence[str]]], beyond_doubt: bool
) -> list[UUID]:
    """The ids of the rows whose namespace names this user as its owner."""
    namespaces = {pk: namespace for pk, namespace in rows if user_id in namespace}
    doubtful = {pk: namespace for pk, namespace in namespaces.items() if not names_nobody_sooner(namespace, user_id)}
    labels = {label for namespace in namespaces.values() for label in namespace}
    known = Subject.objects.filter(workspace=workspace, external_id__in=labels)
    users = {user_id, *known.values_list("external_id", flat=True)}
    if beyond_doubt or not doubtful:
        return [pk for pk, one in namespaces.items() if pk not in doubtful and owner_named(one, users) == user_id]
    related = Item.objects.filter(subject__workspace=workspace, namespace__overlap=list(labels))
    peers = peers_of(user_id, related.values_list("namespace", flat=True).distinct())
    return [pk for pk, one in namespaces.items() if owner_named(one, users, peers if pk in doubtful else ()) == user_id]
