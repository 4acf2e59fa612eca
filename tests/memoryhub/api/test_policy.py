import pytest

from layers.core.policy_drafts import draft_of
from tests.memoryhub.api.replies import ok, refused

pytestmark = pytest.mark.smoke


def change(reviewer, changes):
    return reviewer.send("policy/draft", {"changes": changes}, method="patch")


def test_a_draft_is_published_and_rolled_back_as_new_versions(api, reviewer):
    first = ok(api.read("policy"))
    change(reviewer, {"budget": {"episodic": 800}})
    draft = ok(change(reviewer, {"weights": {"use": 0}}))
    assert draft["changes"] == {"budget": {"episodic": 800}, "weights": {"use": 0}}
    assert ok(api.read("policy")) == first

    second = ok(reviewer.send("policy/publish", {"stamp": draft["stamp"], "reason": "Cheaper"}))
    assert (second["version"], second["policy"]["budget"]["episodic"]) == (2, 800)
    assert ok(reviewer.read("policy/draft"))["changes"] == {}

    back = {"version": 1, "live_version": 2, "reason": "Too tight"}
    assert ok(reviewer.send("policy/rollback", back)) == first | {"version": 3}
    assert reviewer.send("policy/rollback", back).status_code == 409
    for version in (1, 0, 10**30):
        assert refused(reviewer.send("policy/rollback", back | {"version": version, "live_version": 3})) == "version"


def test_a_draft_that_changed_since_it_was_read_is_neither_published_nor_discarded(workspace, reviewer):
    old = ok(change(reviewer, {"budget": {"episodic": 800}}))["stamp"]
    new = ok(change(reviewer, {"budget": {"episodic": 8}}))["stamp"]
    assert reviewer.send("policy/publish", {"stamp": old, "reason": "Cheaper"}).status_code == 409
    assert reviewer.delete(f"/api/v1/policy/draft?stamp={old}").status_code == 409
    assert reviewer.delete(f"/api/v1/policy/draft?stamp={new}").status_code == 204
    assert draft_of(workspace) is None


@pytest.mark.parametrize("changes", [{"budjet": {}}, {"budget": 5}, {"weights": {"meaning": 1e9}}, {"cards": None}])
def test_nonsense_makes_no_draft(workspace, reviewer, changes):
    assert refused(change(reviewer, changes)) == "policy"
    assert draft_of(workspace) is None
