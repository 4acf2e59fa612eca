import pytest

from layers.core.models import EndUser
from tests.memoryhub.api.replies import ok, refused, texts


@pytest.fixture(autouse=True)
def declarations(reviewer):
    ok(reviewer.send("attributes/shoe_size", {"many": False, "description": "European"}, method="put"))
    ok(reviewer.send("attributes/purchases", {"many": True}, method="put"))


@pytest.fixture
def report(api):
    return lambda key, value, **fields: api.send(
        f"attributes/{key}/values", {"user_id": "ada", "value": value, **fields}
    )


def values(reply):
    return [card["value"] for card in ok(reply)["values"]]


def test_declarations_are_listed_changed_and_withdrawn(api, reviewer, report, cards):
    first = ok(api.read("attributes", limit=1))
    assert [one["key"] for one in first["results"] + ok(api.get(first["next"]))["results"]] == [
        "purchases",
        "shoe size",
    ]
    changed = ok(reviewer.send("attributes/shoeSize", {"many": True}, method="put"))
    assert (
        changed == ok(api.read("attributes/shoe size")) == {"key": "shoe size", "many": True, "description": "European"}
    )
    ok(report("shoe_size", 42))
    assert reviewer.delete("/api/v1/attributes/shoe_size").status_code == 204
    assert (report("shoe_size", 43).status_code, len(cards())) == (404, 1)


def test_an_app_reads_what_the_user_said_and_replaces_it(api, tell, report, ask):
    assert values(api.read("attributes/shoe_size/values", user_id="ada")) == []
    tell("My shoe size is 42.")
    assert values(api.read("attributes/shoe_size/values", user_id="ada")) == ["42"]
    assert values(report("shoe_size", 43)) == ["43"]
    assert "43" in ask("What is my shoe size?").context


def test_a_value_is_worded_in_the_language_of_its_key(report):
    assert texts(ok(report("鞋码", 42))["values"]) == ["我的鞋码是42。"]
    assert texts(ok(report("shoe_size", 43))["values"]) == ["My shoe size is 43."]


def test_many_values_are_added_and_removed(api, report):
    assert [values(report("purchases", value)) for value in ("Tent", True, 2.5)][-1] == ["2.5", "true", "Tent"]
    assert values(api.delete("/api/v1/attributes/purchases/values?user_id=ada&value=tent")) == ["2.5", "true"]
    assert refused(api.delete("/api/v1/attributes/purchases/values?user_id=ada&value=")) == "value"
    assert values(api.delete("/api/v1/attributes/purchases/values?user_id=bo")) == []
    assert values(api.delete("/api/v1/attributes/purchases/values?user_id=ada")) == []


@pytest.mark.parametrize(
    ("value", "fields", "name"),
    [(" ", {}, "value"), ("x" * 501, {}, "value"), (["a"], {}, "value"), ("a", {"at": "2999-01-01"}, "at")],
)
def test_a_bad_value_is_refused_by_name_and_leaves_nothing(report, value, fields, name):
    assert refused(report("purchases", value, **fields)) == name
    assert not EndUser.objects.exists()


@pytest.mark.parametrize("key", ["_", "is", "x" * 101, "a%00b"])
def test_a_bad_key_is_refused_by_name(reviewer, key):
    assert refused(reviewer.send(f"attributes/{key}", {"many": True}, method="put")) == "key"


def test_agents_kept_apart_neither_read_nor_remove_each_others_values(agents_apart, api, report):
    assert values(report("purchases", "tent", agent_id="shop")) == ["tent"]
    assert values(api.delete("/api/v1/attributes/purchases/values?user_id=ada&agent_id=chef")) == []
    assert values(api.read("attributes/purchases/values", user_id="ada", agent_id="shop")) == ["tent"]
