import pytest

from layers.core.jobs import finish_jobs
from layers.core.models import Job
from tests.memoryhub.api.mem0.caller import Caller


@pytest.fixture
def mem0(workspace, monkeypatch):
    """There is no worker, so the jobs run while `add` waits for them."""

    def work(seconds):
        for owner in Job.objects.filter(state="queued").values_list("workspace", "end_user"):
            finish_jobs(*owner)

    monkeypatch.setattr("memoryhub.api.mem0.adding.sleep", work)
    return Caller(workspace)
