import json
import math
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from io import StringIO

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from layers.core.memories import revise_memory
from layers.core.models import Job, Memory, Revision, Trace
from layers.core.workspaces import ensure_workspace, set_time_zone
from services.metrics import counting, figures, rollups
from services.metrics.models import Event, MemoryDay
from services.recall.feedback import give_feedback
from services.recall.pipeline import rehearse
from services.recall.request import Ask
from tests.support.events import memory_at, moment, turn_at

pytestmark = pytest.mark.smoke

MARCH = date(2025, 3, 1), date(2025, 3, 31)


def total(workspace):
    counting.catch_up(workspace.pk)
    return rollups.total(workspace)


def recalls_by_day(workspace):
    return {day.day: figures.recalls for day, figures in rollups.daily(workspace, *MARCH).items() if figures.recalls}


def move_to(workspace, zone):
    set_time_zone(workspace=workspace, time_zone=zone, actor="test")


def stored():
    return {model.__name__: list(model.objects.values()) for model in apps.get_app_config("observability").get_models()}


def on_own_connection(action):
    try:
        return action()
    finally:
        connection.close()


def test_days_are_cut_again_when_the_time_zone_changes_though_the_traces_are_gone(workspace):
    for when in ("2025-03-10T18:14:59Z", "2025-03-10T18:15:00Z", "2025-03-11T03:00Z"):
        turn_at(workspace, when)
    assert recalls_by_day(workspace) == {10: 2, 11: 1}
    Trace.objects.all().delete()
    move_to(workspace, "Asia/Kathmandu")  # 5:45 ahead
    assert recalls_by_day(workspace) == {10: 1, 11: 2}
    move_to(workspace, "America/New_York")
    assert recalls_by_day(workspace) == {10: 3}
    assert rollups.by_agent(workspace, date(2025, 3, 10), date(2025, 3, 10), limit=5)[""].recalls == 3


def test_the_day_that_the_clocks_go_forward_has_23_hours(workspace):
    move_to(workspace, "Europe/Oslo")
    for when in ("2025-03-30T00:00+01:00", "2025-03-30T23:59+02:00", "2025-03-31T00:00+02:00"):
        turn_at(workspace, when)
    assert recalls_by_day(workspace) == {30: 2, 31: 1}
    assert [hour.recalls for hour in rollups.hourly(workspace, date(2025, 3, 30)).values()] == [1, *[0] * 21, 1]


def test_real_writes_and_recalls_are_counted_and_trials_are_not(workspace, tell, ask):
    tell("I am allergic to peanuts.")
    tell("I am allergic to peanuts.", conversation="again")
    recalled = ask("What am I allergic to?")
    ask("thanks!")
    rehearse(Ask(workspace=workspace, user_id="ada", query="What am I allergic to?"))
    memory = Memory.objects.get(pk=recalled.trace.loaded[0])
    tried = turn_at(workspace, loaded={memory: 0.9}, origin="playground")
    give_feedback(trace=tried, memory_id=memory.pk, verdict="helpful", actor="test")

    figures, cosines = total(workspace), [one.cosine for one in recalled.memories]
    assert (figures.recalls, figures.searched, figures.hits("semantic"), figures.verdicts) == (2, 1, 1, 0)
    assert figures.tokens == recalled.trace.tokens
    assert figures.similarity == pytest.approx(sum(cosines) / len(cosines))
    assert figures.writes == Memory.objects.count()
    assert figures.cache_hits == sum(job.counts["embeddings_cached"] for job in Job.objects.all()) > 0
    assert figures.embeddings - figures.cache_hits == sum(
        job.counts["embeddings_computed"] for job in Job.objects.all()
    )


def test_what_is_deleted_before_it_was_counted_still_counts_and_leaves_nothing_of_its_user(workspace):
    memory = memory_at(workspace)
    turn_at(workspace, loaded={memory: 0.5})
    counting.catch_up(workspace.pk)
    turn_at(workspace, loaded={memory: 0.5, memory_at(workspace): 0.5})
    assert not any(word in json.dumps(stored(), default=str) for word in ('"ada"', "kayak", "buy"))
    memory.end_user.delete()

    figures = total(workspace)
    assert (figures.recalls, figures.writes, figures.growth("episodic")) == (2, 2, 0)
    assert not MemoryDay.objects.exists()
    assert not Event.objects.exists()


def test_a_deleted_workspace_leaves_no_rows(workspace):
    turn_at(workspace, loaded={memory_at(workspace): 0.5})
    counting.catch_up(workspace.pk)
    assert any(stored().values())
    workspace.delete()
    counting.catch_up_all(seconds=5)
    assert not any(stored().values())


def test_archiving_and_restoring_move_the_count_and_other_changes_do_not(workspace):
    memory, today = memory_at(workspace), timezone.localdate()
    for change, expected in [
        ({"state": "disputed"}, (1, 0)),
        ({"state": "archived"}, (0, 1)),
        ({"pinned": True}, (0, 1)),
        ({"state": "active"}, (1, 1)),
        ({"state": "superseded"}, (0, 1)),
    ]:
        revise_memory(memory=memory, actor="test", reason="test", **change)
        figures = rollups.daily(workspace, today, today)[today]
        assert (figures.writes, figures.growth("episodic"), figures.archivings) == (1, *expected)


def test_a_changed_verdict_counts_once(workspace):
    memory = memory_at(workspace)
    turn = turn_at(workspace, loaded={memory: 0.5})
    for verdict, share in [("helpful", 1), ("irrelevant", 0)]:
        give_feedback(trace=turn, memory_id=memory.pk, verdict=verdict, actor="test")
        assert (total(workspace).verdicts, total(workspace).helpful_share) == (1, share)


def test_a_crash_while_counting_loses_nothing_and_doubles_nothing(workspace, monkeypatch):
    turn_at(workspace, "2025-03-10T12:00Z")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(counting, "_add_loads", lambda *_: 1 / 0)
        counting.catch_up(workspace.pk)
    assert recalls_by_day(workspace) == recalls_by_day(workspace) == {10: 1}


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("count", [lambda workspace: counting.catch_up(workspace.pk), counting.recount])
def test_a_late_commit_and_counters_side_by_side_count_each_turn_once(workspace, monkeypatch, count):
    monkeypatch.setattr(counting, "BATCH", 3)
    turn_at(workspace, "2025-03-10T12:00Z")
    written, may_commit = threading.Event(), threading.Event()

    @transaction.atomic
    def write_slowly():
        turn_at(workspace, "2025-03-09T12:00Z")
        written.set()
        may_commit.wait(60)

    with ThreadPoolExecutor(4) as pool:
        slow = pool.submit(on_own_connection, write_slowly)
        assert written.wait(60)
        for _ in range(19):
            turn_at(workspace, "2025-03-10T12:00Z")
        list(pool.map(on_own_connection, [lambda: count(workspace)] * 3))
        meanwhile = recalls_by_day(workspace)
        may_commit.set()
        slow.result()
    assert meanwhile == {10: 20}
    assert recalls_by_day(workspace) == {9: 1, 10: 20}


@pytest.mark.django_db(transaction=True)
def test_a_reader_in_a_hurry_does_not_wait_for_another_counter(workspace):
    counting.catch_up(workspace.pk)
    turn_at(workspace)
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        counting.catch_up(workspace.pk)
        assert pool.submit(on_own_connection, lambda: counting.catch_up(workspace.pk, seconds=1)).result(30)
    assert total(workspace).recalls == 1


def test_recounting_agrees_with_counting_and_follows_rows_that_were_dated_anew(workspace, tell, ask):
    [episode] = tell("I live in Porto.")
    tell("I moved to Ghent.")
    turn = ask("Where do I live?").trace
    give_feedback(trace=turn, memory_id=turn.loaded[0], verdict="helpful", actor="test")
    episode.refresh_from_db()
    revise_memory(memory=episode, actor="test", reason="test", state="archived")
    counted = total(workspace)

    Trace.objects.update(created_at=moment("2025-03-04T12:00Z"))
    Memory.objects.update(created_at=moment("2025-03-02T12:00Z"))
    Revision.objects.update(created_at=moment("2025-03-06T12:00Z"))
    counting.recount(workspace)
    days = rollups.daily(workspace, *MARCH)
    assert total(workspace) == counted
    assert days[date(2025, 3, 2)].writes == Memory.objects.count()
    assert (days[date(2025, 3, 4)].recalls, days[date(2025, 3, 6)].archivings) == (1, 1)


def test_the_recount_command_rebuilds_the_named_workspace_or_else_all(workspace):
    both = [workspace, ensure_workspace(name="other", actor="test")]
    for one in both:
        memory_at(one)
        turn_at(one)
        turn_at(one, agent_id="gone")
        counting.catch_up(one.pk)
    Trace.objects.filter(agent_id="gone").delete()

    call_command("recount", "--workspace", "other", stdout=(printed := StringIO()))
    assert printed.getvalue() == "Recounted other. Recalls: 1. Writes: 1.\n"
    assert [total(one).recalls for one in both] == [2, 1]

    call_command("recount", stdout=StringIO())
    assert [total(one).recalls for one in both] == [1, 1]


@pytest.mark.parametrize("name", ["nowhere", ""])
def test_the_recount_command_refuses_an_unknown_workspace(workspace, name):
    with pytest.raises(CommandError, match="There is no workspace named"):
        call_command("recount", "--workspace", name)


def test_the_most_loaded_are_those_of_the_range(workspace):
    early, late = memory_at(workspace), memory_at(workspace)
    for when in ("2025-02-28T12:00Z", "2025-02-28T13:00Z", "2025-03-01T12:00Z"):
        turn_at(workspace, when, loaded={early: 0.5}, dropped=[late])
    for when in ("2025-03-02T12:00Z", "2025-03-03T12:00Z"):
        turn_at(workspace, when, loaded={late: 0.5})
    counting.catch_up(workspace.pk)
    assert rollups.most_loaded(workspace, *MARCH, limit=5) == [(late, 2), (early, 1)]


@given(st.lists(st.floats(1, 100_000), min_size=1), st.sampled_from([0.5, 0.95]))
def test_a_percentile_is_within_five_percent(durations, share):
    exact = sorted(durations)[math.ceil(share * len(durations)) - 1]
    assert figures.percentile(Counter(map(figures.bin_of, durations)), share) == pytest.approx(exact, rel=0.05)
