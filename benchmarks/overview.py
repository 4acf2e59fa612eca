"""The overview with a million traces, and what counting costs a recall.

python -m benchmarks.overview [TRACES]
"""

import statistics
import sys
import time
from collections.abc import Callable
from datetime import timedelta

from benchmarks.scratch import scratch_database

DAYS, AGENTS, USERS, MEMORIES_A_USER, LOADED = 90, 5, 2000, 100, 4
CHUNK = 100_000

MEMORIES = """
    INSERT INTO core_memory (
        id, workspace_id, subject_id, layer, kind, speaker, text, version, state, outdated, pinned, to_ask, confidence,
        importance, said_on, at, agent_id, metadata, created_at
    )
    SELECT md5(id || '/' || n)::uuid, workspace_id, id, (ARRAY['episodic', 'semantic'])[1 + mod(n, 2)], 'event', 'user',
        'Memory ' || n, 1, 'active', false, false, false, 1, 0.5, current_date, now(), '', '{}',
        now() - n * %(span)s / %(each)s
    FROM core_subject, generate_series(0, %(each)s - 1) AS n
"""
# Only the loaded candidates are stored. The page reads no trace, so their size is nothing to it.
TRACES = """
    INSERT INTO core_trace (
        id, workspace_id, subject_id, conversation_id, agent_id, origin, query, rewritten_query, reading, filters,
        depth, gate, policy_version, threshold, budget, tokens, candidates, loaded, skills, block_checksum, timings,
        at, created_at
    )
    SELECT gen_random_uuid(), %(workspace)s, subject, '', 'agent-' || mod(n, %(agents)s), 'api', 'A query', '', '{}',
        '{}', 'fast', 'passed', 1, '{}', '{}', 300, jsonb_build_object('rows', rows), ids, '[]', 0,
        jsonb_build_object('score', 15 + 200 * random() ^ 8), at, at
    FROM (
        SELECT n, %(first_user)s + floor(random() * %(users)s)::int AS subject,
            now() - (%(traces)s - n) * %(span)s / %(traces)s AS at
        FROM generate_series(%(first)s::int, %(last)s::int) AS n
    ) AS turns, LATERAL (
        SELECT array_agg(id) AS ids,
            jsonb_agg(jsonb_build_array(id, 1, layer, 'loaded', null, null, 75, round(random()::numeric, 3))) AS rows
        FROM (
            SELECT md5(subject || '/' || floor(random() ^ 3 * %(each)s))::uuid AS id,
                (ARRAY['episodic', 'semantic'])[1 + mod(place, 2)] AS layer
            FROM generate_series(1, %(loaded)s) AS place
        ) AS picked
    ) AS block
"""
JOBS = """
    INSERT INTO core_job (id, workspace_id, task, state, failures, error, counts, due_at, created_at)
    SELECT gen_random_uuid(), %(workspace)s, 'remember', 'done', 0, '', '{}', now(), now()
    FROM generate_series(%(first)s::int, %(last)s::int)
"""


def median_ms(action: Callable[[], object], times: int = 9) -> float:
    def once() -> float:
        started = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(times))


def fill(traces: int) -> None:
    from django.db import connection

    from layers.core.models import EndUser
    from layers.core.workspaces import ensure_workspace
    from services.metrics import counting, rollups

    workspace = ensure_workspace(name="large", actor="benchmark")
    users = EndUser.objects.bulk_create(EndUser(workspace=workspace, external_id=f"user-{n}") for n in range(USERS))
    given = {"workspace": workspace.pk, "span": timedelta(DAYS), "each": MEMORIES_A_USER, "traces": traces}
    given |= {"agents": AGENTS, "users": USERS, "first_user": users[0].pk, "loaded": LOADED}
    counting_seconds = 0.0
    with connection.cursor() as cursor:
        cursor.execute(MEMORIES, given)
        for first in range(1, traces + 1, CHUNK):
            for statement in (TRACES, JOBS):
                cursor.execute(statement, given | {"first": first, "last": min(first + CHUNK - 1, traces)})
            cursor.execute("VACUUM ANALYZE")
            counting_seconds += median_ms(lambda: counting.catch_up(workspace.pk), 1) / 1000
        cursor.execute("VACUUM ANALYZE")
    ever = rollups.total(workspace)
    assert ever.recalls == traces
    print(f"{traces:,} traces; counted {(traces + ever.writes) / counting_seconds:,.0f} events a second")


def time_pages() -> None:
    from django.contrib.auth.models import User
    from django.test import Client

    from layers.core.api_keys import create_key
    from layers.core.models import Workspace

    key = create_key(workspace=Workspace.objects.get(name="large"), role="agent", actor="benchmark")
    client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {key}"})
    client.force_login(User.objects.create_superuser("benchmark"))
    for url in ("/console/?days=1", "/console/?days=30", "/console/?days=90", "/metrics"):
        assert client.get(url).status_code == 200
        print(f"{url:20} {median_ms(lambda url=url: client.get(url)):6.0f} ms")


def time_trigger() -> None:
    """On a trace of the usual size, with 50 candidates."""
    from django.db import connection, transaction

    from layers.core.models import Trace

    trace = Trace.objects.first()
    loaded = trace.candidates["rows"]
    dropped = [*loaded[0][:3], "below_threshold", *loaded[0][4:], 0.3, [0.123] * 20]
    trace.candidates["rows"] = [*loaded, *[dropped] * (50 - len(loaded))]

    def store() -> None:
        trace.pk = None
        trace.save(force_insert=True)

    for state in ("DISABLE", "ENABLE"):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"ALTER TABLE core_trace {state} TRIGGER observability")
            print(f"Storing a trace, trigger {state.lower()}d: {median_ms(store, 501):.2f} ms")


if __name__ == "__main__":
    with scratch_database():
        fill(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
        time_pages()
        time_trigger()
