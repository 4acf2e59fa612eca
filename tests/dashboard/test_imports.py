import pytest
from django.urls import reverse
from django.utils import translation

from dashboard.display import url_of
from layers.working.models import Message
from services.forgetting.erasing import erase_user
from services.transfer.models import Import
from tests.dashboard.pages import read
from tests.support.folders import foreign
from tests.support.imports import CHATS, SAID_IN, as_upload, finished, notes, upload

KEY = "sk-" + "a1B2c3D4" * 6
SHEET = "user_id,question,should\nada,Why?,m1\n"


@pytest.fixture(autouse=True)
def own_files(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path


def test_a_file_is_previewed_confirmed_and_reported(staff, workspace):
    text = CHATS + f"third,user,<b>Use</b> the key {KEY},2023-01-01\n"
    url = staff.post("/console/imports/new/", {"file": as_upload(text)})["Location"]
    assert "Reading the file" in read(staff, url)
    run = finished(Import.objects.get())
    preview = read(staff, url)
    assert "Conversations 3 Messages 4" in preview and "Messages with no text" in preview
    assert "My dog is called Zorblax." in preview and "<b>Use</b>" in preview and KEY not in preview
    assert "required" in str(staff.post(url, {}).context["form"].errors)
    assert [staff.post(url, {"user_id": "ada"}).status_code for _ in range(2)] == [302, 302]
    finished(run)
    assert "4 Messages added 0 Already here" in read(staff, url)


def test_a_file_whose_dates_are_unclear_is_read_once_the_form_says_how(staff, workspace):
    def sent(dates):
        staff.post(
            "/console/imports/new/", {"file": as_upload("role;content;date\nuser;Hi;05/03/2024\n"), "dates": dates}
        )
        return finished(Import.objects.latest("created_at"))

    assert "in the form" in sent("").error
    assert [sent(dates).found["first_at"][:10] for dates in ("day-first", "month-first")] == [
        "2024-03-05",
        "2024-05-03",
    ]


def test_a_files_faults_are_told_in_the_language_of_whoever_sent_it(staff, workspace):
    def send(text):
        return staff.post("/console/imports/new/", {"file": as_upload(text)}, headers={"Accept-Language": "zh-CN"})

    assert "它既不是 JSON" in send("<html>").text
    send("角色,内容,时间\n用户,你好,05/03/2024\n")
    translation.deactivate()  # the worker serves no request
    assert "第 2 行：无法判断日期" in finished(Import.objects.get()).error


def test_an_unknown_file_is_refused_and_an_upload_can_be_discarded(staff, workspace):
    assert "neither JSON nor CSV" in staff.post("/console/imports/new/", {"file": as_upload("<html>")}).text
    run = upload(workspace)
    staff.post(url_of(run, "cancel"))
    assert "nothing was stored" in read(staff, url_of(finished(run)))


def test_the_preview_asks_who_an_unknown_speaker_is_before_it_can_be_confirmed(staff, workspace):
    run = finished(upload(workspace, "sender,content\nAda,I love figs.\n<b>Aria</b>,I love plums.\n"))
    url = url_of(run)
    assert "Who is “<b>Aria</b>”?" in read(staff, url)
    form = staff.post(url, {"answering": "1"}).context["form"]
    assert len(form.errors) == 2
    answers = dict(zip(form.fields, ["user", "assistant"], strict=True), answering="1")
    for _ in ("a click", "a second click"):
        staff.post(url, answers)
        assert finished(run).state == "ready"
    staff.post(url, {"user_id": "ada"})
    assert finished(run).counts == {"messages": 2}
    assert list(Message.objects.filter(role="user").values_list("text", flat=True)) == ["I love figs."]


def test_an_import_that_has_lost_its_name_can_still_be_opened(staff, workspace):
    run = finished(upload(workspace, notes(ada="I love figs.")))
    erase_user(workspace=workspace, user_id="ada", actor="test")
    for page in (read(staff, url_of(run)), read(staff, "/console/imports/")):
        assert "(name erased)" in page and "history.csv" not in page and "figs" not in page


def test_the_preview_shows_its_encoding_and_is_read_again_in_another(staff, workspace):
    said = SAID_IN["cp1250"]
    file = as_upload(f"role,content\nuser,Hi\nassistant,Hello\nuser,{said} {KEY}\n", encoding="cp1250")
    url = staff.post("/console/imports/new/", {"file": file, "encoding": "cp1252"})["Location"]
    run = finished(Import.objects.get())
    page = read(staff, url)
    assert "Read as Windows-1252" in page and "øízek" in page and KEY not in page
    refused = staff.post(url_of(run, "encoding"), {"encoding": "utf-8"}, follow=True)
    assert "Line 4 is not text in UTF-8" in refused.text and finished(run).state == "ready"
    staff.post(url_of(run, "encoding"), {"encoding": "cp1250"})
    finished(run)
    page = read(staff, url)
    assert "Read as Windows-1250" in page and said in page


def test_the_forms_for_skills_and_golden_questions_take_an_encoding(staff, workspace):
    for page, text in [("admin:procedural_skill_import", foreign()), ("admin:evaluation_goldenquestion_upload", SHEET)]:
        assert (
            "was read as Mac Roman"
            in staff.post(reverse(page), {"file": as_upload(text), "encoding": "mac-roman"}).text
        )
