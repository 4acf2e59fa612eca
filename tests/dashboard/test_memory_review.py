"""Reports and spot checks in the inbox."""

import pytest
from django.template.loader import render_to_string

from dashboard.display import url_of
from dashboard.spot_checks import chart_context
from layers.core.models import Memory, ReviewItem
from layers.procedural import release
from layers.semantic import editing
from services.recall.feedback import give_feedback
from services.writing import spot_checks
from tests.dashboard.inbox import LIST, form_at, press_undo
from tests.dashboard.memories import card
from tests.dashboard.pages import read, words
from tests.support.runs import ASKS_FOR_A_REFUND

LEEDS, WHERE = "I live in Leeds.", "Where do I live?"


def report(trace, verdict="wrong"):
    give_feedback(trace=trace, memory_id=trace.loaded[0], verdict=verdict, actor="user:rita")
    return f"{LIST}{ReviewItem.objects.filter(kind='report').latest('pk').pk}/"


def standing():
    return list(Memory.objects.order_by("pk").values_list("text", "state", "outdated", "confidence", "card__confirmed"))


@pytest.fixture
def reported(tell, ask):
    tell(LEEDS)
    return report(ask(WHERE).trace)


def test_a_report_shows_the_memory_its_source_and_who_reported_what(staff, reported):
    page = read(staff, reported)
    assert f"Reports Wrong 1 {WHERE} Wrong rita" in page and "Every turn that it reached" in page
    assert LEEDS in page.partition("Where it came from")[2]


@pytest.mark.parametrize(
    ("action", "text", "state"), [("correct", "I live in Hull.", "active"), ("archive", LEEDS, "archived")]
)
def test_a_report_is_decided_and_undone(staff, reported, action, text, state):
    before = standing()
    response = form_at(staff, reported)(action, text=text)
    assert card(text).state == state
    press_undo(staff, response)
    assert (standing(), ReviewItem.objects.get().state) == (before, "open")


def test_a_correction_must_change_something_and_an_undo_overwrites_nothing(staff, reported):
    assert "what it already says" in form_at(staff, reported)("correct", text=LEEDS).text
    response = form_at(staff, reported)("correct", text="I live in Hull.")
    editing.correct(memory=card("Hull"), text="I live in Bath.", actor="test")
    assert "cannot be undone" in press_undo(staff, response).text


def test_a_report_that_is_taken_back_closes_though_an_older_one_was_kept(staff, reported, ask):
    form_at(staff, reported)("keep")
    trace = ask(WHERE).trace
    report(trace), report(trace, "helpful")
    assert list(ReviewItem.objects.order_by("pk").values_list("state", flat=True)) == ["decided", "moot"]


@pytest.mark.parametrize("change", ["replaced", "archived", "corrected"])
def test_an_item_closes_itself_when_its_memory_has_moved_on(staff, reported, tell, change):
    press = form_at(staff, reported)
    {
        "replaced": lambda: tell("I moved to York."),
        "archived": lambda: editing.archive(memory=card("Leeds"), actor="test"),
        "corrected": lambda: editing.correct(memory=card("Leeds"), text="I live in Hull.", actor="test"),
    }[change]()
    assert "closed this first" in press("keep").text
    assert ReviewItem.objects.get(kind="report").state == "moot"


def test_a_reported_skill_leads_to_its_page(staff, candidate, ask):
    release.approve(skill=candidate, canary_percent=100, actor="test")
    page = staff.get(report(ask(ASKS_FOR_A_REFUND, layers=["procedural"]).trace))
    assert url_of(candidate) in page.text and [choice.value for choice in page.context["choices"]] == ["keep"]


@pytest.mark.parametrize("layer", ["semantic", "episodic"])
def test_a_doubt_on_a_card_or_its_episode_reaches_the_prompt_until_it_is_undone(staff, tell, ask, workspace, layer):
    tell(LEEDS)
    assert "2 memories are drawn" in staff.post(f"{LIST}draw/", follow=True).text
    response = form_at(staff, f"{LIST}{ReviewItem.objects.get(memory__layer=layer).pk}/")("doubt")
    assert "(unsure)> " in ask(WHERE).context
    press_undo(staff, response)
    assert "unsure" not in ask(WHERE).context


def test_the_chart_has_the_share_confirmed(staff, tell, workspace):
    def shown():
        return words(render_to_string("console/spot_checks/chart.html", chart_context(workspace) | {"csrf_token": "t"}))

    assert "is charted here" in shown()
    tell(LEEDS)
    for item in spot_checks.draw(workspace=workspace, actor="test"):
        form_at(staff, f"{LIST}{item.pk}/")("confirm" if item.memory.layer == "semantic" else "doubt")
    assert "1 of 2 confirmed" in shown() and card("Leeds").card.confirmed
    assert chart_context(workspace)["spot_checks"]["chart"].data[0]["y"] == [0.5]


def test_a_conflict_says_who_corrected_a_card(staff, tell):
    tell(LEEDS, "I live in York.")
    editing.correct(memory=card("York"), text="I live in Hull.", actor="user:rita")
    page = read(staff, f"{LIST}{ReviewItem.objects.get(state='open').pk}/")
    assert page.count("Corrected by rita") == 1 and "It first said: I live in York." in page
