"""Markup in what users and agents send, on every page that the console's links lead to."""

from collections import defaultdict, deque
from urllib.parse import parse_qs, quote, urlsplit

from django.db import transaction
from django.urls import resolve

from dashboard import site
from layers.core.memories import forget
from layers.core.models import Memory, Workspace
from tests.support.hub import eventually

# Plotly would draw the link, and a browser both.
MARKUP = """'"><img src=x onerror=alert(1)><a href="/injected">a</a>"""
INJECTED = 'img[src="x"], [onerror], [*|href="/injected"]'
VARIANTS_OF_A_PAGE = 2
MUST_SHOW_IT = """
    index review_item playground_turn core_trace_changelist core_trace_change core_memory_changelist core_memory_change
    core_enduser_changelist core_enduser_change core_enduser_timeline core_enduser_graph procedural_skill_changelist
    procedural_skill_change procedural_run_change working_message_change working_conversation_change
    core_memory_delete core_enduser_erase forgetting forgetting_forgotten
"""
READ = """injected => ({
    text: document.body.textContent,
    injected: document.querySelectorAll(injected).length,
    links: [...document.querySelectorAll("main a[href], nav a[href]")].map(a => a.getAttribute("href")),
})"""


def fill(api):
    who = {"user_id": MARKUP, "agent_id": MARKUP}
    said = [f"My sister Nora teaches {MARKUP} in Bath.", "My birthday is on 3 May.", "My birthday is on 9 June."]
    said += [f"Yesterday we {deed} {MARKUP}." for deed in ("flew a kite called", "watched a film about")]
    messages = [{"role": "user", "content": text} for text in said]
    api.wait_for(api.post("messages", **who, conversation_id=MARKUP, messages=messages)["job_id"])
    card = api.post("memories", **who, text=f"I am allergic to {MARKUP}.")
    steps = [{"tool": MARKUP, "arguments": {"order": MARKUP}}]
    skill = api.post("skills", name=MARKUP, trigger=MARKUP, steps=steps, cautions=[MARKUP])
    api.post(f"skills/{skill['id']}/approve", canary_percent=50, reason=MARKUP)
    api.post("skills", name=MARKUP, trigger=MARKUP, instructions=MARKUP, after=skill["id"])
    query = f"What am I allergic to? {MARKUP}"
    trace = api.post("recall", **who, conversation_id=MARKUP, query=query)["trace_id"]
    api.post(f"traces/{trace}/feedback", memory_id=card["id"], verdict="helpful")
    api.wait_for(api.post("runs", **who, task=MARKUP, outcome="success", steps=steps, trace_id=trace)["job_id"])
    api.post("golden-questions", user_id=MARKUP, query=query, should=[card["id"]], set=MARKUP)
    evaluation = api.post("evaluations")["id"]
    eventually(lambda: api.get(f"evaluations/{evaluation}")["state"] == "done")
    return [f"/console/memories/{card['id']}/", f"/console/skills/{skill['id']}/"]


def forget_an_episode():
    episode = Memory.objects.get(workspace__name="markup", layer="episodic", text__contains="kite")
    with transaction.atomic():
        forget(episode, retention=0.1, line=0.2, idle_days=100, actor="test")


def leads_to_a_page(link, workspace):
    url = urlsplit(link)
    is_a_file = "export" in url.path or "." in url.path
    return (
        url.path.startswith("/console/") and not is_a_file and parse_qs(url.query).get("workspace") in (None, workspace)
    )


def test_markup_in_a_memory_a_user_id_and_a_skill_name_is_plain_text_on_every_page(hub, page):
    rows = fill(hub.client("markup", role="reviewer"))
    hub.inside(forget_an_episode)
    workspace = str(hub.inside(lambda: Workspace.objects.get(name="markup").pk))
    waiting = deque([f"/console/?workspace={workspace}", *rows, f"/console/users/?q={quote(MARKUP)}"])
    visited, showing, charts = defaultdict(set), set(), 0
    while waiting:
        url = urlsplit(link := waiting.popleft())
        name, variant = resolve(url.path).url_name, (url.path, *sorted(parse_qs(url.query).keys() - {"workspace"}))
        if variant in visited[name] or len(visited[name]) == VARIANTS_OF_A_PAGE:
            continue
        visited[name].add(variant)
        assert page.goto(link).ok, link
        for chart in page.locator(".chart").all():
            chart.locator("svg").first.wait_for(state="attached")
            charts += 1
        seen = page.evaluate(READ, INJECTED)
        assert not seen["injected"], link
        if MARKUP in seen["text"]:
            showing.add(name)
        # A workspace's own page would switch to it.
        if name != "core_workspace_changelist":
            waiting.extend(link for link in seen["links"] if leads_to_a_page(link, [workspace]))

    sidebar = {entry.url_name for section in site.SECTIONS.values() for entry in section} - {"api-docs"}
    assert sidebar <= {f"admin:{name}" for name in visited}
    assert set(MUST_SHOW_IT.split()) <= showing
    assert charts > 4
