"""The manual's links lead somewhere, as do the code's mentions of it, and its first calls work."""

import json
import re
from pathlib import Path

from layers.core.jobs import finish_jobs
from layers.core.workspaces import ensure_end_user

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("clients/*/README.md")]
SOURCES = ["benchmarks", "clients/python/memoryhub_client", "dashboard", "layers", "memoryhub", "services"]


def prose(page):
    return re.sub(r"^(`{3,}).*?^\1$", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_and_anchor_resolves():
    links = [(link, page) for page in PAGES for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page))]
    assert links
    assert [f"{page.relative_to(ROOT)}: {link}" for link, page in links if not resolves(link, page)] == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


def test_every_page_that_the_code_names_exists():
    files = [file for folder in SOURCES for file in (ROOT / folder).rglob("*") if file.suffix in {".py", ".html"}]
    named = {name for file in files for name in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))}
    assert named
    assert [name for name in named if not resolves(name, ROOT / "README.md")] == []


def test_the_builders_guide_can_be_followed(api, workspace):
    guide = (ROOT / "docs/builder.md").read_text(encoding="utf-8")
    answers = {}
    for route, body in re.findall(r"^hub (\w+) '([^']+)'", guide, re.MULTILINE):
        reply = api.send(route, json.loads(body))
        assert reply.status_code < 300, reply.content
        answers[route] = reply.json()
        finish_jobs(workspace.pk, ensure_end_user(workspace=workspace, user_id="ada").pk)
    assert "My sister teaches the cello." in answers["recall"]["context"]
    assert answers["context"]["messages"][-1]["content"] == "Who could play at mine?"
