"""OpenTelemetry spans of recalls and searches. Nothing of the `otel` extra is imported unless OTEL_ variables ask."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from services.recall.request import Ask

if TYPE_CHECKING:
    from memoryhub.telemetry.spans import Spans

logger = logging.getLogger(__name__)

Attributes = dict[str, str | int]
RECORD_COUNT = "gen_ai.memory.record.count"


@contextmanager
def searching(ask: Ask, headers: Mapping[str, str], *, route: str) -> Iterator[Attributes]:
    """Put a span around the block, with one under it for each stage. The block adds attributes to what is yielded."""
    if spans := configured():
        with spans.searching(ask, headers, route=route) as attributes:
            yield attributes
    else:
        yield {}


@cache
def configured() -> "Spans | None":
    """Return the spans' exporter, or None if none is asked for.

    Call it after forking, since the exporter has a thread.
    """
    if (exporter := exporter_named(os.environ)) is None:
        return None
    try:
        from memoryhub.telemetry.spans import exporting_to
    except ImportError:
        logger.warning("OTEL_ variables are set, but no span is sent without the extra: memoryhub-server[otel].")
        return None
    return exporting_to(exporter)


def exporter_named(variables: Mapping[str, str]) -> str | None:
    """Return the exporter that the OTEL_ variables ask for, or None.

    The variables are often set for a whole cluster, so one that cannot be served does not stop the hub.
    """

    def otlp(name: str) -> str:
        return variables.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or variables.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    exporter = variables.get("OTEL_TRACES_EXPORTER", "").strip().lower() or ("otlp" if otlp("ENDPOINT") else "none")
    if exporter == "none" or variables.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    if exporter == "console" or (exporter == "otlp" and otlp("PROTOCOL") in ("", "http/protobuf")):
        return exporter
    logger.warning("No span is sent: OTEL_TRACES_EXPORTER must be console, or otlp with the protocol http/protobuf.")
    return None
