from datetime import UTC, date, datetime, timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from layers.core.models import Memory, ReviewItem
from layers.core.policy import Policy, publish_policy
from layers.core.workspaces import set_time_zone
from services.writing import spot_checks, tasks

SIZE = 3


@pytest.fixture
def store(workspace):
    publish_policy(workspace=workspace, policy=Policy(spot_check_size=SIZE), actor="test")

    def store(count, days_ago=30, **fields):
        at = timezone.now() - timedelta(days=days_ago)
        usual = {"workspace": workspace, "layer": "episodic", "importance": 1, "confidence": 1, "said_on": at.date()}
        return Memory.objects.bulk_create(Memory(**usual | fields, at=at, created_at=at) for _ in range(count))

    return store


def drawn_weekly():
    before = ReviewItem.objects.count()
    tasks.draw_spot_checks()
    return ReviewItem.objects.count() - before


def a_week_passes():
    ReviewItem.objects.update(created_at=F("created_at") - timedelta(weeks=1))


def test_a_week_has_one_sample_and_none_while_the_last_is_unanswered(store):
    store(20)
    assert (drawn_weekly(), drawn_weekly()) == (SIZE, 0)
    a_week_passes()
    assert drawn_weekly() == 0
    ReviewItem.objects.update(state="decided")
    assert drawn_weekly() == SIZE
    ReviewItem.objects.update(state="decided")
    assert drawn_weekly() == 0


def test_a_new_workspace_waits_for_its_first_monday_and_a_size_of_0_draws_none(store, workspace):
    store(5, days_ago=0)
    assert drawn_weekly() == 0
    store(5)
    publish_policy(workspace=workspace, policy=Policy(spot_check_size=0), actor="test")
    assert (drawn_weekly(), spot_checks.draw(workspace=workspace, actor="test")) == (0, [])


@pytest.mark.parametrize("percent", [0, 100], ids=["read whole", "sampled by page"])
def test_only_current_memories_are_drawn_and_none_twice(store, workspace, monkeypatch, percent):
    monkeypatch.setattr(spot_checks, "SAMPLED_PERCENT", percent)
    current = store(2 * SIZE)
    for fields in ({"state": "archived"}, {"state": "disputed"}, {"outdated": True}, {"layer": "procedural"}):
        store(15, **fields)
    for _ in range(3):
        spot_checks.draw(workspace=workspace, actor="test")
        ReviewItem.objects.update(state="decided")
    assert sorted(ReviewItem.objects.values_list("memory", flat=True)) == sorted(memory.pk for memory in current)


def test_on_demand_it_fills_the_places_of_checks_that_closed_themselves(store, workspace):
    store(10)
    first, *_ = spot_checks.draw(workspace=workspace, actor="test")
    Memory.objects.filter(pk=first.memory_id).update(state="archived")
    tasks.close_overtaken_reviews()
    assert len(spot_checks.draw(workspace=workspace, actor="test")) == 1


def test_weeks_are_the_workspaces(store, workspace, monkeypatch):
    set_time_zone(workspace=workspace, time_zone="Asia/Shanghai", actor="test")
    store(SIZE)
    items = spot_checks.draw(workspace=workspace, actor="test")
    midnight = datetime(2025, 3, 2, 16, tzinfo=UTC)
    monkeypatch.setattr(timezone, "now", lambda: midnight)
    for item, minutes, decision in zip(items, (-1, 0, 1), ("confirm", "confirm", "doubt"), strict=True):
        at = midnight + timedelta(minutes=minutes)
        ReviewItem.objects.filter(pk=item.pk).update(state="decided", decision=decision, created_at=at)
    assert spot_checks.week_start(workspace) == midnight
    assert spot_checks.weeks_of(workspace, latest=2) == [
        spot_checks.Week(date(2025, 2, 24), answered=1, confirmed=1),
        spot_checks.Week(date(2025, 3, 3), answered=2, confirmed=1),
    ]
