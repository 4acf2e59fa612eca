import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.admin import conversations
from dashboard.admin.conversations import MessageEntry, RecallEntry
from dashboard.display import url_of
from dashboard.tuning.forms import MEANINGS, all_settings
from dashboard.tuning.results import untested
from layers.core.jobs import finish_jobs
from layers.core.models import Job
from layers.core.policy import changed_policy, policy_of, publish_policy
from layers.core.workspaces import ensure_end_user
from layers.episodic.summaries import SUMMARISE_TASK
from layers.working.models import Conversation
from layers.working.scratchpads import write_scratchpad
from services.recall.context import assemble
from services.recall.request import Ask
from tests.dashboard.pages import listed, read
from tests.support.conversations import DECIDED, chatter


@pytest.fixture
def build(workspace):
    def build(budget=500, query="What next?", **fields):
        ask = Ask(workspace=workspace, user_id="ada", conversation_id="c", query=query, **fields)
        return assemble(ask, budget_tokens=budget).recalled.trace

    return build


@pytest.fixture
def jot(workspace):
    end_user = ensure_end_user(workspace=workspace, user_id="ada")
    return lambda **values: write_scratchpad(end_user=end_user, conversation_id="c", changes=values, actor="test")


def address():
    return url_of(Conversation.objects.get())


def entries(client, url, **query):
    return client.get(url, query).context["timeline"].entries


def outline(client, **query):
    """A message by its number, a recall by its query, and a summary by its range."""
    return [
        one.message.position + 1
        if isinstance(one, MessageEntry)
        else one.trace.query
        if isinstance(one, RecallEntry)
        else (one.first, one.last)
        for one in entries(client, address(), **query)
    ]


def test_a_prompts_zones_lie_end_to_end_against_its_budget(staff, post, build):
    post(DECIDED, *chatter(60))
    trace = build()
    page, zones = staff.get(url_of(trace)), trace.window["zones"]
    drawn = re.findall(r'<rect class="zone-(\w+)" x="([\d.]+)%" width="([\d.]+)%"', page.text)
    assert [(zone, round(float(width) * 5)) for zone, _, width in drawn] == [one for one in zones.items() if one[1]]
    assert float(drawn[-1][1]) + float(drawn[-1][2]) == pytest.approx(sum(zones.values()) / 5)
    said = read(staff, url_of(trace))
    assert f"Built a prompt with {trace.window['tokens']} of 500 tokens Of 61 messages, it kept" in said
    roomy = build(budget=9000)
    assert f"Unused {9000 - sum(roomy.window['zones'].values()):,}" in read(staff, url_of(roomy))


def test_each_fates_count_opens_just_those_messages(staff, post, build):
    call = {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "a", "text": "A long row. " * 900}
    post(DECIDED, *chatter(44), {"role": "assistant", "tool_calls": [call]}, result)
    page, found = staff.get(url_of(build())), {}
    for url, count in re.findall(r'<a class="amount" href="([^"]+)">(\d+) message', page.text):
        shown = staff.get(unescape(url)).context["timeline"].entries
        assert len(shown) == int(count)
        found |= {one.message.position: str(one.fate) for one in shown}
    assert sorted(found) == list(range(47))
    assert (found[45], found[46]) == ("Kept whole", "Cut") and len(set(found.values())) > 3


def test_system_prompts_and_another_agents_messages_are_not_counted(staff, workspace, post, build):
    apart = changed_policy(policy_of(workspace), {"agents_share_memories": False})
    publish_policy(workspace=workspace, policy=apart, actor="test")
    post("The first.", {"role": "system", "text": "Be brief."}, agent_id="cook")
    post("Not for the cook.", agent_id="tutor")
    post("The second.", agent_id="cook")
    said = read(staff, url_of(build(agent_id="cook")))
    assert "The whole conversation fitted." in said and "Given word for word. 2 messages" in said


def test_a_prompt_without_a_conversation_says_so_and_a_recall_has_no_zones(staff, build, ask):
    assert "The conversation had no messages yet." in read(staff, url_of(build()))
    assert "Zones of the prompt" not in read(staff, url_of(ask("What next?").trace))


def test_memories_that_the_window_holds_are_not_called_irrelevant(staff, tell, build):
    tell(DECIDED)
    assert "added to what the conversation held" in read(staff, url_of(build(query="Where is the party?")))


def test_a_turn_that_is_not_a_prompt_of_this_conversation_is_not_found(staff, post, build, ask):
    post("Hello!")
    recall, prompt = ask("Hello!", conversation_id="c").trace, build()
    for query in ({"turn": "x"}, {"turn": recall.pk}, {"turn": prompt.pk, "fate": "lost"}):
        assert staff.get(address(), query).status_code == 404


def test_messages_summaries_and_recalls_are_in_order_and_each_on_one_page(staff, post, ask, build):
    ask("Before", conversation_id="c")
    post(*chatter(3))
    build(query="Early")
    ask("Elsewhere", conversation_id="d")
    post(*chatter(50)[3:])
    build(query="Between")
    post("The last.")
    build(query="After")
    first = outline(staff)
    assert first[:14] == ["Before", 1, 2, 3, "Early", 4, 5, 6, 7, 8, 9, 10, (1, 10), 11]
    assert first[-2:] == [50, (41, 50)] and outline(staff, p=2) == ["Between", 51, "After"]


def test_recalls_beyond_a_pages_limit_are_linked(staff, post, build, monkeypatch):
    monkeypatch.setattr(conversations, "MOST_RECALLS", 1)
    post("Hello!")
    build(query="One")
    build(query="Two")
    assert outline(staff) == [1, "One"] and "See them all" in read(staff, address())


def test_a_message_shows_its_digest_and_a_replaced_point_is_marked(staff, post):
    post("We decided to use Postgres for the database.", "I am so angry with Marta.", *chatter(58))
    post("Let's use MySQL for the database instead.")
    page, said = staff.get(address()), read(staff, address())
    assert "Decision Since replaced, done or said again" in said and re.search(r"Negative Confidence \d\.\d\d", said)
    assert [one.url for one in page.context["state"].points] == [f"{address()}?p=2#m61"]
    assert 'id="m61"' in staff.get(address(), {"p": 2}).text


def test_the_state_is_shown_as_text(staff, post, jot):
    post("We decided to invite Marta <script>alert(1)</script>.", *chatter(9))
    jot(step="<b>three</b>")
    page = staff.get(address())
    assert "<script>alert" not in page.text and "&lt;b&gt;three" in page.text
    said = read(staff, address())
    assert "Open. It closes after 30 idle minutes." in said and "Entities in play Marta" in said
    assert "Summary of messages 1–10 Settled We decided to invite Marta" in said


def test_a_conversation_with_only_a_scratchpad_has_a_page_and_is_listed_last(staff, post, jot):
    post("Hello!", conversation="d")
    assert "No messages" in read(staff, url_of(jot(step=1)))
    assert [one.external_id for one in listed(staff, "conversations")] == ["d", "c"]


def test_a_long_conversation_takes_no_more_queries_than_a_short_one(staff, post):
    def queries():
        staff.get(address())
        with CaptureQueriesContext(connection) as captured:
            staff.get(address())
        return len(captured)

    post(*chatter(4))
    few = queries()
    post(*chatter(500)[4:])
    assert queries() == few


def test_closing_leaves_a_summary_whose_page_leads_back(staff, workspace, post, jot):
    post(DECIDED, *chatter(3))
    conversation = jot(step=1)
    close = url_of(conversation, "close")
    assert staff.get(close).status_code == 405
    assert "its summary is queued" in staff.post(close, follow=True).text
    assert "closed already" in staff.post(close, follow=True).text
    assert "Summarise closed conversations" in read(staff, url_of(Job.objects.get(task=SUMMARISE_TASK)))

    finish_jobs(workspace.pk, conversation.end_user_id)
    conversation.refresh_from_db()
    page = staff.get(address()).text
    assert conversation.scratchpad == {} and url_of(conversation.summary) in page and close not in page
    said = read(staff, url_of(conversation.summary))
    assert "Speaker Conversation summary" in said and "Its conversation closed" in said
    assert f'<a href="{address()}">See the conversation' in staff.get(url_of(conversation.summary)).text

    staff.post(url_of(conversation.summary, "correct"), {"text": "The party is in the loft.", "version": 1})
    assert "See the episode The party is in the loft." in read(staff, address())


def test_the_windows_settings_are_described_and_an_evaluation_says_that_it_cannot_test_them(workspace):
    assert {one.name for one in all_settings() if one.section == "window"} <= MEANINGS.keys()
    draft = changed_policy(policy_of(workspace), {"window": {"memory": 0.3}})
    assert untested(workspace, draft) == ["window.memory"]
