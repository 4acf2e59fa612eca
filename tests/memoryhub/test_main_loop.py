"""The whole loop, on a real hub."""

import re
from pathlib import Path

from tests.support.hub import eventually

README = Path(__file__).parents[2] / "README.md"


def test_the_readmes_agent_remembers_what_it_was_told(hub, monkeypatch):
    agent, prompts = hub.client("readme"), []
    typed = iter(["My sister teaches the cello.", "What does my sister teach?", ""])

    def type_next(prompt):
        if prompts:
            eventually(lambda: agent.get("memories", user_id="ada")["results"])
        return next(typed)

    def your_model(system, user):
        prompts.append(system)
        return "I see."

    monkeypatch.setenv("KEY", agent.key)
    loop = re.search(r"```python\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)[1]
    exec(loop.replace("http://127.0.0.1:8000", hub.url.rstrip("/")), {"input": type_next, "your_model": your_model})
    assert prompts[0] == ""
    assert "teaches the cello" in prompts[1]


def test_a_worker_killed_in_the_middle_of_a_job_loses_and_repeats_nothing(hub):
    agent = hub.client("killed-worker")
    texts = [f"Crate {n} was shipped to dock {n * 3}." for n in range(400)]
    messages = [{"role": "user", "content": text} for text in texts]
    job_id = agent.post("messages", user_id="ada", conversation_id="c", messages=messages)["job_id"]
    eventually(lambda: agent.get(f"jobs/{job_id}")["counts"])
    hub.child("worker").kill()
    assert agent.get(f"jobs/{job_id}")["state"] != "done"

    hub.age_jobs()
    agent.tell("bo", "I keep bees.")
    agent.wait_for(job_id)
    stored = agent.get("memories", user_id="ada", layer="episodic", limit=1000)["results"]
    assert sorted(memory["text"] for memory in stored) == sorted(texts)
    assert "Crate" not in hub.log
