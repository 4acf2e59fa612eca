"""A real browser on a real hub with the demo workspace."""

import re

from playwright.sync_api import expect


def test_a_chart_of_the_overview_leads_to_its_rows(page):
    page.goto("/")
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    expect(page.locator(".chart.linked")).to_have_count(4)
    page.get_by_role("img", name="Current memories").locator(".point").last.click(force=True, delay=100)
    page.wait_for_url(re.compile(r"/memories/\?workspace=\d+&stored_since=(.+)&stored_until=\1$"))


def test_from_login_to_a_turn_to_its_memory_and_back(page):
    page.get_by_role("link", name="Turns", exact=True).click()
    page.wait_for_url(re.compile("/turns/"))
    page.keyboard.press("/")
    page.keyboard.type("instrument")
    page.get_by_label("Asked by").select_option("Agent")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url(re.compile(r"\?workspace=\d+&q=instrument&origin=api$"))
    page.get_by_role("link", name="what instrument my sister teaches").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile(r"Loaded \d+ of \d+ candidates"))
    expect(page.locator("#block")).to_contain_text("teaches the cello")
    turn = page.url

    cello = page.locator("#loaded .candidate", has_text="teaches the cello")
    cello.locator("summary").press("Enter")
    expect(cello.get_by_role("rowheader", name="Keywords", exact=True)).to_be_visible()

    cello.get_by_role("link").click()
    expect(page.locator(".transcript .focus").first).to_contain_text("I moved to Bristol")
    page.locator("#turns").get_by_role("link", name="what instrument my sister teaches").click()
    page.wait_for_url(turn)
    page.keyboard.press("j")
    expect(page.locator(".exchange")).to_contain_text("And her husband?")


def test_the_playground_suggests_a_user_and_shows_the_result(page):
    page.get_by_role("link", name="Playground").click()
    page.wait_for_url("**/playground/")
    page.get_by_label("End user").fill("omar")
    expect(page.locator("#user-ids option")).to_have_text(["sample-omar"])
    page.get_by_label("End user").fill("sample-omar")
    page.get_by_label("Query").fill("What is wrong with my espresso machine?")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile(r"/playground/[0-9a-f-]{36}/"))
    expect(page.locator("#loaded")).to_contain_text("leaking again")


def test_theme_and_language_are_kept(page):
    page.get_by_role("button", name="Dark theme").click()
    page.get_by_role("button", name="简体中文").click()
    page.get_by_role("link", name="用户", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("用户")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_whole_sidebar_fits_a_laptop(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    assert page.get_by_role("navigation", name="Console").evaluate("nav => nav.scrollHeight - nav.clientHeight") == 0


def test_pages_fit_a_phone(page):
    page.set_viewport_size({"width": 400, "height": 800})
    for name in ["Turns", "Memories", "Messages", "Jobs", "Policy"]:
        page.get_by_role("button", name="Menu").click()
        page.get_by_role("navigation", name="Console").get_by_role("link", name=name).click()
        page.wait_for_url(re.compile(f"/{name.lower()}/$"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, name
        page.get_by_role("rowheader").first.get_by_role("link").click()
        page.wait_for_url(re.compile(f"/{name.lower()}/.+/$"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, name


def test_the_api_docs_are_served_by_the_hub(page):
    page.locator("summary", has_text="Settings").click()
    page.get_by_role("link", name="API docs").click()
    expect(page.get_by_text("/api/v1/recall")).to_be_visible()
