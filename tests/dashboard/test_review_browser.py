"""The review inbox by keyboard, in a real browser on a real hub."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support.browser import inbox_of, press

pytestmark = pytest.mark.browser


@pytest.fixture
def agent(hub):
    """Of a workspace in which ada, bo and cy, in that order, have each named two homes."""
    name = f"review-{uuid4().hex[:8]}"
    agent = hub.client(name)
    for user in ("ada", "bo", "cy"):
        agent.tell(user, "I live in Leeds.", "I live in York.")
    agent.workspace = name
    return agent


@pytest.fixture
def page(hub, agent):
    with inbox_of(hub, agent.workspace) as page:
        yield page


def homes(agent, user):
    return {one["text"]: one["state"] for one in agent.get("memories", user_id=user, layer="semantic")["results"]}


def test_conflicts_are_settled_by_keyboard(page, agent):
    page.keyboard.press("j")
    page.keyboard.press("j")
    press(page, "Enter")
    expect(page.locator(".crumbs")).to_contain_text("bo")
    press(page, "k")
    expect(page.locator(".statement blockquote")).to_have_text(["I live in Leeds.", "I live in York."])

    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Keep neither")
    page.keyboard.press("x")
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    page.keyboard.type("on no one's say-so")
    page.keyboard.press("Enter")
    press(page, "o")
    assert homes(agent, "ada") == {"I live in Leeds.": "active"}
    press(page, "u")
    press(page, "n")
    assert homes(agent, "ada") == {"I live in York.": "active"}

    page.keyboard.press("e")
    page.keyboard.type("I live in Bath.")
    press(page, "Enter")
    assert homes(agent, "bo") == {"I live in Bath.": "active"}

    page.keyboard.press("c")
    page.keyboard.type("Ask sales")
    press(page, "Enter")
    expect(page.get_by_label("Note for other reviewers")).to_have_value("Ask sales")
    page.keyboard.press("s")
    press(page, "2")
    expect(page.get_by_role("heading", name="Nothing needs a person")).to_be_visible()
    expect(page.get_by_role("link", name="Snoozed 1")).to_be_visible()


def test_the_words_that_a_reviewer_rejects_are_in_no_recall_until_that_is_undone(page, agent):
    def recalled():
        asked = {"user_id": "ada", "query": "Where do I live, and where did I live before?"}
        answers = [agent.post(route, **asked) for route in ("recall", "search")]
        return str([*answers, agent.post("context", conversation_id="chat", **asked)])

    assert "York" in recalled()
    press(page, "f")
    press(page, "o")
    assert "Leeds" in recalled() and "York" not in recalled()
    press(page, "u")
    assert "York" in recalled()


def test_keys_are_ignored_while_the_next_item_loads_or_when_held_down(page, agent):
    press(page, "f")
    page.keyboard.down("n")
    expect(page.locator(".receipt")).to_contain_text("Kept the newer")
    page.wait_for_load_state()
    page.keyboard.down("n")
    page.keyboard.up("n")
    # In one task, so that the later keys are sure to come before the next page does.
    in_a_rush = "keys => keys.forEach(key => document.body.dispatchEvent(new KeyboardEvent('keydown', {key})))"
    with page.expect_navigation():
        page.evaluate(in_a_rush, ["o", "x", "l"])
    expect(page.locator(".crumbs")).to_contain_text("cy")
    assert homes(agent, "bo") == {"I live in Leeds.": "active"}
    assert set(homes(agent, "cy").values()) == {"disputed"}


def test_a_selection_lives_in_the_url_and_is_decided_with_one_key(page, agent):
    for key in ("n", "j", "Space", "j", "j", "Space"):
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("output")).to_have_text("2")
    press(page, "b")
    expect(page.locator(".receipt")).to_contain_text("2 items are decided.")
    assert [set(homes(agent, user).values()) for user in ("ada", "bo", "cy")] == [{"active"}, {"disputed"}, {"active"}]

    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    press(page, "f")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
