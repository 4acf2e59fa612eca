"""Putting and deleting items."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from layers.core import audit
from layers.core.embeddings import Embeddings
from layers.core.memories import raise_sensitivity, revise_memory, store_memories
from layers.core.models import EndUser, Layer, Memory, Passage, Revision, Sensitivity, State
from layers.core.models.memories import ITEM_KIND
from layers.core.passages import Indexing, build_passages, passage_texts, span_passages
from layers.core.policy import Privacy, policy_of
from layers.core.sensitive_data import guard_json
from layers.core.workspaces import ensure_end_user, find_end_user
from layers.language.restatements import cut_within
from layers.language.text import is_storable
from services.store.models import Item, address_of
from services.store.owners import STAND_IN, Reach, lock_stand_in, unassigned_items
from services.store.values import WHOLE, ValueText, wording_of

IMPORTANCE = 0.5


@dataclass(frozen=True)
class ItemAddress:
    """Where an item is: its namespace and its key."""

    namespace: Sequence[str]
    key: str

    @property
    def address(self) -> str:
        return address_of(self.namespace, self.key)


@dataclass(frozen=True)
class Put(ItemAddress):
    """A value to store at an address. `index` has the paths to the parts by which a query finds it."""

    value: dict[str, Any]
    index: Sequence[str] = (WHOLE,)
    sensitivity: str = Sensitivity.NORMAL


def write_items(
    reach: Reach, *, puts: Sequence[Put] = (), deletes: Sequence[ItemAddress] = (), actor: str
) -> list[Put]:
    """Delete and then put items, all or nothing. Return the puts whose values the privacy guard changed."""
    workspace = reach.workspace
    known = find_end_user(workspace=workspace, user_id=reach.user_id)
    guarded = [_guarded(put, policy_of(workspace).privacy) for put in puts]
    wordings = [wording_of(put.value, put.index) for put in guarded]
    embeddings = Embeddings(workspace.pk, known.pk if known else None)
    embeddings.of([text for wording in wordings for text in _embedded_texts(wording)])  # slow, so before the lock
    with transaction.atomic():
        end_user = ensure_end_user(workspace=workspace, user_id=reach.user_id) if puts else None
        _lock_holders(reach, [*puts, *deletes])
        _delete(reach.stored().filter(address__in=[place.address for place in deletes]), actor)
        if end_user:
            for put in guarded:
                _put(reach, end_user, put, embeddings, actor)
    return [put for put, stored in zip(puts, guarded, strict=True) if put.value != stored.value]


def cut_items(end_user: EndUser, cut: Callable[[str], str], *, actor: str, reason: str) -> list[tuple[Memory, str]]:
    """Take a deleted statement out of every value, under the user's lock. Return those cut, with their old texts."""
    changed = []
    if unassigned := unassigned_items(end_user.workspace, end_user.external_id):
        lock_stand_in(end_user.workspace)
    theirs = Item.objects.filter(Q(end_user=end_user) | Q(pk__in=unassigned))
    for item in theirs.select_related("memory").iterator(100):
        if (left := cut_within(item.value, cut)) != item.value:
            changed.append((item.memory, item.memory.text))
            put, embeddings = Put(item.namespace, item.key, left, item.paths), _embeddings_of(item)
            _overwrite(item, put, embeddings, actor=actor, reason=reason, state=item.memory.state)
    # The caller cuts the earlier versions of the memories that the user holds.
    for revision in Revision.objects.filter(memory__in=unassigned).select_related("memory").iterator(100):
        if (text := cut(revision.text)) != revision.text:
            revision.text = text
            revision.save(update_fields=["text"])
    return changed


def passages_of(item: Item, embeddings: Embeddings) -> list[Passage]:
    """Build an item's passages, one for each indexed part, so that it is as near to a query as its nearest part."""
    parts = wording_of(item.value, item.paths).parts
    if len(parts) > 1:
        return build_passages([(item.memory, Indexing())], embeddings) + span_passages(item.memory, parts, embeddings)
    return build_passages([(item.memory, Indexing(by_sentence=True))], embeddings) if parts else []


def _embedded_texts(wording: ValueText) -> list[str]:
    """Return the texts that `passages_of` will embed."""
    if len(wording.parts) > 1:
        return [wording.text, *(part.of(wording.text) for part in wording.parts)]
    return passage_texts(wording.text, by_sentence=True) if wording.parts else []


def _guarded(put: Put, rules: Privacy) -> Put:
    value, level = guard_json(put.value, rules=rules, asked=put.sensitivity)
    return replace(put, value=value, sensitivity=level)


def _document(value: dict[str, Any]) -> str:
    readable = json.dumps(value, ensure_ascii=False)
    return readable if is_storable(readable) else json.dumps(value)


def _embeddings_of(item: Item) -> Embeddings:
    return Embeddings(item.memory.workspace_id, item.end_user_id)


def _lock_holders(reach: Reach, places: Sequence[ItemAddress]) -> None:
    """Lock the writer's user, and whoever holds an item at these addresses.

    The stand-in comes last, as in an erasure.
    """
    there = reach.stored().filter(address__in=[place.address for place in places])
    user_ids = [reach.user_id, *there.values_list("end_user__external_id", flat=True)]
    holders = EndUser.objects.filter(workspace=reach.workspace, external_id__in=user_ids)
    list(holders.alias(is_last=Q(external_id=STAND_IN)).order_by("is_last", "pk").select_for_update(no_key=True))


def _put(reach: Reach, end_user: EndUser, put: Put, embeddings: Embeddings, actor: str) -> None:
    """Leave one item at the address. It passes to the user whom a template names, and never back to the fallback."""
    there = reach.stored().filter(address=put.address)
    item = there.select_related("memory").order_by("-updated_at").first()
    if item is None:
        _create(end_user, put, embeddings, actor)
        return
    _delete(there.exclude(pk=item.pk), actor)
    if item.end_user_id != end_user.pk:
        if reach.user_id == reach.fallback_user_id:
            embeddings = _embeddings_of(item)
        else:
            _hand_over(item, end_user, embeddings, actor)
    _overwrite(item, put, embeddings, actor=actor, reason="put")


def _hand_over(item: Item, end_user: EndUser, embeddings: Embeddings, actor: str) -> None:
    """Give an item to another user, with its history. Saving encrypts each text again, under that user's key."""
    memory = item.memory
    memory.end_user = item.end_user = end_user
    for row in [memory, item, *memory.revisions.all()]:
        row.save()
    passages = passages_of(item, embeddings)
    revise_memory(memory=memory, actor=actor, reason="given to its user", passages=passages, state=memory.state)


def _create(end_user: EndUser, put: Put, embeddings: Embeddings, actor: str) -> None:
    now = timezone.localtime(timezone=end_user.workspace.zone)
    memory = Memory(
        workspace=end_user.workspace,
        end_user=end_user,
        layer=Layer.SEMANTIC,
        kind=ITEM_KIND,
        text=wording_of(put.value, put.index).text,
        sensitivity=put.sensitivity,
        importance=IMPORTANCE,
        confidence=1.0,
        said_on=now.date(),
        at=now,
        created_at=now,
    )
    item = Item(
        memory=memory,
        end_user=end_user,
        namespace=list(put.namespace),
        key=put.key,
        address=put.address,
        document=_document(put.value),
        paths=list(put.index),
        updated_at=now,
    )
    store_memories(memories=[memory], passages=passages_of(item, embeddings), actor=actor, reason="put")
    item.save(force_insert=True)


def _overwrite(
    item: Item, put: Put, embeddings: Embeddings, *, actor: str, reason: str, state: str = State.ACTIVE
) -> None:
    """Give an item a new value. The same again makes no version, so a repeated request does no harm."""
    memory, before = item.memory, (item.document, item.paths, item.memory.state)
    raise_sensitivity(memory, put.sensitivity)
    item.document, item.paths, item.updated_at = _document(put.value), list(put.index), timezone.now()
    item.save(update_fields=["document", "paths", "updated_at"])
    if (item.document, item.paths, state) == before:
        return
    memory.text = wording_of(put.value, put.index).text
    changes = {"text": memory.text, "state": state, "said_on": timezone.localdate(timezone=memory.workspace.zone)}
    revise_memory(memory=memory, actor=actor, reason=reason, passages=passages_of(item, embeddings), **changes)


def _delete(items: QuerySet[Item], actor: str) -> None:
    memories = Memory.objects.filter(pk__in=list(items.values_list("pk", flat=True)))
    # A search counts its loads without the user's lock. Locked in its order, no count can slip in behind the cascade.
    if doomed := list(memories.only("workspace", "end_user").order_by("pk").select_for_update(of=["self"])):
        first, ids = doomed[0], [str(memory.pk) for memory in doomed]
        audit.record(workspace_id=first.workspace_id, actor=actor, action="memory.delete", target=first, ids=ids)
        memories.delete()
