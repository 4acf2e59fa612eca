import pytest
from prometheus_client.parser import text_string_to_metric_families

from layers.core.api_keys import create_key, revoke_key
from layers.core.models import ApiKey, Job
from layers.core.workspaces import ensure_workspace
from services.evaluation.benchmark import scratch_workspace
from tests.support.events import memory_at, turn_at
from tests.support.hub import eventually

TOKEN = "an operator's token, long enough to be one"


def parsed(text):
    """By name, and then the labels' values in the order of their names."""
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {
        (sample.name.removeprefix("memoryhub_"), *(value for _, value in sorted(sample.labels.items()))): sample.value
        for sample in samples
    }


def workspaces_seen(client, secret):
    samples = parsed(client.get("/metrics", headers={"Authorization": f"Bearer {secret}"}).text)
    return {key[-1] for key in samples if key[0] == "review_items"}


def test_metrics_match_known_events(workspace, api):
    card = memory_at(workspace, layer="semantic", kind="preference")
    turn_at(workspace, loaded={card: 0.75, memory_at(workspace): 0.3}, took=16, tokens=40)
    turn_at(workspace, took=17)
    turn_at(workspace, took=20_000, gate="small_talk")
    turn_at(workspace, loaded={card: 0.5}, origin="playground")
    Job.objects.create(workspace=workspace, task="remember", state="failed")
    expected = {
        ("memories_written_total", "preference", "semantic"): 1,
        ("memories", "episodic"): 1,
        ("recalls_total", "passed"): 2,
        ("recall_hits_total", "semantic"): 1,
        ("memories_recalled_total", "semantic"): 1,
        ("recall_tokens_total",): 40,
        ("recall_duration_seconds_bucket", "0.016"): 1,
        ("recall_duration_seconds_bucket", "8.192"): 2,
        ("recall_duration_seconds_count",): 3,
        ("recall_duration_seconds_sum",): 20.033,
        ("recall_similarity_bucket", "0.3"): 1,
        ("recall_similarity_sum",): 1.05,
        ("recall_memories_bucket", "1.0"): 2,
        ("recall_memories_sum",): 2,
        ("jobs", "failed"): 1,
        ("queue_lag_seconds",): 0,
    }
    samples = parsed(api.get("/metrics").text)
    assert {key: samples[*key, "test"] for key in expected} == pytest.approx(expected)
    assert api.get("/metrics", headers={"Accept": "application/openmetrics-text"}).text.endswith("# EOF\n")


def test_a_key_sees_its_workspace_and_the_operator_all_but_an_evaluations(client, workspace, settings):
    settings.MEMORYHUB_METRICS_TOKEN = TOKEN
    key = create_key(workspace=ensure_workspace(name='the "other"', actor="test"), role="agent", actor="test")
    with scratch_workspace():
        assert workspaces_seen(client, key) == {'the "other"'}
        assert workspaces_seen(client, TOKEN) == {"test", 'the "other"'}


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer  ", "Bearer wrong", "Bearer 密钥", "Basic abc"])
def test_metrics_are_not_public(client, workspace, header):
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_a_revoked_key_is_refused(api):
    revoke_key(key=ApiKey.objects.get(), actor="test")
    assert api.get("/metrics").status_code == 401


def test_the_web_process_reports_what_the_worker_and_scheduler_did(hub):
    agent = hub.client("metrics")
    agent.tell("ada", "I am allergic to peanuts.")

    def scrape():
        return parsed(agent.request("GET", "/metrics").content.decode())

    assert scrape()["memories", "semantic", "metrics"] == 1
    eventually(lambda: scrape()["process_up", "worker"] and scrape()["process_up", "scheduler"])
