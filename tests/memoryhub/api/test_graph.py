import pytest

from tests.memoryhub.api.replies import ok, refused, texts


@pytest.fixture
def ids(api, write):
    for text in ("My sister Nora works at Acme.", "My manager is Dana.", "Dana works at Acme.", "I hate cilantro."):
        write(text, agent_id="office")
    return {one["name"]: one["id"] for one in ok(api.read("entities", user_id="ada", agent_id="office"))["results"]}


def names(entities):
    return [entity["name"] for entity in entities]


def test_a_profile_leads_into_the_graph(api, ids):
    profile = ok(api.read("profile", user_id="ada"))
    assert (profile["entity"]["id"], texts(profile["dislikes"])) == (ids["user"], ["I hate cilantro."])
    assert profile["properties"]["manager"][0]["value"] == "Dana"
    assert {(one["type"], one["target"]["name"]) for one in profile["relations"]} == {
        ("sister", "Nora"),
        ("manager", "Dana"),
    }
    stranger = ok(api.read("profile", user_id="bo"))
    assert (stranger.keys(), any(stranger.values())) == (profile.keys(), False)


def test_an_entity_is_found_by_name_alias_or_type_and_described(api, ids):
    def listed(**parameters):
        return names(ok(api.read("entities", **parameters))["results"])

    assert listed(user_id="ada", name="nora") == listed(user_id="ada", name="Sister") == ["Nora"]
    assert (listed(user_id="ada", type="organisation"), listed(user_id="bo"), listed(scope="workspace")) == (
        ["Acme"],
        [],
        [],
    )
    nora = ok(api.read(f"entities/{ids['Nora']}"))
    assert (nora["type"], nora["aliases"], nora["properties"]["employer"][0]["value"]) == ("person", ["sister"], "Acme")


def test_neighbours_paths_and_suggestions(api, ids):
    near = ok(api.read(f"entities/{ids['Nora']}/neighbours", depth=2))
    assert {one["name"]: one["distance"] for one in near["entities"]} == {"Nora": 0, "user": 1, "Acme": 1, "Dana": 2}
    assert (len(near["relations"]), near["truncated"]) == (4, False)
    assert ok(api.read(f"entities/{ids['Nora']}/neighbours", limit=1))["truncated"]
    assert refused(api.read(f"entities/{ids['Nora']}/neighbours", depth=4)) == "depth"

    (hop,) = ok(api.read(f"entities/{ids['Acme']}/path", to=ids["Dana"]))["relations"]
    assert (hop["source"]["name"], hop["type"], texts(hop["evidence"])) == ("Dana", "works_at", ["Dana works at Acme."])

    (guess,) = ok(api.read(f"entities/{ids['Nora']}/suggestions"))["results"]
    assert (guess["entity"]["name"], guess["inferred"], names(guess["common_neighbours"])) == ("Dana", True, ["Acme"])


def test_agents_kept_apart_see_only_their_own_part_of_the_graph(agents_apart, api, ids, write):
    write("I live in Oslo.", agent_id="travel")
    assert names(ok(api.read("entities", user_id="ada", agent_id="travel"))["results"]) == ["Oslo", "user"]
    assert api.read(f"entities/{ids['Nora']}", agent_id="travel").status_code == 404
    for path, parameters in [
        ("profile", {"user_id": "ada"}),
        (f"entities/{ids['user']}", {}),
        (f"entities/{ids['user']}/neighbours", {"depth": 3, "include_ended": True}),
    ]:
        seen = api.read(path, agent_id="travel", **parameters).text
        assert [word for word in ("Oslo", "Nora", "Dana", "Acme", "cilantro") if word in seen] == ["Oslo"]
    assert ok(api.read(f"entities/{ids['user']}/suggestions", agent_id="travel"))["results"] == []
