import pytest

from layers.core.policy import Policy, publish_policy
from tests.memoryhub.api.replies import ok
from tests.support.fixtures import Api


@pytest.fixture
def reviewer(workspace):
    return Api(workspace, role="reviewer")


@pytest.fixture
def write(api):
    def write(text, user_id="ada", **fields):
        return ok(api.send("memories", {"user_id": user_id, "text": text, **fields}))

    return write


@pytest.fixture
def cards(api):
    def cards(**parameters):
        return ok(api.read("memories", **{"user_id": "ada", "layer": "semantic", **parameters}))["results"]

    return cards


@pytest.fixture
def agents_apart(workspace):
    publish_policy(workspace=workspace, policy=Policy(agents_share_memories=False), actor="test")
