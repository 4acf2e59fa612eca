import re
from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard import lists
from dashboard.admin.jobs import TASKS
from dashboard.display import url_of
from layers.core import jobs
from layers.core.api_keys import create_key
from layers.core.models import EndUser, ReviewItem, Trace
from layers.core.policy import Budget, Policy, Threshold, publish_policy
from layers.procedural.content import SkillContent
from layers.procedural.paths import Step
from layers.procedural.release import approve
from layers.procedural.skills import write_skill
from layers.working.models import Message
from services.evaluation.golden import ensure_set
from services.recall.feedback import give_feedback
from tests.dashboard.memories import card
from tests.dashboard.pages import SCOPED, listed, read
from tests.support.evaluations import evaluate, expect
from tests.support.imports import finished, notes, upload

MARKUP = '"><img src=x onerror=alert(1)>'


@pytest.fixture
def fill(workspace, tell, ask, run):
    """Add rows to every list."""

    def fill(name):
        said = {"text": f"My sister {name} teaches the cello in Bath.", "name": name}
        tell(said, user=name, conversation=name, agent_id=name, metadata={name: name})
        trace = ask(f"What does my sister {name} teach?", user=name, conversation_id=name, agent_id=name).trace
        give_feedback(trace=trace, memory_id=trace.loaded[0], verdict="helpful", actor=name)
        call = {"id": name, "function": {"name": name, "arguments": "{}"}}
        reply = {"role": "assistant", "text": name, "trace_id": trace.pk, "tool_calls": [call]}
        tell(reply, user=name, conversation=name)
        step = Step(name, {name: name}, result=name, error=name, said=name)
        run([step], task=name, user=name, id=name, agent_id=name, trace_id=trace.pk)
        content = SkillContent(
            name=name, trigger=name, steps=[{"tool": name, "arguments": {name: name}}], cautions=[name]
        )
        skill = write_skill(workspace=workspace, content=content, actor=name)
        approve(skill=skill, canary_percent=10, actor=name, reason=name)
        write_skill(workspace=workspace, content=content.changed({"instructions": name}), after=skill, actor=name)
        golden_set = ensure_set(workspace=workspace, name=name)
        expect(name, Message.objects.get(name=name), golden_set=golden_set, trace=trace)
        evaluate(workspace)
        finished(upload(workspace, notes(**{name: name}), user_id=name))
        create_key(workspace=workspace, role="agent", actor=name, name=name)
        publish_policy(workspace=workspace, policy=Policy(), actor=name, reason=name)

    return fill


def every_page(client):
    for slug in SCOPED:
        yield f"/console/{slug}/"
        yield from map(url_of, listed(client, slug))
    for user in listed(client, "users"):
        yield from (url_of(user, "timeline"), url_of(user, "graph"), f"/console/users/?q={quote(user.external_id)}")
    yield "/console/review/"
    yield from (f"/console/review/{item.pk}/" for item in ReviewItem.objects.all())
    yield "/console/playground/"
    yield f"/console/playground/{Trace.objects.get().pk}/"


def queries(client, url):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(url).status_code == 200
    return len(captured)


def test_every_page_shows_markup_as_text_in_chinese_too_and_runs_no_inline_script(staff, fill):
    fill(MARKUP)
    pages = [staff.get(url, headers={"Accept-Language": "zh-hans"}) for url in every_page(staff)]
    for page in pages:
        assert page.status_code == 200
        assert "<img src=x" not in page.text
        assert not re.search(r'<script(?! src="/static/)|<style| (style|on[a-z]+)="', page.text)
    assert sum("&lt;img src=x" in page.text for page in pages) > len(SCOPED)


def test_a_list_takes_as_many_queries_for_many_rows_as_for_few(staff, fill):
    fill("Nora")
    staff.get("/console/evaluations/")  # its chart first counts what has happened
    few = {slug: queries(staff, f"/console/{slug}/") for slug in SCOPED}
    for name in ("Maud", "Iris", "Vera"):
        fill(name)
    staff.get("/console/evaluations/")
    assert {slug: queries(staff, f"/console/{slug}/") for slug in SCOPED} == few


def test_a_turn_and_a_memory_take_as_many_queries_however_much_they_show(staff, tell, ask):
    (memory,) = tell("I am allergic to peanuts.")
    small = ask("What am I allergic to?").trace
    staff.get("/console/turns/")
    few = queries(staff, url_of(small)), queries(staff, url_of(memory))
    tell(*(f"I planted {count} apple trees." for count in range(2, 22)))
    large = [ask("What am I allergic to?").trace for _ in range(3)][-1]
    assert (queries(staff, url_of(large)), queries(staff, url_of(memory))) == few


def test_memories_are_searched_and_filtered(staff, tell):
    (bees,) = tell("I keep bees.", agent_id="garden")
    (angry,) = tell("I am furious, this machine is terrible.", user="bob")
    assert listed(staff, "memories", q="BEES", layer="episodic") == listed(staff, "memories", q=bees.pk) == [bees]
    assert listed(staff, "memories", agent="garden") == listed(staff, "memories", user="ada") == [card("bees"), bees]
    assert listed(staff, "memories", emotion="negative", layer="episodic", kind="conversation") == [angry]
    assert "Nothing matches" in read(staff, "/console/memories/", state="archived")


def test_turns_are_filtered(staff, tell, ask):
    tell("I am allergic to peanuts.")
    memory = card("peanuts")
    loaded = ask("What am I allergic to?", conversation_id="lunch").trace
    greeting = ask("Hello!").trace
    stranger = ask("What am I allergic to?", user="bob").trace
    assert listed(staff, "turns") == [stranger, greeting, loaded]
    assert listed(staff, "turns", conversation="lunch") == listed(staff, "turns", memory=memory.pk) == [loaded]
    assert listed(staff, "turns", user="bob") == listed(staff, "turns", result="nothing") == [stranger]
    assert listed(staff, "turns", result="small_talk") == [greeting]


@pytest.mark.parametrize("query", [{"since": "soon"}, {"until": "9999-12-31"}, {"user": "a\0"}, {"layer": "x"}])
def test_a_bad_filter_is_explained_and_matches_nothing(staff, tell, query):
    tell("I keep bees.")
    changelist = staff.get("/console/memories/", query).context["cl"]
    assert (list(changelist.form.errors), changelist.result_count) == (list(query), 0)


def test_a_url_cannot_make_up_a_lookup(staff, workspace):
    create_key(workspace=workspace, role="agent", actor="test")
    assert len(listed(staff, "keys", digest__startswith="no digest does")) == 1


def test_a_long_list_is_paged_with_its_filters_and_counted_only_so_far(staff, workspace, monkeypatch):
    monkeypatch.setattr(lists, "MOST_COUNTED", 100)
    EndUser.objects.bulk_create(EndUser(workspace=workspace, external_id=f"u{number}") for number in range(120))
    page = staff.get("/console/users/", {"q": "u"}).text
    assert "The first 100 results" in page
    assert f'href="?q=u&amp;p=2&amp;workspace={workspace.pk}"' in page
    assert not set(listed(staff, "users")) & set(listed(staff, "users", p=2))


def test_a_message_says_what_it_produced_or_why_not(staff, tell):
    tell({"role": "system", "text": "You are helpful."}, "I keep bees.")
    skipped, kept = Message.objects.order_by("position")
    assert "Made 2 memories" in read(staff, "/console/messages/")
    assert listed(staff, "messages", outcome="system_prompt") == [skipped]
    assert "Skipped: a system prompt Instructions to the model are not" in read(staff, url_of(skipped))
    assert "What it produced I keep bees." in read(staff, url_of(kept))


def test_a_memory_leads_to_its_source_and_to_the_turns_that_loaded_it(staff, tell, ask):
    tell("I am allergic to peanuts.", "Hello!", "The car is due for a service.")
    memory = card("peanuts")
    loading, passing = ask("What am I allergic to?").trace, ask("Thanks!").trace
    page = staff.get(url_of(memory)).text
    assert url_of(memory.sources.get().message) in page
    assert "The car is due" in page
    assert url_of(loading) in page
    assert url_of(passing) not in page


def test_a_policy_version_shows_what_is_in_effect(staff, workspace):
    policy = Policy(budget=Budget(semantic=750), threshold=Threshold(least_odds=0.125))
    page = read(staff, url_of(publish_policy(workspace=workspace, policy=policy, actor="test")))
    assert re.search(r"episodic \D+ 1,200 semantic \D+ Default: 500 750", page)
    assert "0.125" in page


def test_every_task_has_a_name_in_words():
    own = {task for task, handler in jobs._handlers.items() if handler.step.__module__.startswith("services.")}
    assert own == TASKS.keys()
