from datetime import timedelta

import pytest
from django.utils import timezone

from layers.core.jobs import runner
from layers.core.jobs.lease import Lease
from layers.core.jobs.queue import retry
from layers.core.models import Job, LlmUse, Memory
from layers.core.policy import changed_policy, policy_of, publish_policy
from layers.refinement.models import Errand
from tests.support.llm import Raw, Silence, completion, refine

FACTS = [f"I planted oak number {number} behind the barn." for number in range(8)]


def set_policy(workspace, **llm):
    publish_policy(workspace=workspace, policy=changed_policy(policy_of(workspace), {"llm": llm}), actor="test")


def test_small_talk_and_questions_cost_nothing(llm, tell):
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
        (Silence, 3, "did not answer"),
        (completion('{"cards": [', finish="length"), 3, "cut off"),
        ("Certainly!", 3, "no complete JSON"),
        ("", 3, "blank"),
        ({"cards": [{"turn": 9, "text": "I love sailing.", "kind": "profile"}]}, 3, "was not given"),
    ],
)
def test_a_failure_is_retried_within_bounds_shown_and_can_be_run_again(llm, tell, settings, reply, calls, words):
    settings.MEMORYHUB_LLM_TIMEOUT = 0.1 if reply is Silence else 20
    llm.says("cards", reply)
    tell("I love sailing.")
    job = refine()
    assert job.state == "failed" and words in job.error
    assert list(LlmUse.objects.values_list("calls", "failures")) == [(calls, calls)]
    assert Memory.objects.get(layer="semantic").extractor == "rules-2"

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
    set_policy(workspace, daily_tokens=100)
    tell(FACTS[0])
    refine()
    tell(FACTS[1])
    job = refine(rounds=7)
    assert (job.state, len(llm.requests)) == ("queued", 1) and "llm.daily_tokens" in job.error
    set_policy(workspace, daily_tokens=0)
    job = refine()
    assert (job.state, job.error, len(llm.requests)) == ("done", "", 2)


def test_a_workspace_can_keep_its_text_from_the_llm(llm, tell, workspace):
    tell(FACTS[0])
    set_policy(workspace, enabled=False)
    tell(FACTS[1])
    assert "No LLM is turned on" in refine().error and not llm.requests


def test_the_sweeper_leaves_a_job_alone_while_its_call_may_last(llm, tell):
    tell(FACTS[0])
    Job.objects.update(due_at=timezone.now())
    lease = Lease.claim(Job.objects.get(lane="llm"))
    Job.objects.filter(lane="llm").update(lease_until=timezone.now())
    lease.hold_for(240)
    runner.sweep()
    assert Job.objects.get(lane="llm").state == "running"
