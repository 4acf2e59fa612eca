from datetime import timedelta

import pytest
from django.db.models import F, Max
from django.utils import timezone

from layers.core.models import AuditEntry, EndUser, Feedback, Job, Memory, ReviewItem, Trace, Usage, Workspace
from layers.core.policy import policy_of
from layers.core.workspaces import ensure_end_user, ensure_workspace
from layers.procedural import release
from layers.procedural.models import Skill
from layers.semantic.models import Attribute, Card, Relation
from memoryhub import demo
from services.evaluation import alerts, runs
from services.metrics import rollups
from services.recall.diagnosis.complaints import why_not_any
from services.writing import spot_checks
from tests.dashboard.memories import card, send


@pytest.mark.slow(seconds=30)
def test_the_sample_has_something_for_every_page_and_loading_it_again_changes_nothing(staff):
    demo.load(print)
    workspace = Workspace.objects.get(name="demo")
    check_cards_and_skills()
    check_days(workspace)
    check_weeks(workspace)
    zones = Trace.objects.get(window__has_key="zones").window["zones"]
    assert zones["task"] and zones["memory"] and zones["recent"]

    send(staff, card("supervisor"), "archive")
    before = AuditEntry.objects.count()
    demo.load(print)
    runs.queue_weekly()
    spot_checks.draw_weekly()
    assert AuditEntry.objects.count() == before


def test_an_interrupted_load_leaves_nothing_and_puts_the_clock_right(db, monkeypatch):
    def interrupt(*_):
        assert EndUser.objects.exists()
        raise KeyboardInterrupt

    before = timezone.now()
    monkeypatch.setattr(demo.history, "finish_jobs", interrupt)
    with pytest.raises(KeyboardInterrupt):
        demo.load(print)
    assert not Workspace.objects.filter(name="demo").exists()
    assert timezone.now() >= before


def test_a_workspace_of_that_name_which_is_in_use_is_left_alone(db):
    ensure_end_user(workspace=ensure_workspace(name="demo", actor="test"), user_id="mine")
    demo.load(print)
    assert not Memory.objects.exists()


def check_cards_and_skills():
    for user in EndUser.objects.filter(external_id__in=["sample-ada", "示例-小林"]):
        cards = Card.objects.filter(memory__end_user=user)
        assert {"change", "partial"} <= set(cards.values_list("ending", flat=True))
        assert cards.filter(memory__kind="instruction").exists()
        assert ReviewItem.objects.filter(end_user=user, kind="conflict", state="open").exists()
    above = Relation.objects.filter(type="manager", source__incoming__type="manager")
    assert set(above.values_list("target__name", flat=True)) == {"Gareth", "赵磊"}
    assert set(Memory.objects.filter(end_user=None).values_list("kind", flat=True)) == {
        "rule",
        "case",
        "expertise",
        "skill",
    }
    assert Attribute.objects.count() == 2
    assert sorted(Skill.objects.values_list("state", flat=True)) == ["active", "canary", "candidate", "candidate"]
    assert Skill.objects.get(state="candidate", failures=1).content.cautions
    comparison = release.compare(Skill.objects.get(state="canary"))
    assert (comparison.canary.runs, comparison.control.runs) == (7, 6)


def check_days(workspace):
    today = timezone.localdate(timezone=workspace.zone)
    days = rollups.daily(workspace, today - timedelta(35), today)
    for day, figures in days.items():
        assert figures.recalls == Trace.objects.filter(created_at__date=day).count()
        assert figures.writes == Memory.objects.filter(created_at__date=day).count()
    assert sum(figures.recalls > 0 for figures in days.values()) >= 30
    assert not Memory.objects.filter(created_at__lt=F("at") - timedelta(seconds=1)).exists()
    assert not Memory.objects.filter(created_at__gt=F("at") + timedelta(hours=1)).exists()
    assert not Memory.objects.filter(valid_until__lt=timezone.now() - timedelta(minutes=5), outdated=False).exists()
    assert not Job.objects.exclude(state="done").exists()
    for usage in Usage.objects.all()[:20]:
        turns = Trace.objects.filter(loaded__contains=[usage.pk])
        assert usage.last_loaded_at == turns.aggregate(last=Max("created_at"))["last"]
    assert set(Feedback.objects.values_list("verdict", flat=True)) == {"helpful", "irrelevant", "wrong"}
    assert ReviewItem.objects.filter(kind="report", state="open").count() == 1


def check_weeks(workspace):
    assert runs.live_runs(workspace).count() >= 5
    assert runs.live_runs(workspace)[0].questions >= 12
    assert len(spot_checks.weeks_of(workspace, latest=8)) >= 4
    assert set(ReviewItem.objects.filter(state="decided").values_list("decided_by", flat=True)) == {"demo"}
    [notice] = alerts.open_alerts(workspace)
    assert "2 answers were lost: forgotten" in notice.cause

    archived = list(Memory.objects.filter(state="archived"))
    earlier = Trace.objects.filter(loaded__overlap=[memory.pk for memory in archived]).latest("created_at")
    assert why_not_any(earlier, archived, policy_of(workspace)).verdict == "loaded"
