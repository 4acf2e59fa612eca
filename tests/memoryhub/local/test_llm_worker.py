import json
import signal
import threading

import pytest

from layers.core.models import Job
from tests.support.hub import eventually, is_alive
from tests.support.llm import Raw, ScriptedLlm

KEY = "sk-for-no-eyes"


@pytest.fixture
def server():
    server = ScriptedLlm()
    yield server
    server.stop()


def test_a_hanging_llm_holds_up_no_user_no_job_and_no_stop_and_nothing_private_is_logged(migrated_hub, server):
    all_are_asking = threading.Barrier(3)

    def answer(request):
        said = request["material"]["turns"][0]["said"]
        if "Ingrid" in said:
            return Raw(401, json.dumps({"error": {"message": f"{request['key']} may not say {said}"}}))
        all_are_asking.wait(60)
        if "Imogen" in said:
            server.stopping.wait()
        return {"cards": []}

    def llm_jobs():
        jobs = Job.objects.filter(lane=Job.Lane.LLM).order_by("created_at")
        return migrated_hub.inside(lambda: list(jobs.values_list("state", "failures")))

    server.says("cards", answer)
    migrated_hub.environment |= {"MEMORYHUB_LLM_URL": server.url, "MEMORYHUB_LLM_MODEL": "m", "MEMORYHUB_LLM_KEY": KEY}
    agent = migrated_hub.start().client()
    for user, teacher in {"ada": "Imogen", "bo": "Isolde", "cy": "Ilse", "di": "Ingrid"}.items():
        agent.tell(user, f"My cello teacher is called {teacher}.")

    eventually(lambda: (jobs := llm_jobs())[:3] == [("running", 0), ("done", 0), ("done", 0)] and jobs[3][1])
    agent.tell("ada", "My lesson has moved to Thursdays.")

    # It ends by itself, where `up` would have had to kill it, and leaves the job for the next start.
    worker = migrated_hub.child("llm")
    worker.terminate()
    eventually(lambda: not is_alive(worker), seconds=30)
    assert llm_jobs()[0] == ("queued", 0)

    eventually(lambda: "The LLM's worker exited with status 0" in migrated_hub.log)
    assert migrated_hub.stop(signal.SIGINT) == 0
    assert {request["key"] for request in server.requests} == {f"Bearer {KEY}"}
    assert not [word for word in (KEY, "cello", "Traceback", "WARNING") if word in migrated_hub.log]
