from io import StringIO

import pydantic
import pytest
from django.core.management import CommandError, call_command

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


def test_the_command_changes_what_it_is_given_and_keeps_the_rest(workspace):
    call_command("set_policy", "test", '{"budget": {"episodic": 800}}', stdout=StringIO())
    call_command("set_policy", "test", '{"budget": {"semantic": 100}}', stdout=StringIO())
    with pytest.raises(CommandError, match=r"budget\.semantik"):
        call_command("set_policy", "test", '{"budget": {"semantik": 1}}')
    workspace.refresh_from_db()
    assert policy_of(workspace).budget == Budget(episodic=800, semantic=100)
