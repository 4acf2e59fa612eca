"""A skill's whole life by keyboard, in a real browser on a real hub."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support.browser import inbox_of, press
from tests.support.runs import ASKS_FOR_A_REFUND, REFUND, WORDINGS, shop_step

pytestmark = pytest.mark.browser


def report(agent, user, order, **fields):
    steps = [{"tool": one.tool, "arguments": one.arguments, "result": one.result} for one in steps_for(order)]
    task = WORDINGS[order % len(WORDINGS)].format(order=order)
    agent.wait_for(agent.post("runs", user_id=user, task=task, outcome="success", steps=steps, **fields)["job_id"])


def steps_for(order):
    return [shop_step(tool, order) for tool in REFUND]


def skill_of(agent):
    """The first. Once its steps are edited, mining may propose the path that the runs took as another."""
    return agent.get("skills")["results"][-1]


def recall(agent):
    return agent.post("recall", user_id="newcomer", query=ASKS_FOR_A_REFUND)


@pytest.fixture
def agent(hub):
    """Of a workspace in which three refunds have earned a candidate."""
    name = f"skills-{uuid4().hex[:8]}"
    agent = hub.client(name)
    for order in (1001, 1002, 1003):
        report(agent, f"shopper-{order}", order)
    agent.workspace = name
    return agent


@pytest.fixture
def page(hub, agent):
    with inbox_of(hub, agent.workspace) as page:
        yield page


def test_a_skill_goes_from_candidate_to_rollback_by_keyboard(page, agent):
    mined, keys = skill_of(agent), page.keyboard
    press(page, "f")
    expect(page.locator("#runs tbody tr")).to_have_count(3)
    keys.press("r")
    keys.type("Not yet")
    keys.press("Enter")
    press(page, "d")
    assert skill_of(agent)["state"] == "rejected"
    press(page, "u")
    keys.press("a")
    keys.type("20")
    press(page, "Enter")
    assert (skill_of(agent)["state"], skill_of(agent)["canary_percent"]) == ("canary", 20)
    press(page, "u")

    keys.press("e")
    keys.type("Give a refund")
    page.get_by_role("button", name="Move up").nth(1).press("Enter")
    page.get_by_role("button", name="Add a step").press("Enter")
    keys.type("send_receipt")
    page.get_by_role("button", name="Add an argument").last.press("Enter")
    for typed in ("account", "Fixed", "12345678901234567891"):
        keys.type(typed)
        keys.press("Tab")
    press(page, "Control+Enter")
    edited = skill_of(agent)
    assert (edited["name"], edited["state"]) == ("Give a refund", "canary")
    first, second, refund, receipt = edited["steps"]
    assert [second, first] == mined["steps"][:2]
    assert refund["sources"]["payment_id"] == mined["steps"][2]["sources"]["payment_id"] | {"step": 2}
    assert (receipt["tool"], receipt["arguments"]) == ("send_receipt", {"account": 12345678901234567891})

    report(agent, "newcomer", 1004, trace_id=recall(agent)["trace_id"])
    for link in ("Skills", "Give a refund"):
        with page.expect_navigation():
            page.get_by_role("link", name=link).press("Enter")
    expect(page.locator("#trial")).to_contain_text("Too few runs to tell")
    label = page.locator(".chart .textpoint text")
    expect(label).to_have_css("fill", "rgb(26, 32, 43)")
    page.get_by_role("button", name="Dark theme").press("Enter")
    expect(label).to_have_css("fill", "rgb(229, 232, 238)")
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400

    keys.press("s")
    keys.press("Control+a")
    keys.type("50")
    press(page, "Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Canary 50%")
    keys.press("p")
    press(page, "Enter")
    assert "Give a refund" in recall(agent)["context"]
    keys.press("b")
    keys.type("Finance objects")
    press(page, "Enter")
    expect(page.locator("#history li").first).to_contain_text("Finance objects")
    assert skill_of(agent)["state"] == "retired"
    assert "Give a refund" not in recall(agent)["context"]
