"""The whole loop, on a real hub."""

from tests.support.hub import eventually


def test_a_worker_killed_in_the_middle_of_a_job_loses_and_repeats_nothing(hub):
    agent = hub.client("killed-worker")
    texts = [f"Crate {n} was shipped to dock {n * 3}." for n in range(250)]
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
