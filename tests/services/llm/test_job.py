from datetime import timedelta

import pytest
from django.utils import timezone

from layers.core import jobs
from layers.core.jobs import Lease, retry
from layers.core.models import Job, LlmUse, Memory
from layers.core.models.memories import BY_RULES
from services.llm.models import Errand
from services.metrics.backlog import backlog_of
from tests.support.llm import Raw, Silence, completion, refine
from tests.support.policies import set_policy

FACTS = [f"I planted oak number {number} behind the barn." for number in range(8)]


def set_llm_rules(workspace, **llm):
    set_policy(workspace, {"llm": llm})


def test_small_talk_and_questions_cost_nothing(llm, tell):
    tell("Write a poem about rain.", "```\nx = load(y)\n```", "好的，谢谢！", "明天会下雨吗？")
    tell("Thanks!", "What time is it in Oslo?", {"role": "assistant", "text": "I think it is noon."})
    assert refine() is None and not llm.requests


def test_posts_in_a_row_share_one_job_and_one_call(llm, tell):
    for fact in FACTS[:3]:
        tell(fact)
    job = refine()
    assert (job.state, Job.objects.filter(lane="llm").count()) == ("done", 1)
    assert [[turn["said"] for turn in asked["turns"]] for asked in llm.asked("cards")] == [FACTS[:3]]
    assert list(LlmUse.objects.values_list("calls", "failures", "prompt_tokens")) == [(1, 0, 100)]


def test_a_running_llm_job_holds_up_no_other(llm, tell):
    tell(FACTS[0])
    Job.objects.update(due_at=timezone.now())
    assert Lease.claim(Job.objects.get(lane="llm"))
    assert tell("I love sailing.")


@pytest.mark.parametrize(
    ("reply", "calls", "words"),
    [
        (Raw(429), 5, "rate limit"),
        (Raw(500), 5, "500"),
        (Raw(body="{", headers={"Content-Length": "99"}), 5, "broke off"),
        (Raw(drips=True), 3, "did not answer"),
        (Silence, 3, "did not answer"),
        (completion('{"cards": [', finish="length"), 3, "cut off"),
        ("Certainly!", 3, "no complete JSON"),
        ("", 3, "blank"),
        ({"cards": [{"turn": 9, "text": "I love sailing.", "kind": "profile"}]}, 3, "was not given"),
    ],
)
def test_a_failure_is_retried_within_bounds_shown_and_can_be_run_again(llm, tell, settings, reply, calls, words):
    settings.MEMORYHUB_LLM_TIMEOUT = 0.1 if words == "did not answer" else 20
    llm.says("cards", reply)
    tell("I love sailing.")
    job = refine()
    assert job.state == "failed" and words in job.error
    assert list(LlmUse.objects.values_list("calls", "failures")) == [(calls, calls)]
    assert Memory.objects.get(layer="semantic").extractor.startswith(BY_RULES)

    settings.MEMORYHUB_LLM_TIMEOUT = 20
    llm.says("cards", {"cards": []})
    assert retry(job=job, actor="test")
    assert refine().state == "done" and not Errand.objects.exists()


def test_a_429_is_not_tried_again_before_the_time_that_it_names(llm, tell):
    llm.says("cards", Raw(429, headers={"Retry-After": "120"}))
    tell(FACTS[0])
    assert refine(rounds=1).due_at > timezone.now() + timedelta(seconds=60)


def test_a_text_that_derails_the_model_fails_alone(llm, tell):
    llm.says("cards", lambda request: "Oops" if "number 5" in str(request["material"]) else {"cards": []})
    tell(*FACTS)
    assert "failed 1 of" in refine().error
    assert Errand.objects.get().memory.text == FACTS[5]


def test_nonsense_does_not_cost_a_call_for_each_message(llm, tell):
    llm.says("cards", "blah")
    tell(*FACTS)
    assert refine().state == "failed" and len(llm.requests) == 5


def test_past_the_daily_cap_the_work_waits_and_says_why(llm, tell, workspace):
    set_llm_rules(workspace, daily_tokens=100)
    tell(FACTS[0])
    refine()
    tell(FACTS[1])
    job = refine(rounds=7)
    assert (job.state, len(llm.requests)) == ("queued", 1) and "llm.daily_tokens" in job.error
    set_llm_rules(workspace, daily_tokens=0)
    job = refine()
    assert (job.state, job.error, len(llm.requests)) == ("done", "", 2)


def test_a_workspace_can_keep_its_text_from_the_llm(llm, tell, workspace):
    tell(FACTS[0])
    set_llm_rules(workspace, enabled=False)
    tell(FACTS[1])
    assert "No LLM is turned on" in refine().error and not llm.requests


def test_the_sweeper_leaves_a_job_alone_while_its_call_may_last(llm, tell):
    tell(FACTS[0])
    Job.objects.update(due_at=timezone.now())
    lease = Lease.claim(Job.objects.get(lane="llm"))
    Job.objects.filter(lane="llm").update(lease_until=timezone.now())
    lease.hold_for(240)
    jobs.sweep()
    assert Job.objects.get(lane="llm").state == "running"


def test_a_waiting_llm_job_is_no_queue_lag(llm, tell, workspace):
    tell(FACTS[0])
    assert Job.objects.filter(state="queued").update(due_at=timezone.now() - timedelta(hours=1))
    assert backlog_of(workspace).lag == timedelta()


def test_an_old_job_that_is_run_again_waits_for_the_new_one_and_then_finishes(llm, tell):
    llm.says("cards", Raw(500))
    tell(FACTS[0])
    old = refine()
    llm.says("cards", {"cards": []})
    tell(FACTS[1])
    Job.objects.update(due_at=timezone.now())
    lease = Lease.claim(Job.objects.get(lane="llm", state="queued"))
    assert retry(job=old, actor="test") and not Lease.claim(old)
    tell(FACTS[2])
    lease.pause()
    refine()
    assert set(Job.objects.values_list("state", flat=True)) == {"done"} and not Errand.objects.exists()


def test_no_log_line_holds_what_was_sent_or_answered(llm, tell, caplog):
    caplog.set_level("DEBUG")
    llm.says("cards", Raw(500, "No barn here."), "A barn?", {"cards": []})
    tell(FACTS[0])
    assert refine().state == "done" and caplog.text and "barn" not in caplog.text
