import pydantic
import pytest

from layers.core.policy import Budget, Policy, policy_of, publish_policy


def test_a_published_policy_is_the_next_version_and_traces_name_it(workspace, tell, ask):
    tell("My sister teaches the cello.")
    before = ask("What does my sister teach?").trace
    publish_policy(workspace=workspace, policy=Policy(budget=Budget(episodic=10, semantic=0, procedural=0)), actor="me")
    after = ask("What does my sister teach?").trace

    assert policy_of(workspace).budget.total == 10
    assert (before.policy_version, len(before.loaded)) == (1, 1)
    assert (after.policy_version, len(after.loaded)) == (2, 0)


@pytest.mark.parametrize(
    "document", [{"budjet": {}}, {"budget": {"episodic": -1}}, {"weights": {"meaning": float("nan")}}]
)
def test_nonsense_is_no_policy(document):
    with pytest.raises(pydantic.ValidationError):
        Policy.model_validate(document)
