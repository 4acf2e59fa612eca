"""Runs that are terse, in one user's words, or in Chinese."""

import pytest

from dashboard.skills.evidence import reach_of
from layers.core.policy import SkillSettings
from layers.procedural import release
from layers.procedural.models import Skill
from layers.procedural.paths import Step
from layers.procedural.sketches import Mask
from layers.procedural.skill_names import Task, name_of, phrases


def test_a_terse_order_names_its_skill_and_is_served_for_any_object(run, ask):
    for service in ["api", "web", "billing"]:
        run([Step("build_image", {"service": service}), Step("roll_out")], task=f"deploy {service}", user="ci")
    skill = Skill.objects.get()
    assert (skill.name, skill.content.trigger[-11:]) == ("Deploy: build image, then roll out", "“deploy …”.")
    unseen = run([], task="deploy payments")
    assert unseen in [hit.run for hit in reach_of(skill, SkillSettings()).hits]
    assert ask("deploy payments").context == ""
    release.approve(skill=skill, canary_percent=100, actor="test")
    queries = ["deploy payments", "Please deploy the search service to production", "delete payments"]
    assert [skill.memory.text in ask(query).context for query in queries] == [True, True, False]


def test_a_name_leaves_out_a_tools_server():
    assert name_of([], ("mcp__db__dump", "aws.upload_s3")) == "Dump, then upload s3"


def test_one_request_about_different_things_is_one_task(run):
    for task in ["I want to return the red dress I bought", "How do I return a blender?", "return my tennis racket"]:
        run(["get_order", "create_return"], task=task)
    run(["get_order", "create_return"], task="Translate this poem about autumn into Finnish.")
    assert Skill.objects.get().successes == 3


def test_two_small_groups_that_did_the_same_become_one(run):
    run(["get_order", "修改地址"], task="请把订单{order}的地址改到新家")
    for task in [
        "订单{order}能开发票吗？",
        "给我开张发票",
        "我需要开发票，抬头是腾讯科技有限公司",
        "麻烦开一下电子发票",
    ]:
        run(["get_order", "create_invoice"], task=task)
    assert Skill.objects.get().successes == 4


def test_a_scrap_of_a_chinese_request_is_no_example():
    gists = ["修改收货地址", "地址填错了", "我要修改收货地址"]
    tasks = [Task(gist, user) for user, gist in enumerate(gists)]
    assert phrases(tasks, tasks, ("a", "b")) == ["修改收货地址"]


def test_what_one_user_always_says_is_still_their_own(run):
    run(task="book a meeting with oyelaran about the chemotherapy", user="me", times=3)
    assert Skill.objects.get().content.trigger == "The user asks for something like “book a meeting”."


def test_a_caution_keeps_an_uncommon_word_only_if_two_users_met_it(run):
    for name in ["kowalski", "oyelaran", "quillon"]:
        run(["get_order", Step("ship", error=f"webhook timeout for {name}"), "ship"])
    assert Skill.objects.get().content.cautions == ["ship can fail with “webhook timeout for …”."]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("ask emily, who will pay the bill", "ask …, who will pay the bill"),
        ("send the report to dmitri", "send the report to …"),
        ("用户王小明的地址有误", "用户…的地址有误"),
        ("给李建国转账", "给…转账"),
        ("用户余额不足", "用户余额不足"),
    ],
)
def test_a_name_is_masked_without_its_capital(text, masked):
    assert Mask("u", [Step("send", {"to": "dmitri.volkov@example.com"})])(text) == masked
