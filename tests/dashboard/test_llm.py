"""What the console shows of the LLM's work."""

from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.display import url_of
from dashboard.review.memories import in_words, marked
from layers.core.models import EndUser, Job, LlmUse, Memory, ReviewItem
from layers.language.grounding import UngroundedPart
from layers.procedural.models import Skill
from layers.semantic import editing
from tests.dashboard.inbox import LIST, form_at, press_undo
from tests.dashboard.memories import card
from tests.dashboard.pages import listed, read
from tests.support.days import current_texts
from tests.support.llm import Raw, refine
from tests.support.policies import set_policy

SAID, INVENTED = "I have two cats.", "Has 3 cats from Bruno."
HOME = "/console/"


def writes(llm, *texts):
    llm.says("cards", {"cards": [{"turn": 1, "text": text, "kind": "profile"} for text in texts]})


@pytest.fixture
def proposed(llm, tell):
    writes(llm, INVENTED)
    tell(SAID)
    refine()
    return f"{LIST}{ReviewItem.objects.get(kind='proposal').pk}/"


@pytest.fixture
def advised(llm, tell):
    llm.says("clashes", {"verdicts": [{"pair": 1, "keep": "both", "why": "Two <b>homes</b> can be."}]})
    tell("I live in Leeds.", "I live in York.")
    refine()
    return f"{LIST}{ReviewItem.objects.get(kind='conflict').pk}/"


@pytest.fixture
def failed(llm, tell):
    llm.says("cards", Raw(500))
    tell(SAID)
    return refine()


@pytest.fixture
def portrait(llm, tell, workspace):
    set_policy(workspace, {"budget": {"semantic": 50}})
    llm.says("profile", {"summary": "Lives in Oslo. Loves chess and jazz."})
    tell("I live in Oslo.", "I love chess.", "I love jazz.")
    refine()
    return Memory.objects.get(kind="portrait")


def test_a_proposal_stands_beside_its_source_with_its_faults_marked(staff, proposed):
    page = read(staff, proposed)
    assert "The source does not name “Bruno”. The source does not have the number or date “3”." in page
    assert f"Written from {SAID}" in page and "The LLM (scripted)" in page
    assert "Has <mark>3</mark> cats from <mark>Bruno</mark>." in staff.get(proposed).text
    assert INVENTED in read(staff, LIST, q="bruno", kind="proposal")


@pytest.mark.parametrize(
    ("text", "words", "html"),
    [
        ("15, 5.5, 2.5 or 5.", "5", "15, 5.5, 2.5 or <mark>5</mark>."),
        ("Pays 9,000.", "9000", "Pays <mark>9,000</mark>."),
        ("<i>Ann and Anna", "Ann", "&lt;i&gt;<mark>Ann</mark> and Anna"),
        ("和小王住", "小王", "和<mark>小王</mark>住"),
        ("<i>", "", "&lt;i&gt;"),
    ],
)
def test_only_the_words_at_fault_are_marked_and_the_rest_stays_text(text, words, html):
    assert marked(text, [["name", words]]) == html


def test_every_fault_has_its_own_sentence():
    faults = {(cause, words) for cause in UngroundedPart for words in ("", "x")} - {("name", ""), ("language", "x")}
    assert len(set(in_words(faults))) == len(faults)


@pytest.mark.parametrize(
    ("action", "added", "heading"),
    [("accept", {INVENTED}, "Accepted"), ("edit", {"I love jazz."}, "Fixed and"), ("discard", set(), "Rejected")],
)
def test_a_proposal_is_decided_and_undone(staff, proposed, action, added, heading):
    before = set(current_texts())
    response = form_at(staff, proposed)(action, text="I love jazz.")
    assert set(current_texts()) - before == added and heading in response.text
    press_undo(staff, response)
    assert set(current_texts()) == before and ReviewItem.objects.get(kind="proposal").state == "open"


def test_an_empty_fix_is_refused(staff, proposed):
    assert form_at(staff, proposed)("edit", text=" ").status_code == 400


def test_proposals_are_rejected_together(staff, llm, tell):
    writes(llm, INVENTED, "Has 4 cats.")
    tell(SAID)
    refine()
    assert "2 items are decided" in form_at(staff, LIST)("discard").text
    assert list(ReviewItem.objects.values_list("decision", flat=True)) == ["reject", "reject"]


def test_a_proposal_whose_source_has_changed_can_only_be_rejected(staff, proposed):
    send = form_at(staff, proposed)
    editing.correct(memory=Memory.objects.get(layer="episodic"), text="I have a dog.", actor="test")
    page = read(staff, proposed)
    assert "can only be rejected" in page and "Reject text" in page and "Accept text" not in page
    assert f"Written from {SAID}" in page and "Reworded since" in page
    send("accept")
    assert INVENTED not in current_texts()


def test_the_llms_advice_is_the_suggestion_until_a_card_is_reworded(staff, advised):
    assert "The LLM suggests: Keep both Two <b>homes</b> can be." in read(staff, advised)
    assert "The LLM suggests: Keep both" in read(staff, LIST)
    Memory.objects.filter(pk=card("I live in York.").pk).update(text="I live in York now.")
    assert "Suggested: Have the agent ask" in read(staff, advised)


def test_as_suggested_follows_the_llms_advice(staff, advised):
    form_at(staff, LIST)("suggested")
    assert ReviewItem.objects.get(kind="conflict").decision == "both"


def test_without_an_llm_the_overview_has_one_line_on_it(staff, tell):
    tell(SAID)
    page = read(staff, HOME)
    assert "set MEMORYHUB_LLM_URL" in page and "LLM calls" not in page


def test_a_workspace_that_has_turned_the_llm_off_is_told_how_to_turn_it_on(staff, failed, workspace):
    set_policy(workspace, {"llm": {"enabled": False}})
    assert "llm.enabled in its policy" in read(staff, HOME) and "is off" in read(staff, url_of(failed))


@pytest.fixture
def used(llm, tell, workspace, other):
    tell(SAID)
    today = timezone.localdate()
    for owner, days_ago, purpose in [
        (workspace, 0, "cards"),
        (workspace, 2, "cards"),
        (workspace, 2, "query"),
        (workspace, 40, "skill"),
        (other, 0, "cards"),
    ]:
        amounts = {"calls": 4, "failures": 1, "prompt_tokens": 900, "completion_tokens": 100}
        LlmUse.objects.create(workspace=owner, day=today - timedelta(days_ago), purpose=purpose, **amounts)


def test_the_overview_sums_the_periods_calls_by_purpose_and_day(staff, used, workspace):
    set_policy(workspace, {"llm": {"daily_tokens": 4000}})
    page = read(staff, HOME, workspace=workspace.pk)
    for figures in ("LLM calls 12", "Failed calls 3 25%", "LLM tokens 3,000", "today 1,000 25% of 4,000"):
        assert figures in page
    assert "Cards 8 2 1,800 200 Query rewrites 4 1 900 100" in page and "today's cap" not in page
    calls, _tokens = staff.get(HOME).context["llm"].charts
    assert [series["y"] for series in calls.data] == [[6, 0, 3], [2, 0, 1]]
    set_policy(workspace, {"llm": {"daily_tokens": 1000}})
    assert "The LLM has reached today's cap of 1,000 tokens." in read(staff, HOME)


def test_prometheus_gets_the_same_counters(used, api, workspace):
    text, own = api.get("/metrics").text, f'workspace="{workspace.name}"}}'
    assert f'llm_calls_total{{purpose="cards",{own} 8.0' in text
    assert f'llm_failures_total{{purpose="skill",{own} 1.0' in text
    assert f'llm_tokens_total{{purpose="cards",type="prompt",{own} 1800.0' in text
    assert f"llm_tokens_today{{{own} 1000.0" in text


def test_a_failed_llm_job_is_told_from_other_failures_and_retried_apart(staff, failed):
    Job.objects.filter(lane="main").update(state="failed")
    page = read(staff, HOME)
    assert "1 job has failed." in page
    assert "1 LLM job has failed. What the hub stored without the LLM is in place." in page
    assert listed(staff, "jobs", lane="llm") == [failed]
    assert "Left for the LLM Cards 1" in read(staff, url_of(failed))
    staff.post(next(one.action[1] for one in staff.get(HOME).context["concerns"] if "LLM" in one.headline))
    assert dict(Job.objects.values_list("lane", "state")) == {"main": "failed", "llm": "queued"}


def test_a_slow_llm_does_not_put_the_queue_behind(staff, llm, tell):
    tell(SAID)
    assert Job.objects.filter(lane="llm").update(due_at=timezone.now() - timedelta(hours=1))
    assert "behind" not in read(staff, HOME)


def test_a_memory_and_its_versions_say_who_worded_them(staff, proposed):
    form_at(staff, proposed)("accept")
    assert "Worded by The hub's reader" in read(staff, url_of(card(SAID)))
    editing.correct(memory=(made := card(INVENTED)), text="I have three cats.", actor="test")
    page = read(staff, url_of(made))
    assert "Worded by Its author, verbatim" in page and f"{INVENTED} Worded by: The LLM (scripted)" in page


def test_a_short_profile_heads_its_users_page_and_leads_to_its_cards(staff, portrait):
    assert f"Short profile Written from 3 cards {portrait.text}" in read(staff, url_of(EndUser.objects.get()))
    page = staff.get(url_of(portrait)).text
    assert url_of(card("I love jazz.")) in page and "A second mention" not in page


def test_a_skill_says_when_the_llm_worded_it(staff, llm, run):
    llm.says("skill", {"name": "Refund A Customer Order", "cautions": []})
    run(times=3)
    assert "LLM" not in read(staff, url_of(Skill.objects.get()))
    refine()
    assert "The LLM (scripted) worded its name" in read(staff, url_of(Skill.objects.get()))


@pytest.mark.parametrize(
    ("reply", "told"),
    [({"query": "What do I drive? car"}, "Rewritten by The LLM (scripted)"), (Raw(500), "without its rewrite")],
)
def test_a_turn_says_what_became_of_the_llms_rewrite(staff, llm, ask, reply, told):
    llm.says("query", reply)
    assert told in read(staff, url_of(ask("What do I drive?", depth="deep").trace))
