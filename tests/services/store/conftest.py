from functools import partial

import httpx
import pytest
from django.test import Client as Browser

from layers.core.api_keys import create_key
from memoryhub_client import Client
from memoryhub_client.langgraph import MemoryHubStore


def in_process(request):
    headers = {"Authorization": request.headers["Authorization"]}
    reply = Browser().generic(request.method, request.url.path, request.content, "application/json", headers=headers)
    return httpx.Response(reply.status_code, content=reply.content, headers=dict(reply.headers))


@pytest.fixture
def make_store(workspace):
    def make(*, bound_to=None, workspace=workspace, **options):
        limits = {"user_id": bound_to} if bound_to else {}
        key = create_key(workspace=workspace, role="agent", actor="test", **limits)
        return MemoryHubStore(Client("http://testserver", key, transport=httpx.MockTransport(in_process)), **options)

    return partial(make, user_namespaces=[("memories", "{user_id}")])


@pytest.fixture
def store(make_store):
    return make_store()
