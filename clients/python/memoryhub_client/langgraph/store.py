"""LangGraph's `BaseStore`, with its items kept in the hub."""

import asyncio
import json
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp

from ..clients import Client

USER, ANY_LABEL = "{user_id}", "*"
# The hub knows this id: erasing a user takes the items that it holds under their namespaces.
STAND_IN = "langgraph"

# The most that the hub takes or gives in one request.
MOST_WRITES, LARGEST_PAGE = 100, 1000


class Owners:
    """Which of the hub's users a namespace belongs to, going by the templates in `user_namespaces`."""

    def __init__(self, templates: Iterable[Sequence[str]], otherwise: str) -> None:
        self._templates = [tuple(template) for template in templates]
        self._otherwise = otherwise
        if any(template.count(USER) != 1 for template in self._templates):
            raise ValueError(f"user_namespaces takes a list of tuples, each with {USER!r} once: [('notes', {USER!r})].")

    def of(self, namespace: Sequence[str]) -> str:
        """Return the user that the first fitting template finds in a namespace, or else the store's own `user_id`."""
        whole = (one for one in self._fitting(namespace) if len(one) <= len(namespace))
        return next((namespace[template.index(USER)] for template in whole), self._otherwise)

    def reach(self) -> dict[str, str]:
        """Return the fields that let a request find items stored under other templates. One user's store has none."""
        is_one_users = self._otherwise != STAND_IN and not self._templates
        return {} if is_one_users else {"fallback_user_id": self._otherwise}

    def under(self, prefix: Sequence[str]) -> dict[str, Any]:
        """Return whose items a read must cover. A prefix that stops short of a template may lead to anyone's."""
        first = next(iter(self._fitting(prefix)), ())
        return {"user_id": self.of(prefix), "all_users": len(first) > len(prefix)}

    def _fitting(self, labels: Sequence[str]) -> list[tuple[str, ...]]:
        """The templates that agree with these labels as far as both go."""
        return [
            template
            for template in self._templates
            if all(wanted in (label, USER, ANY_LABEL) for wanted, label in zip(template, labels, strict=False))
        ]


class ValueAltered(UserWarning):
    """The hub stored a value without a credential that it held, or with an identifier masked."""


class MemoryHubStore(BaseStore):
    """A store for `graph.compile(store=...)`, whose items are memories in the hub.

    An item belongs to the user that the first fitting template of `user_namespaces` finds in its namespace, such as
    `("memories", "{user_id}")`, or else to `user_id`. Changing the templates hides no item, and with the default
    `user_id` an erasure finds a user's items without any. `fields` are the paths that are indexed if a put names none.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        user_namespaces: Iterable[Sequence[str]] = (),
        user_id: str = STAND_IN,
        fields: Sequence[str] = ("$",),
    ) -> None:
        if isinstance(fields, str):
            raise TypeError(f"fields takes a list of paths: [{fields!r}].")
        if client is not None and not isinstance(client, Client):
            raise TypeError("Give a memoryhub_client.Client. It serves the store's async methods too.")
        self._owners = Owners(user_namespaces, user_id)
        self._fields = list(fields)
        self._client = client or Client()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Carry out several operations.

        As in LangGraph's own stores, the reads see none of the batch's writes, and an item's last write wins.
        """
        ops = list(ops)
        puts = {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}
        for op in puts.values():
            _check(op)
        results = [self._read(op) for op in ops]
        by_user = defaultdict(list)
        for op in puts.values():
            by_user[self._owners.of(op.namespace)].append(op)
        for user_id, theirs in by_user.items():
            for start in range(0, len(theirs), MOST_WRITES):
                self._write(user_id, theirs[start : start + MOST_WRITES])
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Run `batch` in a thread, since a store outlives event loops, and an async connection belongs to one."""
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                return self._get(op)
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._list(op)
            case PutOp():
                return None
        raise ValueError(f"Unknown operation type: {type(op)}")

    def _get(self, op: GetOp) -> Item | None:
        found = self._post("get", user_id=self._owners.of(op.namespace), namespace=op.namespace, key=op.key)["item"]
        return Item(**_fields_of(found)) if found else None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        whose = self._owners.under(op.namespace_prefix)
        found = self._paged("search", op, **whose, prefix=op.namespace_prefix, filter=op.filter, query=op.query)
        return [SearchItem(**_fields_of(one), score=one["score"]) for one in found]

    def _list(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        paths: dict[str, list[Sequence[str]]] = {"prefix": [], "suffix": []}
        for condition in op.match_conditions or ():
            paths[condition.match_type].append(condition.path)
        certain = list(takewhile(ANY_LABEL.__ne__, paths["prefix"][0])) if paths["prefix"] else []
        asked = {"prefixes": paths["prefix"], "suffixes": paths["suffix"], "max_depth": op.max_depth}
        return [tuple(one) for one in self._paged("namespaces", op, **self._owners.under(certain), **asked)]

    def _write(self, user_id: str, ops: Sequence[PutOp]) -> None:
        put = [
            {**_place(op), "value": dict(op.value), "index": self._fields if op.index is None else op.index or []}
            for op in ops
            if op.value is not None
        ]
        delete = [_place(op) for op in ops if op.value is None]
        if self._post("write", user_id=user_id, put=put, delete=delete)["altered"]:
            said = "MemoryHub removed a credential from a value, or masked an identifier in it, before storing it."
            warnings.warn(said, ValueAltered, stacklevel=4)

    def _paged(self, route: str, op: SearchOp | ListNamespacesOp, **body: Any) -> Iterator[Any]:
        if min(op.limit, op.offset) < 0:
            raise ValueError("limit and offset cannot be negative.")
        for done in range(0, op.limit, LARGEST_PAGE):
            page = self._post(route, limit=min(op.limit - done, LARGEST_PAGE), offset=op.offset + done, **body)
            yield from page["results"]
            if len(page["results"]) < LARGEST_PAGE:
                return

    def _post(self, route: str, **body: Any) -> Any:
        return self._client.request("POST", f"/store/{route}", json=body | self._owners.reach(), idempotent=True)


def _check(op: PutOp) -> None:
    """Refuse a put that has a TTL, or a value that is not plain JSON."""
    if op.ttl is not None:
        raise NotImplementedError("TTL is not supported by MemoryHubStore.")
    # The client would send a date or a model in another form, which is not what a get should give back.
    json.dumps(dict(op.value or {}), allow_nan=False)


def _place(op: PutOp) -> dict[str, Any]:
    return {"namespace": op.namespace, "key": op.key}


def _fields_of(found: dict[str, Any]) -> dict[str, Any]:
    times = {name: datetime.fromisoformat(found[name]) for name in ("created_at", "updated_at")}
    return {"namespace": tuple(found["namespace"]), "key": found["key"], "value": found["value"], **times}
