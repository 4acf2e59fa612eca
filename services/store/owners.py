"""Whose a store item is, and which items a request may reach.

The client's templates say which label of a namespace is a user's id. An item that fits none is held by one stand-in
user, and is called unassigned. Its real owner is then guessed from its namespace.
"""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from layers.core.models import EndUser, Memory, Sensitivity, Trace, Workspace
from layers.core.models.memories import CURRENT_STATES
from layers.core.workspaces import ensure_end_user, find_end_user
from services.store.models import Item

# --- Guessing which user a namespace names


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# The words that namespaces are built from name nobody, or else a user called `memories` would own everyone's items.
USER_WORDS = _words("user users user_id 用户")
GROUP_WORDS = _words("""
    org orgs organization organizations organisation organisations tenant tenants team teams company companies
    workspace workspaces group groups project projects app apps application applications
""")
CONTENT_WORDS = _words("""
    account agent archive assistant bookmark cache chat chatbot chitchat client collection config contact context
    conversation core customer data doc document email entities entity episode episodic event example
    experience fact favorite favourite feedback file filesystem friend global goal histories history id index info
    insight instruction interest item knowledge langgraph langmem log long member memories memory message meta
    metadata namespace note people persona personal plan pref preference private procedural procedure profile prompt
    public recall record reflection reminder rule run semantic session setting shared short skill state store
    summaries summary system task term thread todo tool topic triple
    记忆 偏好 设置 笔记 资料 画像 对话 会话 历史
""")


def owner_named(namespace: Sequence[str], users: Container[str], peers: Container[str] = ()) -> str | None:
    """Return the label that names a namespace's user, given the ids that are known to be users', and their `peers_of`.

    An id is a whole label, compared exactly, and may stand anywhere. Of several it is the first: `("bob", "friends",
    "ada")` is Bob's. But in `("acme", "ada")`, with nothing between the two, and in `("acme", "users", "ada")`, the
    first is a tenant.
    """
    if all(map(_is_common, namespace)):
        return _common_word_as_id(namespace)
    for place, (previous, label) in enumerate(pairwise(["", *namespace])):
        if _is_common(label):
            continue
        following = next((one for one in namespace[place + 1 :] if one not in USER_WORDS), "")
        heads_a_user = following in users and not _is_common(following)
        is_tenant = heads_a_user and (not previous or previous in GROUP_WORDS)
        if previous in USER_WORDS or label in peers or (label in users and not is_tenant):
            return label
    return None


def peers_of(user_id: str, namespaces: Collection[Sequence[str]]) -> set[str]:
    """Find the ids that stand where this user's does, and so are users too, though the hub may not know them.

    Beside Ada's `("memories", "ada")`, a `("memories", "bob")` shows that `("memories", "bob", "ada")` is Bob's.
    """
    split = [_around_first_id(namespace) for namespace in namespaces]
    own = {around for label, around in split if label == user_id}
    return {label for label, around in split if around in own} - {user_id}


def names_nobody_sooner(namespace: Sequence[str], user_id: str) -> bool:
    """Say whether no earlier label could be the owner's id. `("memories", "bob", "travel")` may be Bob's topic."""
    place = namespace.index(user_id)
    if place and namespace[place - 1] in USER_WORDS:
        return True
    return all(_is_common(label) or previous in GROUP_WORDS for previous, label in pairwise(["", *namespace[:place]]))


def _around_first_id(namespace: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The first label that may be an id, and the namespace with a blank in its place."""
    for place, label in enumerate(namespace):
        if not _is_common(label):
            return label, (*namespace[:place], "", *namespace[place + 1 :])
    return "", tuple(namespace)


def _common_word_as_id(namespace: Sequence[str]) -> str | None:
    """Take a common word for an id, but only where one must stand: `("users", "notes")`, `("memories", "memories")`."""
    return next((label for previous, label in pairwise(namespace) if previous in USER_WORDS or previous == label), None)


def _is_common(label: str) -> bool:
    """Whether a label is made only of the words that namespaces are built from, as `user_memories` is."""
    return all(_is_common_word(word) for word in re.split(r"[-_ ]", label.lower()))


def _is_common_word(word: str) -> bool:
    return word in USER_WORDS or word in GROUP_WORDS or word in CONTENT_WORDS or word.removesuffix("s") in CONTENT_WORDS


# --- A user's items and searches that the stand-in holds

# The default `user_id` of the client's store.
STAND_IN = "langgraph"


@dataclass(frozen=True)
class Unassigned:
    """The ids of a user's items and searches that the stand-in holds."""

    memory_ids: list[UUID] = field(default_factory=list)
    trace_ids: list[UUID] = field(default_factory=list)


def unassigned_of(workspace: Workspace, user_id: str, *, beyond_doubt: bool = False) -> Unassigned:
    """Find what the stand-in holds of a user, whom the hub need not know in any other way.

    An erasure takes all that seems to be the user's. What is shown to them must be theirs `beyond_doubt`.
    """
    if user_id == STAND_IN:
        return Unassigned()
    memory_ids = unassigned_items(workspace, user_id, beyond_doubt=beyond_doubt)
    assigned = Item.objects.filter(end_user__workspace=workspace, end_user__external_id=user_id)
    item_ids = [*memory_ids, *assigned.values_list("pk", flat=True)]
    return Unassigned(memory_ids, _searches(workspace, user_id, item_ids, beyond_doubt))


def unassigned_items(workspace: Workspace, user_id: str, *, beyond_doubt: bool = False) -> list[UUID]:
    """The ids of the stand-in's items whose namespace names this user."""
    held = Item.objects.filter(end_user__in=_stand_in(workspace), namespace__contains=[user_id])
    return _named(workspace, user_id, held.values_list("pk", "namespace"), beyond_doubt)


def find_user(workspace: Workspace, user_id: str) -> EndUser | None:
    """Return a user's row, making it if the hub knew them only from namespaces. None if it does not know them."""
    end_user = find_end_user(workspace=workspace, user_id=user_id)
    if end_user is None and unassigned_items(workspace, user_id):
        return ensure_end_user(workspace=workspace, user_id=user_id)
    return end_user


def lock_stand_in(workspace: Workspace) -> None:
    """Lock the stand-in's row. Whoever needs a user's lock too takes that first."""
    list(_stand_in(workspace).select_for_update(no_key=True))


def erase_unassigned(workspace: Workspace, user_id: str) -> Counter[str]:
    """Delete what the stand-in holds of a user, and count the rows that went by model.

    Call it in a transaction, before the user's row goes.
    """
    lock_stand_in(workspace)
    theirs = unassigned_of(workspace, user_id)
    memories = Memory.objects.filter(pk__in=theirs.memory_ids)
    # In the order in which a search locks them, so that no load is counted behind the cascade.
    list(memories.order_by("pk").select_for_update().values_list("pk"))
    deleted = Counter(Trace.objects.filter(pk__in=theirs.trace_ids).delete()[1])
    deleted.update(memories.delete()[1])
    return deleted


def _stand_in(workspace: Workspace) -> QuerySet[EndUser]:
    return EndUser.objects.filter(workspace=workspace, external_id=STAND_IN)


def _searches(workspace: Workspace, user_id: str, item_ids: Collection[UUID], beyond_doubt: bool) -> list[UUID]:
    """Find the stand-in's traces under the user's namespaces, and wider ones that gave nothing but the user's items."""
    traces = Trace.objects.filter(end_user__in=_stand_in(workspace))
    # SQL cannot read an encrypted trace's filters.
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
    known = EndUser.objects.filter(workspace=workspace, external_id__in=labels)
    users = {user_id, *known.values_list("external_id", flat=True)}
    if beyond_doubt or not doubtful:
        return [pk for pk, one in namespaces.items() if pk not in doubtful and owner_named(one, users) == user_id]
    related = Item.objects.filter(end_user__workspace=workspace, namespace__overlap=list(labels))
    peers = peers_of(user_id, related.values_list("namespace", flat=True).distinct())
    return [pk for pk, one in namespaces.items() if owner_named(one, users, peers if pk in doubtful else ()) == user_id]


# --- Which items a request may read, overwrite and delete


@dataclass(frozen=True)
class Reach:
    """The items that one request may read, overwrite and delete."""

    workspace: Workspace
    user_id: str
    fallback_user_id: str = ""
    """Who holds the items that fit none of the caller's templates. With it, the reach is all that any templates could
    have done with an item: left it to this user, or given it to one whom its namespace names."""
    all_users: bool = False
    """Read every user's items. The trace is still that of `user_id`."""
    is_bound: bool = False
    """The caller may see nothing but what is `user_id`'s."""

    def stored(self) -> QuerySet[Item]:
        """Return the items within reach, whatever their state. Several users may hold one address."""
        return Item.objects.filter(self._holders, end_user__workspace=self.workspace)

    def current(self) -> QuerySet[Item]:
        """Return the items that a read sees. Of those at one address, only the last that was put counts."""
        items = Item.objects.filter(end_user__workspace=self.workspace) if self.all_users else self.stored()
        if self.fallback_user_id:
            later = self.stored().filter(address=OuterRef("address"), updated_at__gt=OuterRef("updated_at"))
            items = items.exclude(Exists(later))
        return items.filter(memory__state__in=CURRENT_STATES)

    @cached_property
    def _holders(self) -> Q:
        own = Q(end_user__external_id=self.user_id)
        if not self.fallback_user_id:
            return own
        if not self.is_bound:
            named = Q(namespace__contains=[F("end_user__external_id")])
            return own | Q(end_user__external_id=self.fallback_user_id) | named
        if self.fallback_user_id == STAND_IN:
            return own | Q(pk__in=unassigned_items(self.workspace, self.user_id, beyond_doubt=True))
        return own
