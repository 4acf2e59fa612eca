from typing import Annotated, Literal

import pytest
from pydantic import Field

from dashboard.display import url_of
from dashboard.tuning import forms
from layers.core.models import Job, PolicyVersion
from layers.core.policy import Policy, Section
from layers.core.policy_drafts import draft_of, publish_changes
from tests.dashboard.pages import read, words
from tests.dashboard.tuning import EDIT, live, opened
from tests.support.labels import draft, label, work

PAGE = "/console/tuning/"
SHUT = {"least_odds": 1, "silent_below": 1}


def publish(workspace, **changes):
    return publish_changes(workspace=workspace, changes=changes, reason="", actor="test")


def test_an_untouched_form_makes_no_draft_and_an_edited_one_changes_nothing_live(staff, workspace):
    form = opened(staff)
    assert staff.post(EDIT, form).status_code == 302
    assert "There is no draft" in read(staff, PAGE)

    del form["agents_share_memories"]
    staff.post(EDIT, form | {"budget.episodic": "800", "skills.ignored_tools": " think\r\n\r\nlog "})
    drafted = draft_of(workspace)
    assert (drafted.agents_share_memories, drafted.skills.ignored_tools) == (False, ("think", "log"))
    assert live(workspace) == Policy()
    page = read(staff, PAGE)
    assert "1,200 → 800" in page
    assert "has no golden questions" in page
    assert "recall does not read: skills.ignored_tools" in page


def test_each_bad_value_is_refused_at_its_field(staff, workspace):
    bad = {"budget.episodic": "1.5", "threshold.least_odds": "2", "weights.use": "nan", "weights.meaning": "1e300"}
    bad |= {"odds.share": "", "skills.ignored_tools": "a\0"}
    reply = staff.post(EDIT, opened(staff) | bad | {"budget.semantic": "7"})
    assert set(reply.context["form"].errors) == set(bad)
    assert draft_of(workspace) is None
    assert "lost its earlier values" in staff.post(EDIT, opened(staff) | {"seen": "[1"}).text


def test_two_people_keep_each_others_edits_and_are_told_of_a_clash(staff, workspace):
    form = opened(staff)
    draft(workspace, budget={"episodic": 800, "semantic": 100})
    publish(workspace, threshold={"least_odds": 0.5})
    mine = form | {"budget.semantic": "200", "budget.procedural": "0"}
    refused = staff.post(EDIT, mine)
    assert "Someone else has set this to 100" in refused.text
    assert draft_of(workspace).budget.procedural == 300

    staff.post(EDIT, mine | {"seen": refused.context["form"]["seen"].value()})
    assert draft_of(workspace).budget.proportions == {"episodic": 800, "semantic": 200, "procedural": 0}
    assert draft_of(workspace).threshold.least_odds == 0.5


def test_a_new_section_gets_fields_and_meanings_by_itself(monkeypatch):
    class Extra(Section):
        days: Annotated[int, Field(ge=1)] = 3
        """How long."""
        mode: Literal["on", "off"] = "on"
        limit: int | None = None

    class Wider(Policy):
        new_things: Extra = Extra()

    for module in (forms, forms):
        monkeypatch.setattr(module, "Policy", Wider)
    shown = {field.name: field.value() for field in forms.DraftForm(None, draft=Wider(), live=Wider())}
    form = forms.DraftForm(shown | {"new_things.mode": "off", "new_things.limit": "4"}, draft=Wider(), live=Wider())
    assert (form.is_valid(), form.edited()) == (True, {"new_things.mode": "off", "new_things.limit": 4})
    days = next(row.setting for row in form.rows() if row.setting.key == "days")
    assert (days.heading, days.meaning) == ("New things", "How long.")
    wrong = forms.DraftForm(shown | {"new_things.limit": '"many"'}, draft=Wider(), live=Wider())
    assert list(wrong.errors) == ["new_things.limit"]


def test_publishing_takes_a_reason_and_the_draft_as_it_was_shown(staff, workspace):
    draft(workspace, budget={"episodic": 800})
    stamp = staff.get(PAGE).context["stamp"]
    assert "required" in words(staff.post(PAGE, {"stamp": stamp, "reason": " "}).text)

    publish(workspace, budget={"episodic": 1000, "semantic": 50})
    refused = staff.post(PAGE, {"stamp": stamp, "reason": "Cheaper"})
    assert "has changed meanwhile" in refused.text
    assert "Undoes a later version's change" in words(refused.text)

    done = staff.post(PAGE, {"stamp": refused.context["stamp"], "reason": "Cheaper"}, follow=True)
    assert "1,000 → 800" in words(done.text)
    assert (live(workspace).budget.total, draft_of(workspace)) == (1150, None)
    assert PolicyVersion.objects.values_list("actor", "reason").get(version=3) == ("user:sam", "Cheaper")


def test_rolling_back_makes_a_new_version_unless_another_came_first(staff, workspace):
    url = url_of(PolicyVersion.objects.get(), "roll_back")
    publish(workspace, budget={"episodic": 800})
    assert "800 → 1,200" in read(staff, url)
    publish(workspace, budget={"episodic": 700})
    assert "nothing was rolled back" in staff.post(url, {"live_version": 2, "reason": "Too tight"}).text
    staff.post(url, {"live_version": 3, "reason": "Too tight"})
    assert (live(workspace), workspace.policy_version) == (Policy(), 4)


@pytest.mark.parametrize(
    ("published", "drafted", "answer", "why"),
    [
        ({}, SHUT, "The draft makes recall worse", "An answer no longer loads"),
        (SHUT, {"least_odds": 0.05, "silent_below": 0.4}, "The draft helps", "An answer now loads"),
        ({}, {"silent_below": 0.49}, "The draft changes no answer", "0 got better and 0 worse"),
    ],
)
def test_the_page_says_whether_the_draft_helps(staff, workspace, tell, published, drafted, answer, why):
    label(tell, "ab")
    publish(workspace, threshold=published)
    draft(workspace, threshold=drafted)
    assert "has not been evaluated" in read(staff, PAGE)
    for _ in range(2):
        staff.post(f"{PAGE}evaluate/")
    assert "0 of 16 answers are in" in read(staff, PAGE)
    assert Job.objects.filter(task="evaluate").count() == 2
    work(workspace)
    page = read(staff, PAGE)
    assert answer in page
    assert why in page
    assert "older" not in page

    draft(workspace, budget={"episodic": 800})
    assert "is for an older draft" in read(staff, PAGE)
    publish(workspace, budget={"semantic": 80})
    assert "against an older live policy" in read(staff, PAGE)


def test_a_fit_says_when_there_are_too_few_labels_and_when_it_helps(staff, workspace, tell):
    assert "0 of 0 questions" in words(staff.post(f"{PAGE}fit/", follow=True).text)
    work(workspace)
    assert "Too few labels A fit needs 20" in read(staff, PAGE)

    label(tell, "abcde")
    publish(workspace, weights={"meaning": -30})
    draft(workspace, weights={"meaning": 1})
    staff.post(f"{PAGE}fit/")
    work(workspace)
    page = staff.get(PAGE)
    assert "The fitted weights rank better" in page.text
    assert "They are not in the draft" in page.text
    staff.post(f"{PAGE}fit/adopt/", {"fit": page.context["fit"].row.pk})
    assert draft_of(workspace).weights.meaning > 1


def test_a_fit_that_changed_no_weight_casts_no_doubt_on_the_evaluation(staff, workspace, tell):
    label(tell, "a")
    draft(workspace, budget={"episodic": 800})
    staff.post(f"{PAGE}fit/")
    staff.post(f"{PAGE}evaluate/")
    work(workspace)
    page = read(staff, PAGE)
    assert "Too few labels" in page and "The draft changes no answer" in page
    assert "were fitted to these questions" not in page


def test_a_privacy_level_is_chosen_from_a_list(staff, workspace):
    assert '<option value="medium" selected>Medium</option>' in staff.get(EDIT).text
    assert "privacy.phone" in staff.post(EDIT, opened(staff) | {"privacy.phone": "secret"}).context["form"].errors
    staff.post(EDIT, opened(staff) | {"privacy.health": "high"})
    assert draft_of(workspace).privacy.health == "high"
