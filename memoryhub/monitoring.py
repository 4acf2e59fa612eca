"""The routes that monitors read: the health checks, and `/metrics` for Prometheus."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views import defaults
from django.views.decorators.cache import never_cache
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from layers.core import llm
from layers.core.api_keys import find_key, note_use
from layers.core.embeddings import current_space
from layers.core.errors import EmbedderMismatch
from layers.core.models import Feedback, Layer, LlmUse, Workspace
from layers.core.policy import policy_of
from memoryhub.api.errors import database_is_away
from services.evaluation.alerts import open_alerts
from services.evaluation.benchmark import SCRATCH_NAME
from services.metrics import backlog, figures, rollups
from services.metrics.backlog import Backlog, backlog_of
from services.metrics.counting import catch_up
from services.metrics.figures import SIMILARITY_BINS, Figures
from services.metrics.models import Pulse

logger = logging.getLogger(__name__)


@never_cache
@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    """Answer 200 when a recall would be served at full speed. A web process answers only after loading the embedder."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        current_space()
    except (DatabaseError, InterfaceError) as error:
        logger.warning("The database does not answer: %s", error)
        return JsonResponse({"ready": False, "reason": "The database does not answer."}, status=503)
    except EmbedderMismatch as error:
        return JsonResponse({"ready": False, "reason": str(error)}, status=503)
    return JsonResponse({"ready": True})


def server_error(request: HttpRequest) -> HttpResponse:
    """Answer an error that no API view has caught: a 500, or a 503 if the database is away."""
    if not isinstance(sys.exception(), OperationalError | InterfaceError):
        return defaults.server_error(request)
    if not request.path.startswith("/console/"):
        return database_is_away()
    page = defaults.server_error(request)
    return HttpResponse(page.content, status=503)


# --- Prometheus

COUNTING_SECONDS = 1.0
# Each bucket's label, by the last bin that it holds. Latency's run from 4 ms to 8 s, two to a doubling.
LATENCY_BOUNDS = {index: f"{figures.upper_edge(index) / 1000:.4g}" for index in range(16, 105, 4)}
SIMILARITY_BOUNDS = {index: str(index / SIMILARITY_BINS) for index in range(1, SIMILARITY_BINS + 1)}
SIZE_BOUNDS = {size: str(float(size)) for size in (0, 1, 2, 3, 5, 10, 20, 50)}


@dataclass(frozen=True)
class WorkspaceFigures:
    """All that `/metrics` reports of one workspace."""

    workspace: str
    ever: Figures
    backlog: Backlog
    alerts: int
    llm: Mapping[str, rollups.Use]
    """By purpose."""
    llm_tokens_today: int
    llm_cap: int


Samples = Callable[[WorkspaceFigures], Mapping[str, float]]
"""Values by their labels, which are joined by colons."""


@never_cache
@require_safe
@gzip_page
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve `/metrics`. Every value is read from the database, so any web process gives the same answer."""
    if (workspaces := _visible_to(request)) is None:
        words = "Send an API key, or MEMORYHUB_METRICS_TOKEN, in the header `Authorization: Bearer KEY`.\n"
        return HttpResponse(words, "text/plain; charset=utf-8", status=401, headers={"WWW-Authenticate": "Bearer"})
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    readings = [_read(workspace, COUNTING_SECONDS / len(workspaces)) for workspace in workspaces]
    return HttpResponse(encode(HubCollector(readings)), content_type)


def _visible_to(request: HttpRequest) -> list[Workspace] | None:
    """Return all workspaces for the metrics token, and its own for an API key. None for anyone else."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        return None
    if constant_time_compare(secret, settings.MEMORYHUB_METRICS_TOKEN):
        return list(Workspace.objects.exclude(name__regex=SCRATCH_NAME))
    if (key := find_key(secret)) is None or key.bound_to:
        return None
    note_use(key)
    return [key.workspace]


def _read(workspace: Workspace, seconds: float) -> WorkspaceFigures:
    """Read a workspace's figures, after counting its new events for at most `seconds`."""
    catch_up(workspace.pk, seconds=seconds)
    used = rollups.by_purpose(LlmUse.objects.filter(workspace=workspace))
    return WorkspaceFigures(
        workspace=workspace.name,
        ever=rollups.total(workspace),
        backlog=backlog_of(workspace),
        alerts=len(open_alerts(workspace)),
        llm={purpose.value: used.get(purpose, rollups.Use()) for purpose in llm.LlmPurpose},
        llm_tokens_today=llm.tokens_today(workspace),
        llm_cap=policy_of(workspace).llm.daily_tokens,
    )


@dataclass(frozen=True)
class HubCollector(Collector):
    """Turns the workspaces' figures into Prometheus's metrics."""

    readings: Sequence[WorkspaceFigures]

    def collect(self) -> Iterator[Metric]:
        yield from self._memories()
        yield from self._recalls()
        yield from self._backlog()
        yield from self._llm()
        seen, name = backlog.last_seen(), "memoryhub_process_up"
        up = GaugeMetricFamily(name, "Whether it has been seen in the last minute.", labels=["process"])
        for process in Pulse.Process.values:
            up.add_metric([process], int(not backlog.is_silent(seen.get(process))))
        yield up

    def _memories(self) -> Iterator[Metric]:
        yield self._gauge(
            "memories", "Memories that hold now.", lambda one: _each(Layer.values, one.ever.growth), "layer"
        )
        yield self._counter(
            "memories_written", "Memories written.", lambda one: one.ever.family("writes"), "layer", "kind"
        )
        yield self._counter("memories_archived", "Memories archived.", lambda one: {"": one.ever.archivings})
        yield self._counter(
            "embeddings",
            "Texts of messages and runs, by where their vector came from.",
            lambda one: {"cached": 0, "computed": 0} | one.ever.family("embeddings"),
            "source",
        )

    def _recalls(self) -> Iterator[Metric]:
        yield self._counter(
            "recalls",
            "Recalls by agents.",
            lambda one: {"passed": one.ever.searched, "small_talk": one.ever.recalls - one.ever.searched},
            "gate",
        )
        yield self._counter(
            "recall_hits",
            "Recalls that passed the gate and loaded from the layer.",
            lambda one: _each(Layer.values, one.ever.hits) | {"any": one.ever.hits()},
            "layer",
        )
        yield self._counter(
            "memories_recalled",
            "Memories loaded into prompts.",
            lambda one: dict.fromkeys(Layer.values, 0) | one.ever.family("loads"),
            "layer",
        )
        yield self._counter("recall_tokens", "Tokens of prompt blocks.", lambda one: {"": one.ever.tokens})
        yield self._gauge(
            "feedback",
            "Verdicts on loaded memories. A changed one moves between labels.",
            lambda one: dict.fromkeys(Feedback.Verdict.values, 0) | one.ever.family("feedback"),
            "verdict",
        )
        yield self._histogram(
            "recall_duration_seconds",
            "The time to decide a recall.",
            "latency",
            LATENCY_BOUNDS,
            lambda ever: ever.milliseconds / 1000,
        )
        yield self._histogram(
            "recall_similarity",
            "The cosine between a query and a loaded memory.",
            "similarity",
            SIMILARITY_BOUNDS,
            lambda ever: ever.similarity_sum,
        )
        yield self._histogram(
            "recall_memories",
            "Memories loaded by one recall.",
            "size",
            SIZE_BOUNDS,
            lambda ever: sum(ever.family("loads").values()),
        )

    def _backlog(self) -> Iterator[Metric]:
        yield self._gauge(
            "jobs",
            "Jobs that are not done.",
            lambda one: {"queued": one.backlog.queued, "running": one.backlog.running, "failed": one.backlog.failed},
            "state",
        )
        yield self._gauge(
            "queue_lag_seconds",
            "How long the oldest unfinished job has been due.",
            lambda one: {"": one.backlog.lag.total_seconds()},
        )
        yield self._gauge("review_items", "Items that wait for a person.", lambda one: {"": one.backlog.to_review})
        yield self._gauge(
            "review_age_seconds",
            "The age of the oldest item that waits for a person.",
            lambda one: {"": one.backlog.review_age.total_seconds()},
        )
        yield self._gauge("evaluation_alerts", "Open alerts of a drop in recall.", lambda one: {"": one.alerts})

    def _llm(self) -> Iterator[Metric]:
        def each(amount: str, label: str = "") -> Samples:
            return lambda one: {f"{purpose}:{label}": getattr(use, amount) for purpose, use in one.llm.items()}

        prompts, replies = each("prompt_tokens", "prompt"), each("completion_tokens", "completion")
        yield self._counter("llm_calls", "Calls to the LLM, failed ones included.", each("calls"), "purpose")
        yield self._counter("llm_failures", "Calls that brought no usable reply.", each("failures"), "purpose")
        yield self._counter(
            "llm_tokens", "Tokens of the LLM's calls.", lambda one: {**prompts(one), **replies(one)}, "purpose", "type"
        )
        yield self._gauge("llm_tokens_today", "Since the workspace's midnight.", lambda one: {"": one.llm_tokens_today})
        yield self._gauge("llm_daily_token_cap", "0 if there is none.", lambda one: {"": one.llm_cap})
        yield self._gauge(
            "llm_failed_jobs", "Failed jobs that are the LLM's.", lambda one: {"": one.backlog.llm_failed}
        )

    def _counter(self, name: str, meaning: str, samples: Samples, *labels: str) -> Metric:
        return self._filled(CounterMetricFamily(f"memoryhub_{name}", meaning, labels=["workspace", *labels]), samples)

    def _gauge(self, name: str, meaning: str, samples: Samples, *labels: str) -> Metric:
        return self._filled(GaugeMetricFamily(f"memoryhub_{name}", meaning, labels=["workspace", *labels]), samples)

    def _filled(self, family: CounterMetricFamily | GaugeMetricFamily, samples: Samples) -> Metric:
        for reading in self.readings:
            for labels, value in sorted(samples(reading).items()):
                family.add_metric([reading.workspace, *filter(None, labels.split(":"))], value)
        return family

    def _histogram(
        self, name: str, meaning: str, counted_as: str, bounds: Mapping[int, str], total: Callable[[Figures], float]
    ) -> Metric:
        family = HistogramMetricFamily(f"memoryhub_{name}", meaning, labels=["workspace"])
        for reading in self.readings:
            bins = reading.ever.bins(counted_as)
            buckets = [(label, sum(bins[one] for one in bins if one <= last)) for last, label in bounds.items()]
            family.add_metric([reading.workspace], [*buckets, ("+Inf", sum(bins.values()))], total(reading.ever))
        return family


def _each(names: Sequence[str], read: Callable[[str], int]) -> dict[str, int]:
    return {name: read(name) for name in names}
