import pytest

pytestmark = pytest.mark.smoke
MARCH, MAY = 1_740_830_400, 1_746_100_800  # noon on the first, in 2025
ANYONE = {"OR": [{"user_id": "*"}, {"agent_id": "*"}]}
NOTES = {
    "a": {"user_id": "ada", "timestamp": MARCH, "metadata": {"topic": "Food", "tags": ["x"], "n": 1}},
    "b": {"user_id": "ada", "timestamp": MAY, "agent_id": "cook", "run_id": "r", "metadata": {"topic": "work"}},
    "c": {"user_id": "bob", "app_id": "web"},
    "d": {"agent_id": "cook"},
}
FOUND = [
    ("ab", {"user_id": "ada"}),
    ("abc", {"user_id": "*"}),
    ("abc", {"user_id": {"in": ["ada", "bob"]}}),
    ("", {"user_id": {"in": []}}),
    ("cd", {"user_id": {"ne": "ada"}}),
    ("bd", {"agent_id": "cook"}),
    ("d", {"agent_id": "cook", "NOT": {"user_id": "*"}}),
    ("bc", {"OR": [{"run_id": "r"}, {"app_id": "*"}]}),
    ("ad", {"NOT": [{"run_id": "*"}, {"app_id": "web"}]}),
    ("a", {"metadata": {"topic": "Food", "n": 1}}),
    ("ab", {"metadata": {"topic": "*"}}),
    ("a", {"metadata": {"tags": {"contains": "x"}}}),
    ("bcd", {"NOT": {"metadata": {"topic": {"icontains": "foo"}}}}),
    ("a", {"created_at": {"lte": "2025-03-01"}}),
    ("b", {"created_at": {"gt": "2025-03-01", "lt": "2025-05-01T20:00:01+08:00"}}),
    ("b", {"timestamp": MAY}),
    ("abcd", {"updated_at": {"gte": "2025-06-01"}}),
    ("c", {"keywords": {"icontains": "NOTE C"}}),
    ("", {"categories": {"in": ["plan"]}}),
]
REFUSED = [
    ("colour", {"colour": "red"}),
    ("`>=`", {"created_at": {">=": "2025-01-01"}}),
    ("`gt`", {"metadata": {"n": {"gt": 0}}}),
    ("created_at", {"created_at": "last week"}),
    ("created_at", {"created_at": 10**18}),
    ("memory_ids", {"memory_ids": ["7"]}),
    ("user_id", {"user_id": None}),
    ("OR", {"OR": []}),
    ("object", {"AND": ["ada"]}),
]


def test_filters_find_what_they_say(mem0):
    for name, fields in NOTES.items():
        mem0.add(f"Note {name}", infer=False, **fields)
    for expected, filters in FOUND:
        assert "".join(sorted(text[-1] for text in mem0.texts(AND=[ANYONE, filters]))) == expected, filters
    found = mem0.search("note", {"OR": [{"user_id": "bob"}, {"user_id": "*", "run_id": "r"}]})
    assert sorted(one["memory"] for one in found) == ["Note b", "Note c"]


def test_what_is_not_supported_is_refused_by_name(mem0):
    for named, filters in REFUSED:
        assert named in mem0.refusal("POST", "/v3/memories/", {"filters": {"AND": [ANYONE, filters]}}), filters
    assert "user_id" in mem0.refusal("POST", "/v3/memories/search/", {"query": "tea"})
    said = {"messages": [{"role": "user", "content": "Hello"}], "user_id": "ada"}
    for name, value in {"custom_instructions": "Be brief.", "run_id": "sk-" + "a1B2" * 12}.items():
        assert name in mem0.refusal("POST", "/v3/memories/add/", said | {name: value})
    for path in ["/v1/exports/", "/api/v1/webhooks/projects/1/", "/v2/entities/user/ada/profile/"]:
        assert path in mem0.refusal("GET", path)
