from datetime import timedelta

import pytest
from django.utils import timezone

from layers.core import inference, jobs
from layers.core.errors import LeaseLost
from layers.core.jobs import LEASE, MOST_FAILURES, Lease
from layers.core.models import Job, Memory
from layers.episodic import episodes
from layers.language.model_cache import ModelUnavailable
from layers.working.models import Message
from services.writing import messages


class Killed(BaseException):
    """Leaves a job as a dead worker would: no handler for ordinary errors sees it."""


def pass_time():
    past = timezone.now() - timedelta(seconds=1)
    Job.objects.filter(state="running").update(lease_until=past)
    jobs.sweep()
    Job.objects.update(due_at=past)


def work_until_finished(job):
    for _ in range(20):
        try:
            jobs.work(job.workspace_id, job.end_user_id)
        except Killed:
            assert Job.objects.filter(state="running").exists()
        pass_time()
        if not jobs.open_jobs(job.workspace_id, job.end_user_id).exists():
            return Job.objects.get(pk=job.pk)
    raise AssertionError("the job never ends")


def episode_texts():
    return list(Memory.objects.filter(layer="episodic").order_by("episode__position").values_list("text", flat=True))


@pytest.fixture(autouse=True)
def wake_ups(monkeypatch):
    sent = []
    monkeypatch.setattr(jobs.current_app, "send_task", lambda name, args, countdown, queue: sent.append(args))
    return sent


@pytest.fixture
def poison(monkeypatch):
    def poison(error):
        read = episodes.read_message

        def choke(message, **options):
            if "nightshade" in message.text:
                raise error
            return read(message, **options)

        monkeypatch.setattr(episodes, "read_message", choke)
        return lambda: monkeypatch.setattr(episodes, "read_message", read)

    return poison


@pytest.mark.parametrize(("error", "told"), [(ValueError("nightshade"), "ValueError"), (Killed(), "worker stopped")])
def test_a_poisonous_message_fails_alone_and_can_be_retried(post, poison, error, told):
    cure = poison(error)
    first = Job.objects.get(pk=post("I grow leeks.", "I grow nightshade.", "I grow kale.").job_id)
    later = post("I grow beans.").job_id

    failed = work_until_finished(first)
    assert failed.state == "failed"
    assert "1 of 3 messages" in failed.error
    assert told in failed.error
    assert "nightshade" not in failed.error
    assert Job.objects.get(pk=later).state == "done"
    assert episode_texts() == ["I grow leeks.", "I grow kale.", "I grow beans."]

    cure()
    assert jobs.retry(job=failed, actor="test")
    assert work_until_finished(failed).state == "done"
    assert episode_texts().count("I grow nightshade.") == 1
    assert len(episode_texts()) == 4


@pytest.fixture
def deletions(monkeypatch):
    """Interrupt the job at each of its next readings, which then goes on, or raises what is given."""

    def deletions(job, *errors):
        draft, left = messages.draft_episodes, list(errors)

        def interrupted(**given):
            if left:
                jobs.interrupt(job.workspace_id, job.end_user_id)
                if error := left.pop(0):
                    raise error
            return draft(**given)

        monkeypatch.setattr(messages, "draft_episodes", interrupted)

    return deletions


@pytest.mark.parametrize("error", [None, Memory.DoesNotExist()])
def test_deletions_during_a_job_cost_neither_it_nor_its_messages_a_try(post, deletions, error):
    job = Job.objects.get(pk=post("I grow leeks.", "I grow kale.").job_id)
    deletions(job, *[error] * (MOST_FAILURES + 1))
    assert work_until_finished(job).state == "done"
    assert episode_texts() == ["I grow leeks.", "I grow kale."]


def test_a_poisonous_message_has_three_tries_of_its_own_among_deletions(post, monkeypatch):
    job, readings = Job.objects.get(pk=post("I grow nightshade.").job_id), []

    def choke(**given):
        readings.append(given)
        if len(readings) % 2:
            jobs.interrupt(job.workspace_id, job.end_user_id)
        raise ValueError

    monkeypatch.setattr(messages, "draft_episodes", choke)
    assert work_until_finished(job).state == "failed"
    assert (len(readings), *Message.objects.values_list("outcome", "tries").get()) == (6, "failed", 3)


def test_a_missing_model_fails_the_job_after_bounded_tries_and_blames_no_message(post, monkeypatch):
    def unavailable():
        raise ModelUnavailable("No model here.")

    monkeypatch.setattr(inference, "embedder", unavailable)
    job = work_until_finished(Job.objects.get(pk=post("I grow leeks.").job_id))
    assert (job.state, job.failures, job.error) == ("failed", MOST_FAILURES, "No model here.")
    assert list(Message.objects.values_list("outcome", "tries")) == [("pending", 0)]


def test_a_worker_that_lost_its_lease_commits_nothing(post):
    job = Job.objects.get(pk=post("I grow leeks.").job_id)
    stale = Lease.claim(job)
    assert stale.job.lease_until <= timezone.now() + LEASE <= timezone.now() + timedelta(minutes=1)
    pass_time()
    fresh = Lease.claim(job)

    with pytest.raises(LeaseLost):
        messages.step(stale)
    assert episode_texts() == []
    messages.step(fresh)
    assert episode_texts() == ["I grow leeks."]


def test_one_job_runs_at_a_time_for_a_user_and_others_do_not_wait(post):
    first, second, other = (
        Job.objects.get(pk=post(text, user=user).job_id)
        for user, text in [("ada", "I ski."), ("ada", "I row."), ("bo", "I sail.")]
    )
    assert Lease.claim(first)
    assert Lease.claim(first) is None
    assert Lease.claim(second) is None
    assert Lease.claim(other)


def test_a_long_job_gives_way_after_a_slice(post, monkeypatch, wake_ups):
    monkeypatch.setattr(jobs, "SLICE_SECONDS", 0)
    monkeypatch.setattr(messages, "BATCH_MESSAGES", 2)
    job = Job.objects.get(pk=post("I ski.", "I row.", "I sail.").job_id)
    jobs.work(job.workspace_id, job.end_user_id)
    assert episode_texts() == ["I ski.", "I row."]
    assert Job.objects.get().state == "queued"
    assert wake_ups == [[job.workspace_id, job.end_user_id, "main"]]


def test_a_very_long_message_gives_way_too_and_carries_on_where_it_stopped(post, monkeypatch):
    monkeypatch.setattr(jobs, "SLICE_SECONDS", 0)
    monkeypatch.setattr(episodes, "MOST_EPISODES", 2)
    text = " ".join(f"Section {n} lists the freight volumes of the quarter." for n in range(70))
    job = Job.objects.get(pk=post(text, "The report ends here.").job_id)
    jobs.work(job.workspace_id, job.end_user_id)
    assert len(episode_texts()) == 2
    assert work_until_finished(job).state == "done"
    assert " ".join(episode_texts()) == f"{text} The report ends here."


def test_a_user_has_one_wake_up_in_the_broker_and_a_lost_one_is_sent_again(
    post, wake_ups, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        post("I ski.")
        post("I row.")
    jobs.sweep()
    assert len(wake_ups) == 1

    Job.objects.update(woken_at=timezone.now() - jobs.WAKE_AGAIN_AFTER)
    jobs.sweep()
    assert len(wake_ups) == 2


def test_a_post_is_accepted_while_the_broker_is_down(post, monkeypatch, caplog, django_capture_on_commit_callbacks):
    def refuse(*args, **options):
        raise ConnectionRefusedError

    monkeypatch.setattr(jobs.current_app, "send_task", refuse)
    with django_capture_on_commit_callbacks(execute=True):
        assert post("I ski.").accepted == 1
    assert "sweeper will send it again" in caplog.text
    assert Job.objects.get().state == "queued"
