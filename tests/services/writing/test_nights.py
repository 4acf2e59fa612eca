from datetime import UTC, datetime

import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.utils import timezone

from layers.core.jobs import finish_jobs
from layers.core.models import Job, Memory
from layers.core.workspaces import set_time_zone
from services.writing import distilling, tasks


@pytest.fixture
def at_hour(monkeypatch):
    """Let the scheduler call at an hour of a day in 2100, see its jobs through, and return whom they were for."""

    def at_hour(hour, day=2, finish=True):
        known = list(Job.objects.values_list("pk", flat=True))
        now = datetime(2100, 1, day, hour, tzinfo=UTC)
        monkeypatch.setattr(timezone, "now", lambda: now)
        tasks.distil()
        queued = Job.objects.filter(pk__in=list(Job.objects.exclude(pk__in=known).values_list("pk", flat=True)))
        queued.update(created_at=now)
        for job in queued if finish else []:
            finish_jobs(job.workspace_id, job.end_user_id)
        return sorted(job.end_user.external_id for job in queued)

    return at_hour


def stored_at(episodes, hour, day):
    Memory.objects.filter(pk__in=[one.pk for one in episodes]).update(
        created_at=datetime(2100, 1, day, hour, tzinfo=UTC)
    )


def test_the_scheduler_knows_the_task():
    assert tasks.distil.name in [entry["task"] for entry in settings.CELERY_BEAT_SCHEDULE.values()]


def test_each_night_takes_the_users_with_new_episodes_and_reads_only_those(tell, at_hour):
    stored_at(tell("Baked bread.", "Fixed the bike.") + tell("Baked a cake.", user="bob"), 12, day=1)
    assert [at_hour(2), at_hour(3), at_hour(4)] == [[], ["ada", "bob"], []]

    stored_at(tell("Painted the fence."), 12, day=2)
    assert [at_hour(13), at_hour(3, day=3), at_hour(3, day=4)] == [[], ["ada"], []]

    jobs = Job.objects.filter(task=distilling.TASK, end_user__external_id="ada").order_by("created_at")
    assert [job.counts["episodes"] for job in jobs] == [2, 1]


def test_night_is_in_the_workspaces_own_zone(workspace, tell, at_hour):
    set_time_zone(workspace=workspace, time_zone="Asia/Shanghai", actor="test")
    stored_at(tell("Baked bread."), 4, day=2)

    assert [at_hour(18), at_hour(19)] == [[], ["ada"]]


def test_a_hub_that_was_off_at_night_catches_up(tell, at_hour):
    stored_at(tell("Baked bread."), 12, day=1)

    assert at_hour(10) == ["ada"]


def test_a_job_that_failed_is_followed_by_another_the_next_night(tell, at_hour):
    stored_at(tell("Baked bread."), 12, day=1)
    at_hour(3, finish=False)
    Job.objects.filter(task=distilling.TASK).update(state="failed")

    assert [at_hour(4), at_hour(3, day=3)] == [[], ["ada"]]


def test_the_command_takes_every_user_with_new_episodes(workspace, tell, capsys):
    tell("Baked bread.")
    tell("Baked a cake.", user="bob")
    call_command("distil", workspace.name)
    call_command("distil", workspace.name)

    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith("Users: 2. New episodes: 2.")
    assert second.startswith("Users: 0.")


@pytest.mark.parametrize("command", ["distil", "reextract"])
def test_an_unknown_workspace_or_user_is_named(workspace, command):
    with pytest.raises(CommandError, match="no workspace named 'nowhere'"):
        call_command(command, "nowhere")
    with pytest.raises(CommandError, match="no user 'nobody'"):
        call_command(command, workspace.name, user="nobody")
