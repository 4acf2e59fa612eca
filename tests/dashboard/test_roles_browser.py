"""What access.js makes of pages. They are rendered here and handed to the browser, so it takes no hub."""

from urllib.parse import urlsplit

import pytest
from django.contrib.staticfiles import finders

from dashboard.display import url_of
from layers.core.policy_drafts import edit_draft
from tests.support.browser import chromium
from tests.support.members import member

pytestmark = pytest.mark.browser


def usable_controls(pages):
    """The labels of each page's enabled buttons and button-like links."""

    def serve(route):
        path = urlsplit(route.request.url).path
        if path.startswith("/static/"):
            return route.fulfill(path=finders.find(path.removeprefix("/static/")))
        return route.fulfill(body=html if path == url else "", content_type="text/html")

    with chromium() as browser:
        page = browser.new_page()
        page.route("**/*", serve)
        found = []
        for url, html in pages:  # noqa: B007
            page.goto(f"http://localhost{url}")
            found.append(" | ".join(page.locator("main :is(button:enabled, a.button)").all_text_contents()))
        return found


def test_controls_that_take_a_higher_role_are_disabled_or_gone(workspace, tell):
    (memory,) = tell("I keep bees.")
    edit_draft(workspace=workspace, changes={"budget": {"episodic": 500}}, actor="test")
    viewer, reviewer = (member(role, {workspace: role}) for role in ("viewer", "reviewer"))
    visits = [(viewer, url_of(memory)), (reviewer, url_of(memory)), (reviewer, "/console/tuning/")]
    viewed, reviewed, tuned = usable_controls([(url, client.get(url).text) for client, url in visits])
    assert ("Archive" in viewed, "Delete" in viewed) == (False, False), viewed
    assert ("Archive" in reviewed, "Delete" in reviewed) == (True, True), reviewed
    assert ("Publish" in tuned, "Discard" in tuned) == (False, True), tuned
