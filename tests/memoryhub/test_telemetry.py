import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from memoryhub import telemetry
from memoryhub.telemetry.spans import Spans
from services.recall import pipeline

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
ASKED = {"user_id": "ada-1815", "conversation_id": "monday", "agent_id": "shop", "query": "Am I allergic to peanuts?"}
ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}


@pytest.fixture
def exported(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(telemetry, "configured", lambda: Spans(provider.get_tracer("test")))
    return exporter.get_finished_spans


def send(api, route, traceparent=f"00-{TRACE}-{PARENT}-01"):
    return api.post(f"/api/v1/{route}", ASKED, content_type="application/json", headers={"traceparent": traceparent})


def assert_discreet(spans):
    written = "".join(span.to_json() for span in spans)
    assert not [word for word in ("ada-1815", "monday", "peanuts") if word in written]


def test_a_recall_joins_its_callers_trace_with_a_span_for_each_stage(api, tell, exported):
    tell("I am allergic to peanuts.", user="ada-1815")
    recalled = send(api, "recall").json()
    *stages, whole = exported()
    assert (whole.name, whole.context.trace_id, whole.parent.span_id) == (
        "search_memory",
        int(TRACE, 16),
        int(PARENT, 16),
    )
    assert whole.attributes["gen_ai.operation.name"] == "search_memory"
    assert whole.attributes["gen_ai.memory.store.id"] == "test"
    assert whole.attributes["gen_ai.memory.record.count"] == len(recalled["memories"]) > 0
    assert whole.attributes["memoryhub.trace.id"] == recalled["trace_id"]
    names = [stage.name.removeprefix("memoryhub.") for stage in stages]
    assert names == ["gate", "query", "embed", "candidates", "score", "budget"]
    for stage in stages:
        assert stage.parent.span_id == whole.context.span_id
        assert whole.start_time < stage.end_time <= whole.end_time
    assert_discreet(exported())


def test_a_context_has_a_span_too_and_its_window_is_timed(api, tell, exported):
    tell("I am allergic to peanuts.", user="ada-1815")
    built = send(api, "context").json()
    first, *_, last, whole = exported()
    assert (whole.attributes["memoryhub.route"], whole.attributes["memoryhub.tokens"]) == ("context", built["tokens"])
    assert first.name == last.name == "memoryhub.window"
    assert api.read(f"traces/{whole.attributes['memoryhub.trace.id']}").json()["timings"]["window"] > 0
    assert_discreet(exported())


def test_a_search_with_a_garbled_traceparent_starts_a_trace_of_its_own(api, exported):
    assert send(api, "search", traceparent="nonsense").status_code == 200
    assert (exported()[-1].parent, exported()[-1].attributes["memoryhub.route"]) == (None, "search")


def test_a_failure_is_reported_by_its_type_alone(api, exported, monkeypatch):
    def fail(query, speakers):
        raise ValueError(query)

    monkeypatch.setattr(pipeline, "is_gated", fail)
    api.raise_request_exception = False
    assert send(api, "recall").status_code == 500
    [span] = exported()
    assert (span.status.is_ok, span.attributes["error.type"]) == (False, "ValueError")
    assert_discreet([span])


@pytest.mark.parametrize(
    ("variables", "exporter"),
    [
        ({}, None),
        ({"OTEL_SERVICE_NAME": "hub"}, None),
        (ENDPOINT, "otlp"),
        ({"OTEL_TRACES_EXPORTER": "console"}, "console"),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "TRUE"}, None),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, None),
        (ENDPOINT | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, None),
    ],
)
def test_it_is_off_unless_the_standard_variables_ask(variables, exporter):
    assert telemetry.exporter_named(variables) == exporter


def test_without_the_extra_it_warns_and_stays_off(monkeypatch, caplog):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "console")
    monkeypatch.setitem(sys.modules, "memoryhub.telemetry.spans", None)
    assert telemetry.configured.__wrapped__() is None
    assert "memoryhub-server[otel]" in caplog.text
