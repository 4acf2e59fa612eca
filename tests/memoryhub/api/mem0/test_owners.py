"""A filter or a deletion reaches only the owners whom it names."""

import pytest

from tests.memoryhub.api.mem0.caller import Caller
from tests.support.tables import undone

BOT, ADA, ANYONE = {"agent_id": "bot"}, {"user_id": "ada"}, {"user_id": "*"}
NOTES = {
    "a": ADA | BOT | {"app_id": "web", "run_id": "r"},
    "b": {"user_id": "bob", "app_id": "web", "run_id": "r"} | BOT,
    "c": ADA,
    "g": BOT,
    "r": BOT | {"run_id": "r"},
    "w": {"app_id": "web"},
}
EVERYTHING = {"OR": [{name: "*"} for name in ("user_id", "run_id", "agent_id", "app_id")]}
FOUND = [
    ("g", BOT),
    ("g", {"agent_id": "*"}),
    ("gw", {"agent_id": {"ne": "other"}}),
    ("r", {"run_id": "r"}),
    ("w", {"app_id": "web"}),
    ("r", BOT | {"run_id": "*"}),
    ("ac", ADA),
    ("ab", ANYONE | BOT),
    ("b", {"AND": [BOT, ANYONE, {"user_id": {"ne": "ada"}}]}),
    ("acg", {"OR": [ADA, BOT]}),
    ("ar", {"AND": [BOT, {"OR": [ADA, {"run_id": "r"}]}]}),
    ("g", {"OR": [{"AND": [ANYONE, {"keywords": "nowhere"}]}, BOT]}),
    ("c", {"OR": [ADA | {"NOT": BOT}, {"keywords": "note"}]}),
    ("g", {"AND": [BOT, {"NOT": ADA}]}),
    ("g", BOT | {"memory_ids": {"nin": []}}),
]


@pytest.fixture
def notes(mem0):
    return {name: mem0.add(f"Note {name}", infer=False, **ids)[0]["id"] for name, ids in NOTES.items()}


def names(texts):
    return "".join(sorted(text[-1] for text in texts))


def test_lists_and_searches(mem0, notes):
    for expected, filters in [*FOUND, ("b", {"memory_ids": [notes["b"]]})]:
        assert names(mem0.texts(**filters)) == expected, filters
        assert names(one["memory"] for one in mem0.search("note", filters, threshold=0)) == expected, filters
    assert "outside any NOT" in mem0.refusal("POST", "/v3/memories/", {"filters": {"NOT": [ADA]}})


def test_deletions(mem0, notes):
    for gone, says_kept, path, query in [
        ("g", True, "/v1/memories/", BOT),
        ("r", True, "/v1/memories/", {"filters": {"run_id": "r"}}),
        ("w", True, "/v1/memories/", {"app_id": "web"}),
        ("ab", False, "/v1/memories/", ANYONE | BOT),
        ("ab", False, "/v1/memories/", {"filters": {"AND": [ANYONE, {"run_id": "r"}]}}),
        ("a", False, "/v1/memories/", ADA | {"run_id": "*"}),
        ("ac", False, "/v1/memories/", ADA),
        ("g", True, "/v2/entities/agent/bot/", {}),
        ("r", True, "/v2/entities/run/r/", {}),
        ("w", True, "/v2/entities/app/web/", {}),
    ]:
        with undone():
            message = mem0.call("DELETE", path, **query)["message"]
            left = names(mem0.texts(**EVERYTHING))
        assert (names(NOTES.keys() - set(left)), "were kept" in message) == (gone, says_kept), (path, query)


def test_a_wildcard_widens_no_bound_key_and_no_named_user(mem0, notes, workspace):
    for bound_to in ("*", "ada"):
        assert Caller(workspace, user_id=bound_to).send("DELETE", "/v1/memories/", **ANYONE, **BOT).status_code == 403
    assert "reset" in mem0.refusal("DELETE", "/v1/memories/", user_id="*", agent_id="*")
    mem0.call("DELETE", "/v1/memories/", **ADA, filters=ANYONE)
    assert names(mem0.texts(**EVERYTHING)) == "bgrw"
