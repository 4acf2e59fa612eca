"""Whose an item is when no template says so, and what happens when the templates change."""

import json
import random

import pytest

from layers.core.api_keys import create_key
from layers.core.models import EndUser, Memory, Trace
from layers.core.workspaces import ensure_end_user, ensure_workspace
from layers.semantic.editing import archive
from services.forgetting.deleting import delete_memory
from services.store.models import Item
from services.store.owners import owner_named
from services.transfer.restoring import restore_export
from tests.support.members import member
from tests.support.tables import tables_holding

ADA, BOB = ("memories", "ada"), ("memories", "bob")
HERS = [ADA, ("ada", "memories"), ("org", "ada", "prefs"), ("acme", "helper-7", "ada"), ("ada", "friends", "bob")]
OTHERS = [BOB, ("memories", "Ada"), ("memories", "adam"), ("memories",), ("bob", "friends", "ada")]


@pytest.fixture
def plain(make_store):
    return make_store(user_namespaces=[])


def erase(api, user_id, **headers):
    return api.post("/api/v1/erasures", {"user_id": user_id}, "application/json", headers=headers).json()["deleted"]


def held():
    return sorted(Item.objects.values_list("end_user__external_id", "key"))


@pytest.mark.parametrize(
    ("namespace", "users", "owner"),
    [
        ("memories/ada", "ada memories", "ada"),
        ("ada/User_Preferences", "User_Preferences", None),
        ("memories/7/1", "7 1", "7"),
        ("acme/bob/prefs", "acme bob", "bob"),
        ("team/acme/bob", "acme bob", "bob"),
        ("users/bob/contacts/ada", "ada", "bob"),
        ("users/bob/travel", "travel", "bob"),
        ("acme/users/bob", "acme bob", "bob"),
        ("memories/settings", "settings memories", None),
        ("users/notes", "notes", "notes"),
        ("users/notes/ada", "notes", None),
        ("memories/default", "default", "default"),
        ("记忆/小明", "记忆 小明", "小明"),
    ],
)
def test_a_namespace_names_one_user_at_most(namespace, users, owner):
    assert owner_named(namespace.split("/"), users.split()) == owner


def test_erasing_a_user_whom_only_namespaces_name_takes_theirs_and_no_others(plain, api, workspace):
    ensure_end_user(workspace=workspace, user_id="bob")
    for namespace in HERS:
        plain.put(namespace, "k", {"text": "My dog is Zorblax"})
        plain.put(namespace, "k", {"text": "My dog has gone"})
    for namespace in OTHERS:
        plain.put(namespace, "k", {"text": "My cat is Miso"})
    for prefix in [ADA, ("ada", "nothing here"), ("org",)]:
        plain.search(prefix, query="Where is Zorblax?")
    encrypted = {"user_id": "langgraph", "prefix": ["ada", "empty"], "query": "My card is 4111 1111 1111 1111"}
    Trace.objects.filter(pk=api.send("store/search", encrypted).json()["trace_id"]).update(sensitivity="high")
    Trace.objects.get(sensitivity="high").save()
    plain.search(BOB, query="Where is Miso?")

    deleted = erase(api, "ada")
    assert [deleted[name] for name in ("memories", "store_items", "revisions", "traces", "users")] == [5, 5, 10, 4, 0]
    assert tables_holding("zorblax") == []
    assert plain.list_namespaces() == sorted(OTHERS)
    assert Trace.objects.get().query == "Where is Miso?"


def test_an_id_that_is_a_common_label_takes_nobody_else_s_items(plain, api, workspace):
    ensure_end_user(workspace=workspace, user_id="bob")
    for namespace in [ADA, ("org", "ada", "prefs"), ("acme", "bob"), ("memories",)]:
        plain.put(namespace, "k", {})
    for user_id in ("memories", "org", "prefs", "acme"):
        key = create_key(workspace=workspace, role="agent", actor="test", user_id=user_id)
        assert not any(erase(api, user_id, Authorization=f"Bearer {key}").values())
    key = create_key(workspace=workspace, role="agent", actor="test", user_id="ada")
    assert erase(api, "ada", Authorization=f"Bearer {key}")["store_items"] == 2


@pytest.mark.parametrize(
    ("user_id", "own", "others"),
    [
        ("ada", ["memories/ada"], ["memories/bob", "memories/bob/ada"]),
        ("ada", ["ada/prefs", "acme/ada"], ["bob/prefs", "bob/friends/ada"]),
        ("1", ["chats/1/1", "chats/1/2"], ["chats/7/1", "chats/7/2"]),
        ("travel", ["notes/travel/diet"], ["notes/bob/diet", "notes/bob/travel"]),
    ],
)
def test_an_erasure_spares_those_who_stand_where_its_user_does_though_unknown(plain, api, user_id, own, others):
    for path in [*own, *others]:
        plain.put(tuple(path.split("/")), "k", {})
    assert erase(api, user_id)["store_items"] == len(own)
    assert ["/".join(namespace) for namespace in plain.list_namespaces()] == sorted(others)


def test_a_user_whose_id_is_another_s_topic_is_shown_nothing_of_theirs(plain, api, workspace):
    plain.put(("notes", "bob", "travel"), "bobs", {"text": "I fly to Zorblax"})
    plain.search(("notes", "bob", "travel"), query="When do I fly to Zorblax?")
    plain.put(("team", "acme", "travel"), "own", {})
    headers = {"Authorization": f"Bearer {create_key(workspace=workspace, role='agent', actor='t', user_id='travel')}"}
    body = {"user_id": "travel", "fallback_user_id": "langgraph"}
    found = api.post("/api/v1/store/search", body, "application/json", headers=headers).json()["results"]
    assert [one["key"] for one in found] == ["own"]
    exported = b"".join(api.read("export", user_id="travel").streaming_content)
    assert b"acme" in exported and b"Zorblax" not in exported


def test_an_erasure_spares_items_that_were_given_to_another_user_or_workspace(store, make_store, api):
    store.put((*BOB, "ada"), "bobs", {})
    make_store(user_namespaces=[], user_id="cy").put(ADA, "cys", {})
    make_store(user_namespaces=[], workspace=ensure_workspace(name="other", actor="test")).put(ADA, "elsewhere", {})
    assert not any(erase(api, "ada").values())
    assert Item.objects.count() == 3


def test_the_console_counts_them(plain, store, workspace):
    store.put(ADA, "given", {})
    plain.put(("ada", "prefs"), "unassigned", {"theme": "dark"})
    plain.search(("ada",), query="theme")
    console, page = member("root", {workspace: "admin"}), f"/console/users/{EndUser.objects.get(external_id='ada').pk}"
    assert console.get(f"{page}/erase/").context["counts"] == [
        ("Memories", 2),
        ("Store items among them", 2),
        ("Turns", 1),
    ]


def test_an_export_holds_what_an_erasure_would_take(plain, make_store, api):
    plain.put(ADA, "pet", {"text": "My cat is called Miso"})
    plain.put(BOB, "pet", {"text": "My dog is called Zorblax"})
    plain.search(ADA, query="cat")
    lines = b"".join(api.read("export", user_id="ada").streaming_content).splitlines()
    counts, deleted = json.loads(lines[-1])["counts"], erase(api, "ada")
    assert [counts[name] for name in ("store_item", "revision", "trace")] == [1, 1, 1]
    assert [deleted[name] for name in ("store_items", "revisions", "traces")] == [1, 1, 1]
    assert b"Zorblax" not in b"".join(lines)
    restore_export(workspace=(other := ensure_workspace(name="other", actor="test")), lines=lines, actor="test")
    assert make_store(user_namespaces=[], workspace=other).get(ADA, "pet").value == {"text": "My cat is called Miso"}


def test_a_deleted_statement_is_cut_from_their_unassigned_items(plain, tell):
    tell("My dog is called Zorblax.")
    plain.put(ADA, "k", {"facts": "My dog is called Zorblax. I row on Sundays."})
    delete_memory(memory=Memory.objects.get(card__isnull=False), actor="test")
    assert plain.get(ADA, "k").value == {"facts": "I row on Sundays."}
    assert tables_holding("zorblax") == []


def test_a_put_gives_an_earlier_item_to_its_user_with_its_history(plain, store, api, ask):
    secret = {"namespace": ADA, "key": "k", "value": {"text": "I live in Oslo."}, "sensitivity": "high"}
    api.send("store/write", {"user_id": "langgraph", "put": [secret]})
    created_at = store.get(ADA, "k").created_at
    store.put(ADA, "k", {"text": "I live in Porto."})
    plain.put(ADA, "k", {"text": "I live in Ghent."})
    erase(api, "langgraph")
    assert (held(), store.get(ADA, "k").created_at) == ([("ada", "k")], created_at)
    assert Memory.objects.get().revisions.get(version=1).text == "I live in Oslo."
    assert "Ghent" in ask("Where do I live?").context
    assert tables_holding("oslo") == []


def test_of_two_items_at_one_address_the_later_counts(store, api):
    for key in "abc":
        for n, user_id in enumerate(["langgraph", "ada"]):
            api.send("store/write", {"user_id": user_id, "put": [{"namespace": ADA, "key": key, "value": {"n": n}}]})
    assert [one.value for one in store.search(("memories",))] == [{"n": 1}] * 3
    store.put(ADA, "a", {"n": 2})
    store.delete(ADA, "b")
    archive(memory=Memory.objects.get(item__key="c", end_user__external_id="ada"), actor="rita")
    assert [(one.key, one.value) for one in store.search(ADA)] == [("a", {"n": 2})]
    assert held() == [("ada", "a"), ("ada", "c"), ("langgraph", "c")]


def test_a_bound_key_reaches_its_user_s_earlier_items_and_no_others(plain, make_store, api, workspace):
    for namespace in (ADA, BOB, ("memories",)):
        plain.put(namespace, namespace[-1], {})
    make_store(user_namespaces=[], user_id="cy").put(ADA, "cys", {})
    assert [one.key for one in make_store(bound_to="ada").search(ADA)] == ["ada"]
    for user_id, fallback, keys in [("ada", "langgraph", ["ada"]), ("ada", "cy", []), ("memories", "langgraph", [])]:
        key = create_key(workspace=workspace, role="agent", actor="test", user_id=user_id)
        body, headers = {"user_id": user_id, "fallback_user_id": fallback}, {"Authorization": f"Bearer {key}"}
        found = api.post("/api/v1/store/search", body, "application/json", headers=headers).json()["results"]
        assert [one["key"] for one in found] == keys
    make_store(bound_to="ada").put(ADA, "ada", {"n": 1})
    assert ("ada", "ada") in held() and len(held()) == 4


def test_a_store_of_one_user_keeps_to_that_user(make_store):
    make_store(user_namespaces=[], user_id="ada").put(ADA, "k", {})
    assert [item.key for item in make_store(user_namespaces=[], user_id="ada").search(("memories",))] == ["k"]
    assert make_store(user_namespaces=[], user_id="bob").search(("memories",)) == []


def test_stores_with_any_templates_see_the_same_items(make_store):
    templates = [[], [("memories", "{user_id}")], [("{user_id}",)], [("*", "*", "{user_id}"), ("org", "{user_id}")]]
    rng, stores, model = random.Random(0), [make_store(user_namespaces=one) for one in templates], {}
    for n in range(60):
        namespace = rng.choice([ADA, BOB, ("memories",), ("org", "ada", "bob")])
        if rng.random() < 0.25:
            rng.choice(stores).delete(namespace, "k")
            model.pop(namespace, None)
        else:
            rng.choice(stores).put(namespace, "k", {"n": n}, index=False)
            model[namespace] = {"n": n}
        reader, prefix = rng.choice(stores), namespace[: rng.randint(0, 3)]
        under = sorted(one for one in model if one[: len(prefix)] == prefix)
        assert getattr(reader.get(namespace, "k"), "value", None) == model.get(namespace)
        assert [(one.namespace, one.value) for one in reader.search(prefix)] == [(one, model[one]) for one in under]
        assert reader.list_namespaces(prefix=prefix) == under
        assert Item.objects.count() == len(model)
