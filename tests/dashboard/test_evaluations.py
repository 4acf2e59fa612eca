from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from dashboard.display import url_of
from dashboard.evaluation.scores import chart_of
from layers.core.policy import Policy
from layers.semantic import editing
from services.evaluation.models import Alert, Evaluation, GoldenQuestion, GoldenSet
from tests.dashboard.pages import listed, read, words
from tests.support.evaluations import evaluate, expect
from tests.support.policies import set_policy

KEY, KETTLE = "The spare key is under the blue flowerpot.", "The kettle was descaled in spring."


@pytest.fixture(autouse=True)
def no_cards(workspace):
    """So that each answer is one memory."""
    set_policy(workspace, {"cards": {"least_probability": 1}})


@pytest.fixture
def fallen(workspace, tell):
    key, kettle = tell(KEY, KETTLE)
    expect("Where is the spare key?", key)
    expect("When was the kettle descaled?", kettle)
    evaluate(workspace, at=timezone.now() - timedelta(weeks=1))
    editing.archive(memory=key, actor="user:rita")
    return evaluate(workspace)


def test_a_run_lists_what_got_worse_with_its_diagnosis(staff, fallen):
    page = read(staff, url_of(fallen))
    assert "1 got worse and 0 better" in page and f"Forgotten {KEY} It had been archived by" in page
    assert KETTLE not in page and KETTLE in read(staff, url_of(fallen), show="all")
    assert "0 got worse and 1 better" in read(staff, url_of(fallen.baseline), against=fallen.pk)
    assert staff.get(url_of(fallen), {"against": "last"}).status_code == 404


def test_an_alert_shows_until_it_is_acknowledged(staff, fallen):
    assert "1 answer was lost: forgotten" in read(staff, "/console/evaluations/")
    reply = staff.post(f"/console/evaluations/alerts/{fallen.alert.pk}/acknowledge/", {"next": "//elsewhere.example"})
    assert (reply.url, Alert.objects.get().acknowledged_by) == (url_of(fallen), "user:sam")
    assert "was lost" not in read(staff, "/console/evaluations/")


def test_the_chart_has_each_weeks_live_run_beside_its_activity(workspace, fallen, ask):
    ask("When was the kettle descaled?")
    evaluate(workspace, policy=Policy(budget={"episodic": 1, "semantic": 1, "procedural": 1}))
    series = {one["name"]: one["y"] for one in chart_of(workspace).data}
    assert (series["Reached the prompt"], series["Alert"]) == ([1, 0.5], [0.5])
    assert [series[name][-2:] for name in ("Writes", "Archivings", "Recalls")] == [[0, 2], [0, 1], [0, 1]]


def test_a_second_click_queues_no_second_run(staff, fallen):
    first, second = (staff.post("/console/evaluations/run/").url for _ in range(2))
    assert first == second and Evaluation.objects.count() == 3
    assert "Waiting for a worker" in read(staff, first)


def test_questions_are_filtered_by_their_last_run_and_exported_as_filtered(staff, fallen):
    assert [one.query for one in listed(staff, "golden", result="failed")] == ["Where is the spare key?"]
    exported = staff.get("/console/golden/export.csv", {"result": "passed"}).text
    assert "kettle" in exported and "spare" not in exported


def test_a_question_is_written_extended_narrowed_and_deleted(staff, tell):
    key, kettle = tell(KEY, KETTLE)
    form = {"user_id": "ada", "query": "Where is the key?", "should": "spare key flowerpot"}
    assert "no user with exactly that id" in staff.post("/console/golden/new/", form | {"user_id": "Ada"}).text
    assert f"was taken to mean “{KEY}”" in words(staff.post("/console/golden/new/", form, follow=True).text)
    question = GoldenQuestion.objects.get()
    staff.post(url_of(question, "answers"), {"must_not": KETTLE})
    assert [(one.memory, one.forbidden) for one in question.expectations.all()] == [(key, False), (kettle, True)]
    for expectation in question.expectations.all():
        page = staff.post(url_of(question, "remove"), {"expectation": expectation.pk}, follow=True)
    assert "at least one answer" in page.text and question.expectations.get().memory == kettle
    assert "cannot be undone" in read(staff, url_of(question, "delete"))
    staff.post(url_of(question, "delete"))
    assert not GoldenSet.objects.exists()


def test_deleting_a_set_keeps_the_runs_figures(staff, fallen):
    url = f"/console/golden/sets/{GoldenSet.objects.get().pk}/delete/"
    assert "its 2 questions" in read(staff, url)
    staff.post(url)
    assert not GoldenQuestion.objects.exists() and "50% of the answers" in read(staff, url_of(fallen))


def test_an_upload_reports_by_row(staff, tell):
    def upload(text):
        return words(staff.post("/console/golden/upload/", {"file": SimpleUploadedFile("q.csv", text.encode())}).text)

    tell(KEY)
    page = upload(f"user_id;question;should\nada;Where is the key?;{KEY}\neve;Who?;x")
    assert "1 added" in page and "Row 3 user_id This workspace has no user" in page
    assert "No header was found" in upload("ada,Where?,m1")


def test_an_alert_and_its_run_read_in_chinese(staff, fallen):
    page = words(staff.get(url_of(fallen), headers={"Accept-Language": "zh-CN"}).text)
    assert "“进入提示词”从 1.00 降至 0.50。" in page
    assert "指标 均值 变化" in page


def test_on_the_overview_an_alert_comes_before_mere_warnings(staff, api, fallen):
    api.send("messages", {"user_id": "ada", "conversation_id": "c", "messages": [{"role": "cat", "content": "Hi"}]})
    page = read(staff, "/console/")
    assert page.index("golden questions got worse") < page.index("write was refused")
