import json
import random
from itertools import product

import pytest
from langgraph.store.base import GetOp, Item, ListNamespacesOp, MatchCondition, PutOp, SearchOp, get_text_at_path
from langgraph.store.memory import InMemoryStore

from layers.core import inference
from services.store.values import values_at

LABELS = ["memories", "ada", "Ada", "笔记"]
NAMESPACES = sorted(labels for depth in (1, 2, 3) for labels in product(LABELS, repeat=depth))
ODDS = [None, True, 1, 1.0, "1", "", [], {}, [1, {"a": 2}], {"a": 1, "b": [None]}, {"a": 2}]


def random_op(rng, namespaces):
    namespace, key = rng.choice(namespaces), rng.choice(["a", "b", "a/b %", "钥"])
    page = {"limit": rng.choice([0, 1, 3, 50, 2000]), "offset": rng.choice([0, 0, 0, 1, 4])}
    match rng.choice(["put", "put", "put", "delete", "get", "search", "search", "list"]):
        case "put":
            value = {"n": rng.choice([-1, 0, 2, 2.5, "3"]), rng.choice(["odd", "other"]): rng.choice(ODDS)}
            return PutOp(namespace, key, value, index=False)
        case "delete":
            return PutOp(namespace, key, None)
        case "get":
            return GetOp(namespace, key)
        case "search":
            return SearchOp(namespace[: rng.randint(0, 3)], random_filter(rng), **page)
    path = tuple(rng.choice([label, label, "*"]) for label in namespace)
    conditions = [MatchCondition("prefix", path[: rng.randint(1, 3)]), MatchCondition("suffix", path[-1:])]
    return ListNamespacesOp(tuple(rng.sample(conditions, rng.randint(0, 2))), rng.choice([None, 1, 2]), **page)


def random_filter(rng):
    bounds = {name: rng.choice([0, 2, 2.5]) for name in rng.sample(["$gt", "$gte", "$lt", "$lte", "$ne"], 2)}
    odd = rng.choice(ODDS)
    nested = [{"odd": {"a": {"$ne": 1}}}, {"odd": {rng.choice(["$eq", "$ne"]): odd}, "n": bounds}]
    return rng.choice([None, {}, {"n": bounds}, {"odd": odd}, *nested])


def expected(reference, ops):
    """InMemoryStore also lists a namespace that is empty, so a copy that has only the items lists them."""
    copy = InMemoryStore()
    copy.batch(PutOp(one.namespace, one.key, one.value) for one in reference.search((), limit=10_000))
    results = zip(ops, reference.batch(ops), strict=True)
    return [copy.batch([op])[0] if isinstance(op, ListNamespacesOp) else result for op, result in results]


def plain(result):
    if isinstance(result, Item):
        return type(result), result.namespace, result.key, json.dumps(result.value), getattr(result, "score", None)
    return [plain(one) for one in result] if isinstance(result, list) else result


@pytest.mark.parametrize("seed", [0])
def test_random_operations_give_what_in_memory_store_gives(store, seed):
    rng, reference, answered = random.Random(seed), InMemoryStore(), 0
    namespaces = [*rng.sample(NAMESPACES, 4), ("memories",), ("memories", "ada"), ("memories", "Ada", "笔记")]
    reference.batch(GetOp(namespace, "") for namespace in NAMESPACES)  # it orders namespaces as it first met them
    for _ in range(40):
        ops = [random_op(rng, namespaces) for _ in range(rng.choice([1, 1, 6]))]
        wanted = expected(reference, ops)
        assert plain(store.batch(ops)) == plain(wanted), ops
        answered += sum(map(bool, wanted))
    assert answered > 15


def test_a_query_ranks_as_in_memory_store_does_with_the_same_embedder(make_store):
    def embed(texts):
        return [vector.tolist() for vector in inference.embedder().embed_passages(texts)]

    fields = ["title", "notes[*]"]
    stores = make_store(fields=fields), InMemoryStore(index={"embed": embed, "fields": fields})
    for store in stores:
        store.put(("n",), "food", {"title": "I love spicy noodles", "year": 1})
        store.put(("n",), "hidden", {"title": "I love to eat dinner", "year": 2}, index=False)
        store.put(("n",), "pet", {"title": "我养了一只猫", "year": 2})
        store.put(("n",), "work", {"title": "Plans", "about": "I work as a nurse", "year": 2}, index=["about"])
    for asked in [{}, {"filter": {"year": 2}}, {"offset": 1, "limit": 2}]:
        ours, theirs = (store.search(("n",), query="What do I like to eat?", **asked) for store in stores)
        assert [one.key for one in ours] == [one.key for one in theirs]
        assert [one.score for one in ours] == pytest.approx([one.score for one in theirs], abs=0.005)


def test_paths_lead_where_langgraphs_do():
    value = {"a": {"b": "x", "c": ["y", {"d": "z"}]}, "e": [{"f": "1"}, {"f": "2"}], "g": None}
    for path in [
        "$",
        "a",
        "a.b",
        "a.*",
        "a.c[-1].d",
        "e[*].f",
        "e.*.f",
        "e[2]",
        "e[x]",
        "{a.b, e}",
        "g",
        "a[*]",
        "z.z",
    ]:
        found = [one if isinstance(one, str) else json.dumps(one) for one in values_at(value, path)]
        assert found == get_text_at_path(value, path), path
