"""Spans under the GenAI memory conventions. None holds a query, a memory's text, or a user's or conversation's id."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.trace import SpanKind, StatusCode, Tracer

from services.recall.request import Ask, reporting_laps

OPERATION = "search_memory"


@dataclass(frozen=True)
class Spans:
    """Records searches as spans of one tracer."""

    tracer: Tracer

    @contextmanager
    def searching(self, ask: Ask, headers: Mapping[str, str], *, route: str) -> Iterator[dict[str, str | int]]:
        attributes: dict[str, str | int] = {
            "gen_ai.operation.name": OPERATION,
            "gen_ai.provider.name": "memoryhub",
            "gen_ai.memory.store.id": ask.workspace.name,
            "memoryhub.route": route,
            "memoryhub.depth": str(ask.depth),
            "memoryhub.policy.version": ask.workspace.policy_version,
        }
        if ask.agent_id:
            attributes["gen_ai.agent.id"] = ask.agent_id
        with (
            # An exception's message may quote a user's words.
            self.tracer.start_as_current_span(
                OPERATION,
                propagate.extract(headers),
                SpanKind.SERVER,
                attributes,
                record_exception=False,
                set_status_on_exception=False,
            ) as span,
            reporting_laps(self._stage),
        ):
            try:
                yield attributes
            except Exception as error:
                attributes["error.type"] = type(error).__qualname__
                span.set_status(StatusCode.ERROR)
                raise
            finally:
                span.set_attributes(attributes)

    def _stage(self, stage: str, seconds: float) -> None:
        """Record a stage that has just ended."""
        now = time.time_ns()
        self.tracer.start_span(f"memoryhub.{stage}", start_time=now - round(seconds * 1e9)).end(now)


def exporting_to(exporter: str) -> Spans:
    """Set up a tracer for the exporter `otlp` or `console`."""
    resource = Resource.create({SERVICE_NAME: "memoryhub"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter() if exporter == "otlp" else ConsoleSpanExporter()))
    return Spans(provider.get_tracer("memoryhub"))
