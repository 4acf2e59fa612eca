import sys
from base64 import b64decode
from io import BytesIO
from pathlib import Path

import av
import numpy as np
import pytest
from django.utils import timezone
from PIL import Image

from layers.core import jobs
from layers.core.errors import HubError
from layers.core.jobs import finish_jobs, interrupt, retry
from layers.core.models import Job, Memory, Trace
from layers.working.models import Message
from services.media import file_types, job, ocr, speech, transcribing
from services.media.models import Attachment
from tests.support.llm import Raw
from tests.support.media import attach, audio_part, image_part, picture, read_files, spoken
from tests.support.tables import tables_holding

PNG = picture(size=(64, 64))
CHINESE_FONT = next(Path("/usr/share/fonts").rglob("*CJK*"), None)


def found(api, **ask):
    reply = api.send("search", {"user_id": "ada", **ask})
    assert reply.status_code == 200, reply.content
    return reply.json()["results"]


def texts():
    return {memory.extractor.partition(":")[0]: memory.text for memory in Memory.objects.all()}


def encoded(container, codec, seconds=1):
    with av.open(saved := BytesIO(), "w", format=container) as file:
        stream = file.add_stream(codec, rate=48_000)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 48_000 * seconds), np.int16), format="s16", layout="mono")
        frame.rate = 48_000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return saved.getvalue()


def test_writing_is_found_by_words_and_by_another_image(say, tell, api):
    tell("My sister teaches the cello.", "We went rowing on the lake.", conversation="other")
    (kept,) = say(image_part(picture("Boarding pass", "Flight LH441 to Lisbon")))["media"]
    read_files()
    best = found(api, query="Which flight did I take?")[0]
    assert best["text"] == "Text in an image → Boarding pass\nFlight LH441 to Lisbon"
    assert (best["extractor"].startswith("ocr:"), best["metadata"]) == (True, {"media_id": kept["id"]})
    assert Message.objects.get(files__isnull=False).outcome == "remembered"
    assert found(api, media=image_part(picture("Gate 7 for LH441", format="JPEG")))[0]["id"] == best["id"]


@pytest.mark.skipif(CHINESE_FONT is None, reason="no Chinese font is installed")
def test_chinese_writing_is_read():
    assert ocr.read(picture("成都到北京的火车票", font=CHINESE_FONT), threads=1) == "成都到北京的火车票"


def test_a_clip_is_found_by_words_and_by_another_clip(say, tell, api):
    tell("My sister teaches the cello.", "We went rowing on the lake.", conversation="other")
    say(audio_part(spoken("I have an appointment with the doctor tomorrow.")))
    read_files()
    best = found(api, query="When am I seeing my GP?")[0]
    assert (best["extractor"], "doctor" in best["text"]) == ("speech:openai/whisper-tiny", True)
    assert found(api, media=audio_part(spoken("When is my appointment with the doctor?")))[0]["id"] == best["id"]


@pytest.mark.parametrize(
    "container, codec", [("mp3", "mp3"), ("flac", "flac"), ("ogg", "libopus"), ("ipod", "aac"), ("webm", "libopus")]
)
def test_silence_has_no_words_in_any_format_and_a_long_clip_is_refused(container, codec):
    media, options = file_types.identify(encoded(container, codec, 2)), {"model": "", "threads": 1, "keep_alive": print}
    assert speech.transcribe(media, most_seconds=3, **options) == ""
    with pytest.raises(file_types.UnreadableMedia, match="longer than 1 seconds"):
        speech.transcribe(media, most_seconds=1, **options)


def test_a_long_clip_is_cut_in_a_pause_and_nothing_is_lost():
    sound = np.ones(70 * speech.RATE, np.float32)
    sound[27 * speech.RATE : 28 * speech.RATE] = 0
    windows = list(speech.windows(sound))
    assert (windows[0][-1], sum(map(len, windows)), max(map(len, windows)) <= speech.WINDOW) == (0, len(sound), True)


def test_a_photo_is_turned_upright():
    (exif := Image.Exif())[0x0112] = 6
    assert file_types.picture(picture(size=(80, 40), format="JPEG", exif=exif), pixels=10**6).size == (40, 80)


def test_words_do_not_wait_for_a_file(say, find):
    say("My sister teaches the cello.", image_part(PNG))
    attachment = Attachment.objects.get()
    finish_jobs(attachment.workspace_id, attachment.end_user_id)
    assert (attachment.job.lane, Attachment.objects.get().state) == (Job.Lane.MEDIA, "pending")
    assert "My sister teaches the cello." in find("cello")


def test_a_conversation_goes_on_after_a_file_whose_text_its_prompt_can_recall(say, tell, api, writing):
    writing("Your locker is number 52.")
    say("Keep this for me.", image_part(PNG))
    read_files()
    assert len(tell("My sister teaches the cello.")) == 1
    prompt = api.send("context", {"user_id": "ada", "conversation_id": "c", "query": "Which locker is mine?"}).json()
    assert "number 52" in str(prompt["messages"])
    assert api.send("conversation/close", {"user_id": "ada", "conversation_id": "c"}).status_code < 300
    read_files()


def test_without_the_extra_the_file_and_its_caption_are_kept_and_a_retry_reads_it(workspace, api, monkeypatch):
    monkeypatch.setattr(ocr, "_lines", lambda band, threads: [(0, "Locker 52")])
    data = picture("Locker 52")
    attachment = attach(workspace, data, caption="Pepper on the beach")
    with monkeypatch.context() as bare:
        bare.setitem(sys.modules, "rapidocr", None)
        with pytest.raises(HubError, match=r"pip install .*\[media\]"):
            read_files()
        assert "[media]" in api.read(f"media/{attachment.pk}").json()["error"]
        assert found(api, media=image_part(data))[0]["text"] == "Image → Pepper on the beach"
        reply = api.send("search", {"user_id": "ada", "media": image_part(PNG)})
        assert (reply.status_code, "[media]" in reply.json()["errors"][0]["detail"]) == (503, True)
        reply = api.send("search", {"user_id": "ada", "media": image_part(PNG, caption="Pepper")}).json()
        assert (len(reply["results"]), "[media]" in reply["media_error"]) == (1, True)
    retry(job=attachment.job, actor="test")
    read_files()
    assert Memory.objects.count() == 2
    assert texts() == {
        "caption": "Image → Pepper on the beach",
        "ocr": "Text in an image → Pepper on the beach\n\nLocker 52",
    }


def test_a_file_that_is_cut_off_or_kills_the_worker_fails_alone(say, monkeypatch):
    monkeypatch.setattr(ocr, "_lines", lambda band, threads: [(0, "Locker 52")])
    say(image_part(picture("Cut off")[:400]), image_part(PNG), image_part(picture("Locker 52")))
    Attachment.objects.filter(position=1).update(tries=job.MOST_TRIES)
    with pytest.raises(HubError, match="2 of 3 files"):
        read_files()
    errors = Attachment.objects.order_by("position").values_list("error", flat=True)
    assert list(errors) == ["The image is damaged or cut off.", job.GIVEN_UP, ""]


def test_deletions_while_a_file_is_read_cost_it_no_try(workspace, monkeypatch):
    attachment, readings = attach(workspace, PNG), []

    def interrupted(media):
        readings.append(media)
        if len(readings) <= job.MOST_TRIES:
            interrupt(workspace.pk, attachment.end_user_id)
        return "ocr:scripted", "Locker 52"

    monkeypatch.setattr(transcribing, "_writing", interrupted)
    read_files()
    assert Attachment.objects.get().state == "read"


def test_a_file_that_raises_each_time_is_given_up_on_after_three(workspace, monkeypatch):
    attach(workspace, PNG)
    monkeypatch.setattr(job, "read", lambda media, **options: 1 / 0)
    monkeypatch.setattr(jobs.time, "sleep", lambda seconds: Job.objects.update(due_at=timezone.now()))
    with pytest.raises(HubError, match="1 of 1 files"):
        read_files()
    assert Attachment.objects.values_list("state", "tries").get() == ("failed", 3)


def test_a_file_without_text_says_so_and_is_no_query(workspace, api, writing):
    attach(workspace, PNG)
    read_files()
    assert (Attachment.objects.get().state, Message.objects.get().outcome) == ("no_text", "no_text")
    for ask, field in [({"media": image_part(PNG)}, "media"), ({"media": 5}, "media"), ({}, "query")]:
        assert api.send("recall", {"user_id": "ada", **ask}).json()["errors"][0]["attr"] == field


def test_writing_makes_no_card_since_it_need_not_be_the_users(workspace, writing):
    writing("I am allergic to peanuts.")
    attach(workspace, PNG)
    read_files()
    assert list(Memory.objects.values_list("kind", flat=True)) == ["observation"]


def test_an_encrypted_files_text_is_nowhere_in_the_clear_nor_sent_to_the_llm(workspace, api, writing, llm):
    writing("Zorblax clinic")
    attachment = attach(workspace, PNG, caption="Quuxley's letter", sensitivity="high")
    read_files()
    api.send("recall", {"user_id": "ada", "media": image_part(PNG), "sensitivity": "high"})
    assert (len(texts()), Trace.objects.get().query, attachment.fingerprint) == (2, "Zorblax clinic", "")
    assert tables_holding("zorblax") == tables_holding("quuxley") == llm.requests == []


def test_a_password_in_a_picture_is_removed_and_keeps_the_picture_from_the_llm(workspace, writing, llm):
    writing("Guest wifi\npassword: Tr0ub4dor-77x")
    attach(workspace, PNG)
    read_files()
    assert "Guest wifi" in texts()["ocr"]
    assert tables_holding("Tr0ub4dor") == llm.requests == []


def test_the_llm_describes_a_photo_without_seeing_its_metadata(workspace, api, writing, llm):
    llm.says("image", {"description": "A brown dog runs along a beach."})
    (exif := Image.Exif())[0x010F] = "Zorblax camera"
    attach(workspace, picture(format="JPEG", exif=exif))
    read_files()
    best = found(api, query="my puppy by the sea")[0]
    assert (best["text"], best["extractor"]) == ("Image → A brown dog runs along a beach.", "llm:scripted")
    assert b"Zorblax" not in b64decode(llm.requests[0]["image"].partition(",")[2])


def test_an_llm_that_cannot_see_costs_no_other_text(workspace, writing, llm, settings):
    llm.says("image", Raw(400))
    writing("Locker 52")
    attachment = attach(workspace, PNG)
    with pytest.raises(HubError, match="MEMORYHUB_LLM_VISION"):
        read_files()
    settings.MEMORYHUB_LLM_VISION = False
    retry(job=attachment.job, actor="test")
    read_files()
    assert (Attachment.objects.get().state, Memory.objects.count()) == ("read", 1)
