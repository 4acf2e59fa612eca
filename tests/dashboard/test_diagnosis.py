import re
from html import unescape

import pytest

from dashboard.diagnosis.findings import stages_of
from dashboard.display import url_of
from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Feedback, Job, Memory, ReviewItem, Trace, Usage
from layers.core.policy_drafts import edit_draft
from layers.semantic import editing
from layers.working.models import Message
from services.evaluation.models import GoldenQuestion
from services.recall.diagnosis.causes import Cause
from tests.dashboard.memories import card
from tests.dashboard.pages import listed, read, words

OBOE, QUESTION = "My cousin plays the oboe.", "What does my cousin play?"
DIAGNOSIS = "/console/diagnosis/"


def press(client, page, action, **fields):
    """Send the page's first form whose address holds `action`, and return the words of the page that follows."""
    url, form = re.search(rf'method="post" action="([^"]*{action}[^"]*)"(.*?)</form>', page.text, re.DOTALL).groups()
    hidden = {name: unescape(value) for name, value in re.findall(r'"hidden" name="(\w+)" value="([^"]*)"', form)}
    return words(client.post(url, hidden | fields, follow=True).text)


@pytest.fixture
def why_not(staff):
    return lambda recalled, text: staff.get(url_of(recalled.trace), {"missing": text})


def test_every_verdict_but_the_last_is_lost_at_one_stage_and_they_come_in_order():
    states = [[stage.state for stage in stages_of(verdict)] for verdict in Cause]
    assert [each.count("lost") for each in states] == [1] * (len(Cause) - 1) + [0]
    assert (passed := [each.count("passed") for each in states]) == sorted(passed)


def test_never_said_shows_the_nearest_and_typed_markup_stays_text(why_not, tell, ask):
    tell(OBOE)
    page = why_not(ask(QUESTION), '"><img src=x> visa number')
    assert re.search(f"Never said .* The nearest that it does hold {OBOE}", words(page.text))
    assert "<img src=x" not in page.text


def test_one_of_the_nearest_can_be_picked_as_what_was_meant(staff, tell, ask):
    tell(OBOE)
    for url in (url_of(ask(QUESTION).trace), url_of(EndUser.objects.get(), "diagnosis")):
        link = re.search(r'href="([^"]+)">I meant this', staff.get(url, {"missing": "woodwind, Tuesdays"}).text)[1]
        assert "Loaded after all" in words(staff.get(url + unescape(link)).text)


@pytest.mark.parametrize("text", ["  ", "x" * 2001, "a\0b"])
def test_a_question_that_cannot_be_asked_is_an_error_of_the_box(why_not, ask, text):
    page = why_not(ask(QUESTION), text)
    assert page.context["why_not"].errors and "finding" not in page.context


def test_a_card_is_made_from_the_skipped_message_and_a_replay_then_loads_it(staff, why_not, tell, ask):
    tell({"role": "system", "text": "The customer is allergic to sesame."})
    recalled = ask("What am I allergic to?")
    page = why_not(recalled, "allergic to sesame")
    assert "This field is required" in press(staff, page, "/card/", text=" ")
    assert re.search(
        "Skipped on writing .* mended since", press(staff, page, "/card/", text="I am allergic to sesame.")
    )
    made, message = card("sesame"), Message.objects.get()
    assert (made.sources.get().message, made.at, made.card.origin) == (message, message.at, "person")
    assert "Added I am allergic to sesame. Semantic Then It had not been written" in read(
        staff, url_of(recalled.trace, "replay")
    )


def test_the_failed_job_is_retried_and_the_turn_still_blames_it(staff, why_not, post, ask, workspace):
    post(OBOE)
    Message.objects.update(outcome="failed", error="Unexpected KeyError.")
    Job.objects.update(state="failed")
    recalled = ask(QUESTION)
    assert "1 job is queued again" in press(staff, why_not(recalled, "cousin oboe"), "/retry/")
    finish_jobs(workspace.pk, recalled.trace.end_user_id)
    assert re.search("Its job failed .* mended since", words(why_not(recalled, "cousin oboe").text))


@pytest.mark.parametrize("order", ["layer", "-layer"])
def test_what_was_archived_is_restored(staff, why_not, tell, ask, order):
    tell(OBOE)
    for memory in Memory.objects.order_by(order):
        editing.archive(memory=memory, actor="user:rita")
    assert "The memory is restored" in press(staff, why_not(ask(QUESTION), "cousin oboe"), "/restore/")
    assert "oboe" in ask(QUESTION).context


def test_a_superseded_card_shows_its_successor_and_leads_to_the_replacement(why_not, tell, ask):
    tell("I live in Porto.", "I moved to Ghent.")
    page = why_not(ask("Where do I live?"), "lives in Porto")
    assert "What replaced it I moved to Ghent." in words(page.text)
    assert f"/review/{ReviewItem.objects.get().pk}/" in page.text


def test_over_budget_is_replayed_with_the_budget_that_it_needed_and_leaves_no_trace(staff, why_not, tell, ask):
    tell(OBOE)
    url = why_not(ask(QUESTION, budget_tokens=10), "cousin oboe").context["finding"].replay_url
    assert f"Added {OBOE}" in words(staff.get(url).text)
    assert "It would still load nothing" in read(staff, url.partition("?")[0])
    assert (Trace.objects.count(), Usage.objects.count()) == (1, 0)


def test_a_replay_under_the_draft_says_what_the_draft_changes(staff, tell, ask, workspace):
    tell(OBOE)
    url = url_of(ask(QUESTION).trace, "replay")
    assert "There is no draft" in read(staff, url, policy="draft")
    edit_draft(workspace=workspace, changes={"budget": {"episodic": 0, "semantic": 0, "procedural": 5}}, actor="t")
    assert "It would load the same today" in read(staff, url)
    assert f"Dropped {OBOE} Because of the draft" in read(staff, url, policy="draft")


def test_a_diagnosis_becomes_a_golden_question_once(staff, why_not, tell, ask):
    tell(OBOE)
    page = why_not(ask(QUESTION, budget_tokens=10), "cousin oboe")
    for _ in range(2):
        assert "now a golden question" in press(staff, page, "/golden/")
    question = GoldenQuestion.objects.get()
    assert (question.query, question.expectations.get().memory.text) == (QUESTION, OBOE)


def test_a_golden_question_from_a_turn_follows_its_feedback(staff, tell, ask):
    tell(OBOE, "Yesterday my cousin played chess.")
    trace = ask(QUESTION).trace
    wanted, unwanted = trace.loaded
    staff.post(url_of(trace, "feedback"), {"memory": unwanted, "verdict": "irrelevant"})
    press(staff, staff.get(url_of(trace)), "/golden/")
    expected = GoldenQuestion.objects.get().expectations.values_list("memory", "forbidden")
    assert dict(expected) == {wanted: False, unwanted: True}


def test_one_click_marks_a_loaded_memory_and_the_verdict_shows_everywhere(staff, tell, ask):
    tell(OBOE)
    trace = ask(QUESTION).trace
    for verdict in ("helpful", "wrong"):
        press(staff, staff.get(url_of(trace)), "/feedback/", verdict=verdict)
    page, given = staff.get(url_of(trace)).text, Feedback.objects.get()
    assert re.findall(r'name="verdict" value="(\w+)" aria-pressed="true"', page) == ["wrong"]
    assert f"Feedback Wrong 1 In review {QUESTION} Wrong sam" in read(staff, url_of(given.memory))
    assert (listed(staff, "feedback", verdict="wrong"), listed(staff, "feedback", verdict="helpful")) == ([given], [])
    trace.delete()
    assert "no longer kept" in read(staff, "/console/feedback/")


def test_a_users_page_asks_over_the_last_week_or_the_days_given(staff, tell, ask):
    tell(OBOE)
    ask(QUESTION, budget_tokens=10), ask("Thanks!")
    url = url_of(EndUser.objects.get(), "diagnosis")
    assert re.search(
        f"Over budget .* In the turn {re.escape(QUESTION)} .* was gated", read(staff, url, missing="cousin oboe")
    )
    assert "No recall was made" in read(staff, url, missing="cousin oboe", until="2020-01-01")
    assert "before the first" in read(staff, url, missing="oboe", since="2020-01-02", until="2020-01-01")
    assert "Enter a valid date" in read(staff, url, missing="oboe", since="soon")


def test_a_user_id_that_does_not_exist_is_diagnosed_and_not_made(staff, tell):
    tell(OBOE)
    assert "Diagnose this user id" in read(staff, "/console/users/", q="ada@example.org")
    page = read(staff, DIAGNOSIS, user="ada@example.org", missing="cousin oboe")
    assert re.search("no end user with that id.* Said under another user id .* The message · ada", page)
    assert EndUser.objects.count() == 1


def test_a_follow_up_that_is_asked_again_is_completed_as_it_was(staff, tell, ask):
    tell("My sister Nora teaches the cello in Bath.")
    trace = ask("And where does she live?", conversation_id="c").trace
    tell(*(f"My aunt Petra repairs bicycle number {number} in Ghent." for number in range(5)))
    fields = {"user": "ada", "conversation": "c", "query": trace.query}
    press(staff, staff.get(f"/console/playground/{trace.pk}/"), "/playground/", **fields)
    assert "Nora" in trace.rewritten_query
    assert Trace.objects.get(origin="playground").rewritten_query == trace.rewritten_query


@pytest.mark.parametrize("query", [{}, {"user": "ada", "missing": OBOE}])
def test_a_complaints_days_are_filled_in_as_a_browser_reads_them_in_chinese_too(staff, workspace, query):
    page = staff.get(DIAGNOSIS, query, headers={"Accept-Language": "zh-CN"}).text
    assert re.findall(r'type="date" name="(\w+)" value="\d{4}-\d\d-\d\d"', page) == ["since", "until"]
