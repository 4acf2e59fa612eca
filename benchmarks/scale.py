"""Recall and the console in a large store: `.venv/bin/python -m benchmarks.scale FILE`.

One history goes through the real pipeline. SQL then copies its episodes, so the copies repeat its words and vectors.
"""

import argparse
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter, sleep
from typing import Any

import httpx
import psycopg

from benchmarks.suites import read_histories, write
from memoryhub.database import PRIVATE_NAME, PRIVATE_PORT, PRIVATE_ROLE
from memoryhub.home import Home
from tests.support.hub import Hub, temporary_hub

QUESTIONS = 60
PAGES = "/ memories/ memories/?q=adoption users/ turns/ messages/ conversations/ review/ forgetting/ knowledge/ audit/"
# What a copy has of its own. Its terms are hashes seeded by the owner, so another owner's must differ.
OWN = {
    "core_memory": {"id": "c.id", "subject_id": "c.subject"},
    "core_revision": {"id": None, "memory_id": "c.id"},
    "episodic_episode": {"memory_id": "c.id", "conversation_id": "NULL"},
    "core_passage": {
        "id": None,
        "signs": None,
        "memory_id": "c.id",
        "subject_id": "c.subject",
        "thread": "t.thread + 1000 * c.number",
        "terms": "ARRAY(SELECT x # CASE c.subject WHEN t.subject_id THEN 0 ELSE c.salt END FROM unnest(t.terms) x)",
    },
}


def copy_episodes(sql: psycopg.Connection, *, of: str, to: str, each: int, times: int) -> None:
    """`to` is a LIKE pattern of user ids. Each of them gets the first `each` episodes, `times` over."""
    sql.execute(
        """
        CREATE TEMP TABLE copies AS
        SELECT gen_random_uuid() AS id, m.id AS original, s.id AS subject, hashint8(s.id) & 2147483647 AS salt,
            s.id * 1000 + n AS number
        FROM core_subject s, generate_series(1, %(times)s) n, (
            SELECT m.id FROM core_memory m JOIN core_subject o ON o.id = m.subject_id
            WHERE o.external_id = %(of)s AND layer = 'episodic' ORDER BY m.id LIMIT %(each)s
        ) m WHERE s.external_id LIKE %(to)s
        """,
        {"of": of, "to": to, "each": each, "times": times},
    )
    sql.execute("ANALYZE copies")
    for table, own in OWN.items():
        names = [column.name for column in sql.execute(f"SELECT * FROM {table} LIMIT 0").description]
        values = {f'"{name}"': value for name in names if (value := own.get(name, f't."{name}"'))}
        sql.execute(f"""
            INSERT INTO {table} ({", ".join(values)}) SELECT {", ".join(values.values())}
            FROM copies c JOIN {table} t ON t.{"id" if table == "core_memory" else "memory_id"} = c.original
            ORDER BY c.number
        """)
    sql.execute("DROP TABLE copies")
    outlast_snapshots(sql)
    sql.execute("VACUUM ANALYZE")
    sql.execute("CHECKPOINT")  # or the copy's gigabytes are written out while recalls are timed


def outlast_snapshots(sql: psycopg.Connection) -> None:
    """While a long poll of the queue holds an older snapshot, a vacuum cannot mark the new pages as visible."""
    (now,) = sql.execute("SELECT pg_current_xact_id()::xid::text").fetchone()
    while sql.execute("SELECT FROM pg_stat_activity WHERE age(backend_xmin) > age(%s::xid)", [now]).rowcount:
        sleep(0.2)


def time_recalls(http: httpx.Client, user: str, questions: list[dict[str, Any]]) -> str:
    times = []
    for question in questions[: QUESTIONS + 10]:
        began = perf_counter()
        http.post("/api/v1/recall", json={"user_id": user, "query": question["query"]}).raise_for_status()
        times.append(1000 * (perf_counter() - began))
    return f"p50 {median(times[10:]):.1f} ms, p95 {quantiles(times[10:], n=20)[-1]:.1f} ms"


def time_pages(hub: Hub) -> None:
    with httpx.Client(base_url=f"{hub.url}/console/", timeout=120) as browser:
        token = browser.get("login/").cookies["csrftoken"]
        browser.post("login/", data={"username": "admin", "password": hub.password, "csrfmiddlewaretoken": token})
        for page in PAGES.split():
            times = [browser.get(page).raise_for_status().elapsed.total_seconds() for _ in range(3)]
            print(f"  /console/{page.lstrip('/')}: {1000 * median(times):.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--others", type=int, default=10_000, help="users with 100 memories each")
    parser.add_argument("--large", type=int, default=100_000, help="the large user's memories")
    options = parser.parse_args()
    history = max(read_histories(options.file), key=lambda one: len(one["messages"]))
    with temporary_hub(MEMORYHUB_RATE_LIMIT="0") as hub:
        agent = hub.start().client()
        http = httpx.Client(base_url=hub.url, headers={"Authorization": f"Bearer {agent.key}"}, timeout=60)
        sockets = str(Home(hub.home).sockets)
        sql = psycopg.connect(host=sockets, port=PRIVATE_PORT, user=PRIVATE_ROLE, dbname=PRIVATE_NAME, autocommit=True)
        sql.execute("SET session_replication_role = replica")  # no triggers and no checks of keys
        sql.execute("SET work_mem = '256MB'")
        for user in ("small", "large"):
            write(agent, user, history["messages"])
        print(f"A small user alone: {time_recalls(http, 'small', history['questions'])}", flush=True)

        copy_episodes(sql, of="large", to="large", each=500, times=options.large // 500)
        print(f"With {options.large:,} more memories: {time_recalls(http, 'large', history['questions'])}", flush=True)

        sql.execute(
            """INSERT INTO core_subject (workspace_id, external_id, speakers, created_at, swept_at)
            SELECT workspace_id, 'other-' || n, speakers, now(), now() FROM core_subject, generate_series(1, %s) n
            WHERE external_id = 'small'""",
            [options.others],
        )
        copy_episodes(sql, of="small", to="other-%", each=100, times=1)
        memories, size = sql.execute(
            "SELECT count(*), pg_database_size(current_database()) FROM core_memory"
        ).fetchone()
        print(f"The small user among {memories:,} memories ({size / 2**30:.1f} GB):", end=" ")
        print(time_recalls(http, "small", history["questions"]), flush=True)
        time_pages(hub)


if __name__ == "__main__":
    main()
