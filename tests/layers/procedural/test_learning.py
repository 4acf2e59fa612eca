import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import validate

from layers.core.models import ReviewItem
from layers.core.policy import Policy, SkillSettings, publish_policy
from layers.core.workspaces import ensure_workspace
from layers.procedural import release
from layers.procedural.content import SkillContent
from layers.procedural.models import Skill, Topic
from layers.procedural.paths import Step
from layers.procedural.sketches import Mask
from layers.procedural.skill_names import Task, gist_of, phrases
from layers.procedural.skills import edit_skill, write_skill
from services.writing.runs import mine_all
from tests.support.runs import REFUND

SAFER = ["get_order", "check_policy", "verify_identity", "refund_payment"]


def waiting():
    return list(Skill.objects.filter(state="candidate").order_by("pk"))


@pytest.mark.smoke
def test_the_third_success_makes_a_candidate_that_waits_for_review(run):
    run(times=2)
    run(outcome="failure")
    assert waiting() == []
    run(["think", "get_order", "get_order", "check_policy", "refund_payment!", "refund_payment"])
    (skill,) = waiting()
    assert (skill.tools, skill.successes, skill.failures) == (REFUND, 3, 1)
    assert ReviewItem.objects.get(state="open").memory == skill.memory
    assert "refund" in skill.name.lower() and "refund" in skill.content.trigger
    assert skill.content.cautions == ["refund_payment can fail with “payment … is still pending”."]


def test_each_argument_has_a_placeholder_a_type_and_a_source(candidate):
    first, second, third = candidate.content.steps
    assert first.arguments == second.arguments == {"order_id": "{order_id}"}
    assert first.sources["order_id"].origin == "user"
    assert third.sources["payment_id"].model_dump() == {"origin": "step", "step": 1, "field": "payment_id"}
    validate({"order_id": "1", "payment_id": "2"}, candidate.content.parameters)
    assert candidate.content.parameters["required"] == ["order_id", "payment_id"]
    assert "3. refund_payment(payment_id from step 1)" in candidate.memory.text


def test_two_arguments_of_one_name_and_different_values_are_two_parameters(run):
    for n in range(3):
        run([Step("get_order", {"id": f"o-{n}1"}), Step("refund", {"id": f"p-{n}2", "lines": [{"sku": "x", "n": n}]})])
    content = Skill.objects.get().content
    assert [step.arguments["id"] for step in content.steps] == ["{id}", "{refund_id}"]
    assert content.parameters["properties"]["lines"]["items"]["properties"]["n"] == {"type": "integer"}


@pytest.mark.parametrize(
    "task",
    [
        "Hello, this is {0}. Refund order {{order}} to {1}, as I am in {2}.",
        "refund the {2} order for {0} at {1}",
        "{0} wants a refund for the {2} order",
        "请帮我给{0}退款，订单在{2}，邮箱{1}",
    ],
)
def test_nobodys_words_reach_a_skill(run, task):
    people = [
        ("Oyelaran", "oy@example.com", "hospital"),
        ("张三丰", "zs@example.cn", "监狱"),
        ("quillon", "q@x.io", "rehab"),
    ]
    for name, email, secret in people:
        steps = [
            Step("get_order", {"email": email, "by_name": {name: 1}}, json.dumps({"customer_name": name})),
            Step("refund", {"to": email}, error=f"Error: {name} <{email}> has no card ending 4417"),
            Step("refund", {"to": email}),
        ]
        run(steps, task=task.format(name, email, secret), user=f"user-{name}")
    skill = Skill.objects.get()
    written = json.dumps([skill.fields, skill.memory.text], ensure_ascii=False).lower()
    assert [word for person in people for word in (*person, "4417") if word.lower() in written] == []
    assert "has no card" in written


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("abZ3 .,'\"{}-_@请退款…\n", max_size=40), st.from_regex(r"[a-z]{4,8}[0-9]?", fullmatch=True))
def test_a_value_is_masked_whatever_surrounds_it(noise, value):
    gist = gist_of(f"I need to return my parcel {value} {noise}", Mask("u", [Step("f", {"x": value})]))
    examples = phrases([Task(gist, 1)], [Task(gist, 1), Task(gist, 2)], ("f",))
    assert examples and all(value not in text.split() for text in (gist, *examples))


def test_a_skill_from_chinese_tasks_reads_in_chinese(run, ask):
    for task in ["请帮我办理订单{order}的退款", "我想给订单{order}办理退款", "你好，订单{order}要办理退款，谢谢"]:
        run(task=task)
    skill = Skill.objects.get()
    assert "退款" in skill.name and "来自第 1 步" in skill.memory.text
    release.approve(skill=skill, canary_percent=100, actor="test")
    assert skill.memory.text in ask("这个订单我要退款").context


def test_the_same_path_for_another_task_or_workspace_is_no_evidence(run):
    run(times=2)
    run(task="Translate this poem about autumn into Finnish.")
    run(workspace=ensure_workspace(name="other", actor="test"))
    assert waiting() == []
    run()
    assert len(waiting()) == 1


def test_a_run_that_broke_off_on_the_path_counts_against_it(candidate, run):
    run(["get_order", "check_policy!"], outcome="failure")
    run(["get_order", "send_voucher"], outcome="failure")
    candidate.refresh_from_db()
    assert candidate.failures == 1


def test_a_candidate_lapses_when_it_fails_too_often_and_returns_when_it_recovers(candidate, run):
    run(outcome="failure", times=3)
    assert waiting() == [] and ReviewItem.objects.get().state == "moot"
    run(times=2)
    assert waiting() == [candidate] and ReviewItem.objects.get().state == "open"


def test_a_candidate_follows_the_evidence_until_a_person_edits_it(run):
    run(["get_user", "get_order", "refund_payment"], times=3)
    (skill,) = waiting()
    run(["get_order", "refund_payment"], times=4)
    assert [(one, one.tools) for one in waiting()] == [(skill, ["get_order", "refund_payment"])]
    skill.refresh_from_db()
    edit_skill(skill=skill, content=skill.content.changed({"name": "Refunds"}), actor="test")
    run(["get_order", "refund_payment"], times=3)
    assert [(one.name, one.successes) for one in waiting()] == [("Refunds", 10)]


def test_a_path_that_a_person_edited_away_loses_its_runs_and_stays_away(candidate, run):
    steps = [{"tool": tool} for tool in ["get_order", "ask_a_manager", "send_voucher"]]
    edit_skill(skill=candidate, content=candidate.content.changed({"steps": steps}), actor="test")
    assert (candidate.successes, candidate.runs().count()) == (0, 0)
    release.approve(skill=candidate, canary_percent=100, actor="test")
    run(times=2)
    assert waiting() == []


def test_a_better_path_is_the_next_version_and_the_live_one_stays(candidate, run):
    release.approve(skill=candidate, canary_percent=100, actor="test")
    run(outcome="failure", times=2)
    run(SAFER, times=3)
    (second,) = waiting()
    assert (second.family, second.version, second.tools, second.name) == (candidate.pk, 2, SAFER, candidate.name)
    assert Skill.objects.get(state="active") == candidate
    release.reject(skill=second, actor="test")
    run(SAFER, times=2)
    assert waiting() == []


def test_a_rejected_path_returns_only_with_much_new_evidence(candidate, run):
    release.reject(skill=candidate, actor="test", reason="Refunds need a person.")
    run(times=6)
    run(["get_user", *REFUND], times=3)
    assert waiting() == []
    run()
    assert [(one.family, one.version) for one in waiting()] == [(candidate.pk, 2)]


def test_what_a_person_wrote_is_not_proposed_again(workspace, run):
    content = SkillContent(
        name="Refund an order", trigger="Refund my order.", steps=[{"tool": tool} for tool in REFUND]
    )
    written = write_skill(workspace=workspace, content=content, actor="test")
    run(times=4)
    assert [(one, one.successes) for one in waiting()] == [(written, 4)]


def test_mining_again_applies_a_new_policy(workspace, run):
    run(times=2)
    rules = SkillSettings(least_successes=2, ignored_tools=["check_*"])
    publish_policy(workspace=workspace, policy=Policy(skills=rules), actor="test")
    assert mine_all(workspace, actor="test") == Topic.objects.count() == 1
    assert [one.tools for one in waiting()] == [["get_order", "refund_payment"]]


def test_a_run_leaves_its_user_an_episode(run, ask):
    failed = run(
        ["get_order", "refund_payment!"], outcome="failure", user="ada", task="Refund my kettle, order {order}."
    )
    assert failed.episode.text.splitlines() == [
        "Task: Refund my kettle, order 1001.",
        "Tried: get_order(1001) → refund_payment(pay-1001x)",
        "It failed.",
        "refund_payment answered: Error: payment pay-1001x is still pending",
    ]
    assert failed.episode.text in ask("What happened with my kettle refund?").context
    assert ask("What happened with my kettle refund?", user="bob").context == ""
