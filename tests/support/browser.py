"""A real browser, signed in to a real hub."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def sign_in(page, hub, *, workspace, at):
    page.goto(at)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(hub.password)
    page.keyboard.press("Enter")
    page.locator("summary", has_text="Workspace").click()
    page.get_by_role("link", name=workspace, exact=True).click()
    page.wait_for_url(re.compile("workspace="))


def press(page, key):
    """Press a key that leads to another page, and wait for it."""
    with page.expect_navigation():
        page.keyboard.press(key)


@contextmanager
def inbox_of(hub, workspace):
    """A page on that workspace's inbox. A script's error fails the test."""
    problems = []
    with chromium() as browser:
        page = browser.new_page(base_url=hub.url, locale="en-GB")
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: problems.append(error))
        sign_in(page, hub, workspace=workspace, at="/console/review/")
        yield page
    assert problems == []


# Not for the whole run: while Playwright's event loop is running, Django refuses to query in this thread.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(hub, browser):
    """Logged in, in the demo workspace. A script's error or a request to another host fails the test."""
    problems = []
    with browser.new_context(base_url=hub.url, locale="en-GB", color_scheme="light") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith((hub.url, "data:")) or problems.append(request.url))
        # Not the overview, whose charts take seconds to draw.
        sign_in(page, hub, workspace="demo", at="/console/jobs/")
        yield page
    assert problems == []
