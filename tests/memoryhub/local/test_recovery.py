"""Starting a hub takes seconds, so each test follows one through several mishaps."""

import signal
from urllib.parse import urlsplit

from tests.support.hub import Client, eventually, is_alive


def kill_child(hub, name):
    eventually(lambda: hub.child(name)).kill()


def test_dead_children_are_replaced_until_one_keeps_dying(migrated_hub):
    hub = migrated_hub.start()
    agent = Client(hub.url, hub.key)

    for name, title in [("web", "The web server"), ("scheduler", "The scheduler"), ("worker", "The worker")]:
        kill_child(hub, name)
        eventually(lambda title=title: f"{title} was killed by SIGKILL; starting it again." in hub.log)
    agent.tell("ada", "I keep bees on the roof.")

    kill_child(hub, "postgres")
    eventually(lambda: "Postgres has stopped" in hub.log and agent.request("GET", "/readyz").status == 200)
    agent.tell("ada", "The bees made nine jars of honey.")

    family = hub.family()

    def kill_the_worker_until_up_ends():
        if hub.process.poll() is None and (worker := hub.child("worker")):
            worker.kill()
        return hub.process.poll() is not None

    eventually(kill_the_worker_until_up_ends)
    assert hub.process.returncode == 1
    assert "times in a minute, so the hub has stopped" in hub.log
    assert not any(map(is_alive, family))


def test_however_a_hub_ends_it_leaves_no_process_and_the_next_one_has_its_memories(migrated_hub):
    hub = migrated_hub.start()
    agent = Client(hub.url, hub.key)
    port = str(urlsplit(hub.url).port)
    agent.tell("ada", "I keep bees on the roof.")

    hub.kill()
    family = hub.start("--port", port).family()

    hub.stop(signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, family)))

    family = hub.start("--port", port).family()
    assert "bees" in agent.post("recall", user_id="ada", query="Where do I keep bees?")["context"]
    assert hub.stop(signal.SIGTERM) == 0
    assert not any(map(is_alive, family))

    assert hub.log.count("API key") == 1
    assert "Traceback" not in hub.log
