"""Using the hub in this process, on the real Postgres and embedder. Jobs run here, with no worker."""

import pytest
from django.test import Client

from layers.core.api_keys import create_key
from layers.core.jobs import finish_jobs
from layers.core.models import Memory
from layers.core.workspaces import ensure_end_user, ensure_workspace
from layers.working.posting import Incoming, post_messages
from services.recall.pipeline import recall, search
from services.recall.request import Ask
from tests.support.models import save_tiny_embedder


@pytest.fixture
def workspace(db):
    return ensure_workspace(name="test", actor="test")


@pytest.fixture
def post(workspace):
    """Post messages and leave their job queued. A string is a user's turn, and a dict is `Incoming`'s fields."""

    def post(*turns, user="ada", conversation="c", workspace=workspace, **options):
        fields = [{"text": turn} if isinstance(turn, str) else turn for turn in turns]
        messages = [Incoming(**{"role": "user", **one}) for one in fields]
        return post_messages(
            workspace=workspace, user_id=user, conversation_id=conversation, messages=messages, actor="test", **options
        )

    return post


@pytest.fixture
def tell(workspace, post):
    """Post messages, run their job, and return the episodes' memories in order."""

    def tell(*turns, user="ada", workspace=workspace, **options):
        receipt = post(*turns, user=user, workspace=workspace, **options)
        finish_jobs(workspace.pk, ensure_end_user(workspace=workspace, user_id=user).pk)
        episodes = Memory.objects.filter(layer="episodic", sources__message__job=receipt.job_id)
        return list(episodes.order_by("episode__position"))

    return tell


@pytest.fixture
def ask(workspace):
    def ask(query, user="ada", budget_tokens=None, workspace=workspace, **fields):
        return recall(Ask(workspace=workspace, user_id=user, query=query, **fields), budget_tokens=budget_tokens)

    return ask


@pytest.fixture
def find(workspace):
    """The texts that a search finds, best first."""

    def find(query, user="ada", limit=10, **fields):
        found = search(Ask(workspace=workspace, user_id=user, query=query, **fields), limit=limit)
        return [candidate.record.text for candidate in found]

    return find


class Api(Client):
    """Speaks JSON to /api/v1 with a key."""

    def __init__(self, workspace, role="agent", **limits):
        key = create_key(workspace=workspace, role=role, actor="test", **limits)
        super().__init__(headers={"Authorization": f"Bearer {key}"})

    def read(self, path, **parameters):
        return self.get(f"/api/v1/{path}", parameters)

    def send(self, path, body=None, method="post"):
        return getattr(self, method)(f"/api/v1/{path}", {} if body is None else body, content_type="application/json")


@pytest.fixture
def api(workspace):
    return Api(workspace)


@pytest.fixture(scope="session")
def tiny_embedder(tmp_path_factory):
    return save_tiny_embedder(tmp_path_factory.mktemp("model"))
