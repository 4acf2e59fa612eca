import json
from datetime import date
from functools import reduce

import pytest
from langgraph.store.base import PutOp

from layers.core.models import Memory, Trace
from layers.core.workspaces import ensure_workspace
from layers.semantic.editing import archive
from memoryhub_client import Refused
from memoryhub_client.langgraph import ValueAltered
from services.forgetting.deleting import delete_memory
from services.transfer.restoring import restore_export
from tests.support.ageing import sweep
from tests.support.members import member
from tests.support.tables import tables_holding

ADA, BOB = ("memories", "ada"), ("memories", "bob")


def keys(items):
    return [item.key for item in items]


@pytest.mark.smoke
def test_a_value_comes_back_exactly(store):
    value = {"z": 2**70, "a": [1.0, -0.0, 1e300, True, None], "": {"nul": "a\0b", "mark": "\ufdd0 <b>猫</b> 🐈\r\n "}}
    for one in (value, {}):
        store.put(ADA, "k", one)
        assert json.dumps(store.get(ADA, "k").value) == json.dumps(one)


def test_half_an_emoji_comes_back_too(api):
    place = {"namespace": ["n"], "key": "k"}
    api.send("store/write", {"user_id": "ada", "put": [place | {"value": {"cut": "a\ud83d"}}]})
    assert api.send("store/get", place | {"user_id": "ada"}).json()["item"]["value"] == {"cut": "a\ud83d"}


def test_items_are_recalled_for_their_user_alone_and_nothing_replaces_them(store, tell, ask):
    store.put(ADA, "a", {"text": "I live in Porto."})
    store.put(ADA, "b", {"text": "I live in Porto."})
    store.put(ADA, "quiet", {"text": "I live on a houseboat."}, index=False)
    store.put(("settings",), "c", {"text": "I live in Oslo."})
    context = ask("Where do I live?").context
    assert ("Porto" in context, "houseboat" in context, "Oslo" in context) == (True, False, False)
    assert ask("Where do I live?", user="bob").context == ""
    tell("I live in Porto.", "I moved to Ghent.")
    assert keys(store.search(ADA)) == ["a", "b", "quiet"]


def test_why_not_says_when_an_item_is_not_indexed(store, ask, api):
    store.put(ADA, "k", {"theme": "dark"}, index=False)
    asked = f"traces/{ask('Which theme do I use?').trace.pk}/why-not"
    assert "nothing is indexed" in api.send(asked, {"memory_id": str(Memory.objects.get().pk)}).json()["explanation"]


def test_a_new_value_is_a_version_and_the_same_again_is_not(store):
    for food in ("pizza", "sushi", "sushi"):
        store.put(ADA, "k", {"favourite_food": food})
    texts = Memory.objects.get().revisions.order_by("version").values_list("text", flat=True)
    assert list(texts) == ["favourite food: pizza", "favourite food: sushi"]
    assert (item := store.get(ADA, "k")).created_at < item.updated_at
    store.delete(ADA, "k")
    assert tables_holding("pizza") == tables_holding("sushi") == []


def test_a_query_leaves_a_trace_that_the_console_explains(store, api, workspace):
    store.put(ADA, "food", {"text": "I love spicy noodles"})
    store.put(ADA, "pet", {"text": "My cat is called <Miso>"})
    assert keys(store.search(ADA, query="What should I cook?", limit=1)) == ["food"]
    trace, pet = Trace.objects.get(end_user__external_id="ada"), Memory.objects.get(item__key="pet")
    shown = api.read(f"traces/{trace.pk}").json()
    assert ([one["outcome"] for one in shown["candidates"]], shown["exact"]) == (["loaded", "past_limit"], True)
    assert "limit" in api.send(f"traces/{trace.pk}/why-not", {"memory_id": str(pet.pk)}).json()["explanation"]
    console = member("rita", {workspace: "reviewer"})
    assert "Past the limit" in console.get(f"/console/turns/{trace.pk}/").text
    assert "memories / ada" in (page := console.get(f"/console/memories/{pet.pk}/").text)
    assert "<Miso>" not in page


def test_credentials_are_removed_with_a_warning_even_from_an_indexed_field(store):
    with pytest.warns(ValueAltered):
        store.put(ADA, "login", {"site": "shop", "password": "Zorblax-77!"}, index=["password"])
    assert store.get(ADA, "login").value["site"] == "shop"
    assert tables_holding("zorblax") == []


def test_an_encrypted_value_can_be_filtered_and_found(store, api):
    store.put(ADA, "k", {"pet": "Zorblax", "n": 1})
    put = {"namespace": ADA, "key": "k", "value": {"pet": "Zorblax", "n": 2}, "sensitivity": "high"}
    api.send("store/write", {"user_id": "ada", "put": [put]})
    assert tables_holding("zorblax") == []
    assert store.search(ADA, query="my pet", filter={"n": 2})[0].value == put["value"]


def test_an_erasure_takes_one_users_items(store, api):
    store.put(ADA, "k", {"text": "My dog is Zorblax"})
    store.put(BOB, "k", {"text": "My dog is Pepper"})
    store.search(ADA, query="Zorblax")
    api.send("erasures", {"user_id": "ada"})
    assert tables_holding("zorblax") == []
    assert store.list_namespaces() == [BOB]


def test_a_deleted_statement_is_cut_from_values(store, tell):
    tell("My dog is called Zorblax.")
    store.put(ADA, "k", {"facts": "My dog is called Zorblax. I row on Sundays.", "n": 1})
    delete_memory(memory=Memory.objects.get(card__isnull=False), actor="test")
    assert store.get(ADA, "k").value == {"facts": "I row on Sundays.", "n": 1}
    assert tables_holding("zorblax") == []


def test_a_reviewer_archives_or_deletes_an_item_but_cannot_reword_it(store, api):
    store.put(ADA, "k", value := {"text": "I row on Sundays."})
    archive(memory=(memory := Memory.objects.get()), actor="rita")
    assert store.get(ADA, "k") is None
    store.put(ADA, "k", value)
    store.put(ADA, "twin", value)
    assert "stored value" in api.send(f"memories/{memory.pk}", {"text": "Mondays"}, "patch").text
    assert store.get(ADA, "k").value == value
    api.delete(f"/api/v1/memories/{memory.pk}")
    assert [(one.key, one.value) for one in store.search(ADA)] == [("twin", value)]


def test_a_bound_key_another_user_and_another_workspace_reach_only_their_own(store, make_store):
    store.batch([PutOp(namespace, "k", {}) for namespace in (ADA, BOB, ("settings",))])
    adas = make_store(bound_to="ada")
    assert keys(adas.search(ADA)) == ["k"]
    for reach in (lambda: adas.get(BOB, "k"), lambda: adas.delete(BOB, "k"), adas.list_namespaces):
        with pytest.raises(Refused, match="bound to one user"):
            reach()
    with pytest.raises(Refused, match="whole workspace"):
        make_store(bound_to="ada", user_id="ada").search(())
    assert make_store(user_id="carol").get(("settings",), "k") is None
    assert make_store(workspace=ensure_workspace(name="other", actor="test")).search(()) == []


def test_texts_are_ordered_and_a_missing_field_does_not_match(store):
    store.batch([PutOp(ADA, day, {"day": day}, index=False) for day in ("2025-01-09", "2025-03-01")])
    store.put(ADA, "undated", {})
    assert keys(store.search(ADA, filter={"day": {"$gt": "2025-02"}})) == ["2025-03-01"]


def test_what_cannot_be_done_is_refused_by_name_and_stores_nothing(store, make_store):
    good, deep = PutOp(ADA, "good", {}), reduce(lambda inner, _: {"a": inner}, range(32), {})
    for bad, error, cause in [
        (PutOp(ADA, "k", {}, ttl=5), NotImplementedError, "TTL"),
        (PutOp(ADA, "k", {"text": "x" * 500_000}), Refused, "500,000"),
        (PutOp(ADA, "k", deep), Refused, "32 levels"),
        (PutOp(ADA * 9, "k", {}), Refused, "16"),
        (PutOp(ADA, "k", {"at": date(2025, 1, 1)}), TypeError, "date"),
    ]:
        with pytest.raises(error, match=cause):
            store.batch([good, bad])
    assert not Memory.objects.exists()
    for filter, cause in [({"n": {"$in": [1]}}, r"\$in"), ({"$or": []}, r"\$or")]:
        with pytest.raises(Refused, match=cause):
            store.search(ADA, filter=filter)
    with pytest.raises(ValueError, match="list of tuples"):
        make_store(user_namespaces=("memories", "{user_id}"))


def test_a_large_batch_and_a_large_page_are_split(store, monkeypatch):
    monkeypatch.setattr("memoryhub_client.langgraph.store.MOST_WRITES", 2)
    monkeypatch.setattr("memoryhub_client.langgraph.store.LARGEST_PAGE", 2)
    store.batch([PutOp(ADA, key, {}, index=False) for key in "edcba"])
    assert keys(store.search(ADA, offset=1, limit=3)) == ["d", "c", "b"]


def test_items_travel_with_their_users_export(store, make_store, api):
    store.put(ADA, "pet", {"text": "My cat is called Miso", "n": 2**70})
    store.put(ADA, "food", {"text": "I love spicy noodles", "n": 1.0}, index=["text"])
    lines = b"".join(api.read("export", user_id="ada").streaming_content).splitlines()
    restore_export(workspace=(other := ensure_workspace(name="other", actor="test")), lines=lines, actor="test")
    before, after = (one.search(ADA, query="dinner") for one in (store, make_store(workspace=other)))
    assert [one.dict() for one in after] == [one.dict() for one in before]


def test_the_sweep_puts_no_item_to_sleep(store):
    store.put(ADA, "k", {"text": "We plan to paint the shed."})
    sweep(after_days=3000)
    assert keys(store.search(ADA, query="shed")) == ["k"]
