from datetime import timedelta

import pytest
from django.utils import timezone

from layers.core.jobs import finish_jobs
from layers.core.models import Job, Memory
from layers.core.workspaces import ensure_end_user
from layers.semantic.direct_cards import write_card
from services.writing import expiring, tasks
from tests.support.days import current_cards, current_texts


@pytest.fixture
def a_month_later(monkeypatch):
    def pass_time():
        later = timezone.now() + timedelta(days=30)
        monkeypatch.setattr(timezone, "now", lambda: later)

    return pass_time


def expire():
    tasks.expire_cards()
    for job in Job.objects.filter(task=expiring.TASK):
        finish_jobs(job.workspace_id, job.end_user_id)


def test_a_passing_state_ends_at_its_own_time_and_outdates_its_episode(tell, a_month_later):
    passing, lasting = tell("I'm working from Lisbon this week.", "I'm allergic to peanuts.")
    card = passing.supports.get().card
    until = card.memory.valid_until

    a_month_later()
    expire()

    card = passing.supports.get().card
    assert (card.ending, card.memory.state, card.memory.valid_until) == ("expired", "superseded", until)
    assert current_texts() == ["I'm allergic to peanuts."]
    assert [Memory.objects.get(pk=one.pk).outdated for one in (passing, lasting)] == [True, False]


def test_nothing_is_queued_before_a_card_runs_out(tell):
    tell("I'm working from Lisbon this week.")

    expire()

    assert len(current_cards()) == 1
    assert not Job.objects.filter(task=expiring.TASK).exists()


def test_one_job_ends_all_of_a_users_cards_however_often_it_is_asked_for(workspace, a_month_later, monkeypatch):
    monkeypatch.setattr(expiring, "BATCH", 2)
    end_user, tomorrow = ensure_end_user(workspace=workspace, user_id="ada"), timezone.now() + timedelta(days=1)
    for thing in ("tent", "kayak", "ladder", "drill", "projector"):
        write_card(end_user=end_user, text=f"Has borrowed a {thing}", valid_until=tomorrow, actor="test")

    a_month_later()
    tasks.expire_cards()
    expire()
    expire()

    assert Job.objects.get(task=expiring.TASK).counts == {"expired": 5}
    assert not current_cards()
