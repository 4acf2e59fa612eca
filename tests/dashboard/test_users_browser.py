"""A user's pages and the workspace's knowledge in a real browser."""

import re

from playwright.sync_api import expect


def test_from_something_said_to_the_graph_and_along_it_by_keyboard(page):
    page.goto("/console/users/")
    page.keyboard.press("/")
    page.keyboard.type("restores clocks\n")
    expect(page.locator("mark")).to_have_text(["restores", "clocks"])
    page.get_by_role("link", name="sample-ada").click()
    page.get_by_role("link", name="Graph", exact=True).click()
    page.wait_for_url("**/graph/")
    page.get_by_role("button", name="Show").focus()
    priya = page.locator(".graph").get_by_role("link", name="Priya", exact=True)
    for _ in range(page.locator(".node").count()):
        page.keyboard.press("Tab")
        if priya.evaluate("node => node === document.activeElement"):
            break
    page.keyboard.press("Enter")
    expect(page.locator("#entity")).to_contain_text(re.compile(r"Priya.*Manager\s+Gareth", re.DOTALL))
    expect(page.locator("#links")).to_contain_text("My manager's manager is Gareth.")


def test_a_card_is_corrected_and_a_second_tab_cannot_overwrite_that(hub, page):
    hub.client("demo").tell("two-tabs", "I live in York.")
    page.goto("/console/users/?q=two-tabs")
    page.get_by_role("link", name="two-tabs").click()
    page.locator("#properties").get_by_role("link", name="York").click()
    page.wait_for_url("**/memories/*/")
    stale = page.context.new_page()
    stale.goto(page.url)
    for tab, town in [(page, "Leeds"), (stale, "Hull")]:
        tab.get_by_role("button", name="Correct").click()
        expect(tab.get_by_label("Text")).to_be_focused()
        tab.get_by_label("Text").fill(f"I live in {town}.")
        tab.get_by_role("dialog").get_by_role("button", name="Correct").click()
        expect(tab.locator("blockquote")).to_have_text("I live in Leeds.")
    expect(page.locator("#history .said ins")).to_have_text("Leeds")
    expect(stale.get_by_role("alert")).to_contain_text("nothing was saved")
    expect(stale.get_by_label("Text")).to_have_value("I live in Hull.")


def test_knowledge_is_written_pinned_and_archived_on_a_phone(page):
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto("/console/knowledge/?kind=expertise")
    page.get_by_role("link", name="New expert").click()
    page.get_by_label("Person").fill("Wren")
    page.get_by_label("What they know about").fill("grinder burrs")
    page.keyboard.press("Enter")
    entry = page.get_by_role("listitem").filter(has_text="Wren knows about grinder burrs.")
    entry.get_by_role("button", name="Pin").click()
    expect(entry).to_contain_text("Pinned")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    entry.get_by_role("button", name="Archive").click()
    expect(page.get_by_role("status")).to_have_text("The memory is archived.")
    expect(entry).to_have_count(0)
