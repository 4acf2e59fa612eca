import re
from datetime import timedelta
from html import unescape
from uuid import uuid4

import pytest
from django.utils import timezone

from dashboard.overview import views
from layers.core.memories import revise_memory
from layers.core.models import Feedback, Job, ReviewItem, Trace
from layers.core.workspaces import set_time_zone
from layers.procedural.release import WITHDRAWN
from layers.procedural.skills import move
from layers.working.posting import REMEMBER_TASK
from services.evaluation.models import Alert, Evaluation
from services.evaluation.scores import Metric
from services.metrics import backlog, counting
from services.metrics.models import Pulse
from tests.dashboard.pages import read, words
from tests.support.events import memory_at, moment, turn_at

HOME = "/console/"
# Midnight in Shanghai. Both of these are on 10 March in UTC.
BEFORE, AFTER = "2025-03-10T23:59:59+08:00", "2025-03-11T00:00:00+08:00"


@pytest.fixture(autouse=True)
def running(db):
    for process in Pulse.Process:
        backlog.beat(process)


@pytest.fixture
def night(workspace):
    """One turn just before midnight, and five after it."""
    set_time_zone(workspace=workspace, time_zone="Asia/Shanghai", actor="test")
    old = memory_at(workspace, BEFORE, text="I bought a kayak.")
    new = memory_at(workspace, AFTER, text="I sold the canoe.", agent_id="shop")
    card = memory_at(workspace, AFTER, text="I like <b>plums</b>.", layer="semantic", kind="preference")
    late = turn_at(workspace, BEFORE, loaded={old: 0.9}, took=900, tokens=7)
    first = turn_at(workspace, AFTER, loaded={old: 0.2, new: 0.4, card: 0.6}, took=10, tokens=100, agent_id="shop")
    turn_at(workspace, AFTER, loaded={card: 0.8}, dropped=[old], took=20, tokens=50, agent_id="shop")
    turn_at(workspace, AFTER, dropped=[new], took=40)
    turn_at(workspace, AFTER, took=300)
    turn_at(workspace, AFTER, loaded={card: 0}, gate="small_talk", took=2, tokens=50)
    tried = turn_at(workspace, AFTER, loaded={old: 1}, took=5000, tokens=999, origin="playground")
    verdicts = [(late, old, "wrong"), (first, old, "helpful"), (first, new, "helpful"), (first, card, "irrelevant")]
    for turn, memory, verdict in [*verdicts, (tried, old, "helpful")]:
        Feedback.objects.create(
            workspace=workspace, trace=turn, memory=memory, verdict=verdict, given_at=turn.created_at
        )
    job = Job.objects.create(workspace=workspace, task=REMEMBER_TASK, state="done", created_at=moment(AFTER))
    for cached, computed in [(0, 2), (1, 3)]:
        Job.objects.filter(pk=job.pk).update(counts={"embeddings_cached": cached, "embeddings_computed": computed})


def of_day(staff, day):
    return staff.get(HOME, {"since": day, "until": day}).context


def values(tiles):
    return {tile.label: tile.value for tile in tiles}


def behind(staff, tiles):
    return {tile.label: staff.get(tile.url).context["cl"].result_count for tile in tiles}


def attention(staff):
    return words(re.search(r'<(section|p) [^>]*id="attention".*?</\1>', staff.get(HOME).text, re.DOTALL)[0])


def test_figures_match_known_events_on_each_side_of_the_workspaces_midnight(staff, night):
    tenth, eleventh = of_day(staff, "2025-03-10"), of_day(staff, "2025-03-11")
    assert values(tenth["recall"]) == {
        "Recalls": "1",
        "Hit rate": "100%",
        "Mean similarity": "0.90",
        "Helpful": "0%",
        "Tokens loaded": "7",
        "Latency p50": "899 ms",
        "Latency p95": "899 ms",
        "Embedding cache hits": "—",
    }
    assert values(eleventh["recall"]) == {
        "Recalls": "5",
        "Hit rate": "50%",
        "Mean similarity": "0.50",
        "Helpful": "67%",
        "Tokens loaded": "200",
        "Latency p50": "20 ms",
        "Latency p95": "292 ms",
        "Embedding cache hits": "25%",
    }
    assert [list(values(layer).values()) for layer in eleventh["layers"]] == [
        ["2", "0", "+1", "25%"],
        ["1", "0", "+1", "50%"],
        ["0", "0", "0", "0%"],
    ]
    assert [(memory.text, loads) for memory, loads, _ in tenth["most_loaded"]] == [("I bought a kayak.", 1)]
    assert [loads for _, loads, _ in eleventh["most_loaded"]] == [3, 1, 1]
    assert {agent: list(values(tiles).values()) for agent, tiles in eleventh["agents"]} == {
        "": ["3", "0%", "—", "—", "17", "292 ms", "1"],
        "shop": ["2", "100%", "0.50", "67%", "75", "20 ms", "1"],
    }


def test_today_begins_at_the_workspaces_midnight(staff, workspace, night, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: moment("2025-03-11T00:30+08:00"))
    page = staff.get(HOME).context
    assert values(page["now"])["Recalls today"] == "5"
    assert [values(layer)["Added today"] for layer in page["layers"]] == ["1", "1", "0"]
    set_time_zone(workspace=workspace, time_zone="UTC", actor="test")
    assert values(staff.get(HOME).context["now"])["Recalls today"] == "6"


def test_every_figure_leads_to_its_rows(staff, night):
    page = of_day(staff, "2025-03-11")
    assert behind(staff, page["recall"]) == {
        "Recalls": 5,
        "Hit rate": 2,
        "Mean similarity": 3,
        "Helpful": 3,
        "Tokens loaded": 3,
        "Latency p50": 3,
        "Latency p95": 1,
        "Embedding cache hits": 1,
    }
    assert behind(staff, page["layers"][0]) == {"Episodic": 2, "Added today": 0, "Growth": 1, "Hit rate": 1}
    unnamed, shop = (list(behind(staff, tiles).values()) for _, tiles in page["agents"])
    assert (unnamed, shop) == ([3, 0, 1, 0, 1, 1, 1], [2, 2, 2, 3, 2, 1, 1])
    assert page["most_loaded"]
    for _, loads, url in page["most_loaded"]:
        assert staff.get(url).context["cl"].result_count == loads


def test_charts_have_a_point_for_each_day_and_figures_outlive_their_turns(staff, night):
    Trace.objects.all().delete()
    response = staff.get(HOME, {"since": "1900-01-01", "until": "2025-03-12"})
    recalls, rates, counts, _ = response.context["charts"]
    assert recalls.data[0]["x"] == ["2025-03-10", "2025-03-11", "2025-03-12"]
    assert [series["y"] for series in recalls.data] == [[1, 2, 0], [0, 2, 0], [0, 1, 0]]
    assert (rates.data[0]["y"], counts.data[0]["y"]) == ([1, 0.25, None], [1, 2, 2])
    assert of_day(staff, "2025-03-10")["charts"][2].data[0]["y"] == [*[0] * 23, 1]
    assert "<b>plums" not in response.text


def test_a_workspace_shows_only_its_own(staff, night, other):
    assert "Nothing to measure yet" in read(staff, HOME, workspace=other.pk)


def test_an_archived_memory_leaves_the_count_at_once(staff, workspace):
    memory = memory_at(workspace)
    assert list(values(staff.get(HOME).context["layers"][0]).values())[:3] == ["1", "1", "+1"]
    revise_memory(memory=memory, actor="test", reason="test", state="archived")
    assert list(values(staff.get(HOME).context["layers"][0]).values())[:3] == ["0", "1", "0"]


@pytest.mark.parametrize(
    "query", [{"since": "soon"}, {"days": "0"}, {"until": "9999-12-31"}, {"since": "2025-03-02", "until": "2025-03-01"}]
)
def test_a_period_that_makes_no_sense_is_refused_in_words(staff, night, query):
    response = staff.get(HOME, query)
    assert "errorlist" in response.text
    assert response.context["period"].last - response.context["period"].first == timedelta(29)


def test_the_page_says_when_counting_is_behind(staff, night, monkeypatch):
    monkeypatch.setattr(counting, "BATCH", 2)
    monkeypatch.setattr(views, "COUNTING_SECONDS", 0)
    assert "still being counted" in read(staff, HOME)


def test_it_says_so_when_all_is_well(staff, night):
    assert attention(staff).startswith("All is well.")


def test_a_silent_worker_or_scheduler_is_named(staff, workspace):
    Pulse.objects.filter(pk="worker").update(at=timezone.now() - timedelta(minutes=5))
    assert re.search(r"No worker is taking jobs\..*Last seen 5 minutes ago", attention(staff))
    Pulse.objects.all().delete()
    assert "1 thing needs attention The scheduler is not running." in attention(staff)


def test_failed_jobs_can_be_retried_from_the_page_and_a_long_queue_is_named(staff, workspace):
    long_ago = timezone.now() - timedelta(minutes=10)
    Job.objects.create(workspace=workspace, task=REMEMBER_TASK, due_at=long_ago)
    Job.objects.create(workspace=workspace, task=REMEMBER_TASK, due_at=long_ago - timedelta(1), state="failed")
    assert re.search(r"1 job has failed\..*The queue is 10 minutes behind", attention(staff))
    staff.post(unescape(re.search(r'action="(/console/jobs/[^"]+)"', staff.get(HOME).text)[1]))
    assert "failed" not in attention(staff)
    assert behind(staff, staff.get(HOME).context["now"][2:]) == {"Queue lag": 2, "Failed jobs": 0}


def test_refused_writes_are_named_by_cause(staff, api):
    for user in ("ada", "bob"):
        api.send("messages", {"user_id": user, "conversation_id": "c", "messages": [{"role": "cat", "content": "Hi"}]})
    assert re.search(r"2 writes were refused.*2 × POST /messages messages\.role: invalid_choice", attention(staff))


def test_only_an_old_review_item_needs_attention(staff, workspace):
    ReviewItem.objects.create(workspace=workspace, kind="report", memory=memory_at(workspace))
    assert attention(staff).startswith("All is well.")
    ReviewItem.objects.update(created_at=timezone.now() - timedelta(15))
    assert "A review item has waited for 2 weeks. 1 item needs a person." in attention(staff)


@pytest.mark.parametrize(
    ("episodes", "cards", "misses", "said", "rows"),
    [
        (0, 10, 20, "The hit rate fell from 100% to 33%.", 20),
        (25, 5, 0, "Semantic hit rate fell from 100% to 17%.", 25),
        (0, 27, 3, "All is well.", None),
        (0, 0, 20, "All is well.", None),
    ],
)
def test_a_fall_in_the_hit_rate_is_told_from_chance(staff, workspace, episodes, cards, misses, said, rows):
    episode, card = {memory_at(workspace): 0.5}, {memory_at(workspace, layer="semantic"): 0.5}
    for _ in range(30):
        turn_at(workspace, timezone.now() - timedelta(3), loaded=card)
    for loaded in [episode] * episodes + [card] * cards + [{}] * misses:
        turn_at(workspace, loaded=loaded)
    assert said in attention(staff)
    concerns = staff.get(HOME).context["concerns"]
    assert [staff.get(concern.url).context["cl"].result_count for concern in concerns] == ([rows] if rows else [])


def test_a_withdrawn_canary_is_named_until_somebody_moves_it_on(staff, candidate):
    move(candidate, "candidate", actor="job:1", reason=WITHDRAWN)
    assert f"The canary of “{candidate.name}” was withdrawn." in attention(staff)
    move(candidate, "rejected", actor="user:sam", reason="")
    assert attention(staff).startswith("All is well.")


def test_an_evaluations_alert_is_shown_until_it_is_acknowledged(staff, workspace):
    run = {"workspace": workspace, "actor": "test", "policy_version": 1}
    before, after = Evaluation.objects.create(**run), Evaluation.objects.create(**run)
    drop = {"reasons": ["fell"], "metric": Metric.IN_PROMPT, "before": 0.9, "after": 0.4, "compared": 2, "leaks": 0}
    drop |= {"questions": [str(uuid4())], "causes": {}, "policies": [1, 1]}
    Alert.objects.create(workspace=workspace, evaluation=after, baseline=before, drop=drop)
    assert "1 of 2 golden questions got worse." in attention(staff)
    [concern] = staff.get(HOME).context["concerns"]
    staff.post(concern.action[1])
    assert attention(staff).startswith("All is well.")
