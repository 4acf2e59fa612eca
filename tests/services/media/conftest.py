import pytest

from services.media import transcribing


@pytest.fixture(autouse=True)
def stored(settings, tmp_path):
    """The files on disk."""
    settings.MEDIA_ROOT, settings.MEMORYHUB_WHISPER = tmp_path, "openai/whisper-tiny"
    settings.MEMORYHUB_THREADS = 1  # on a busy machine, a second thread mostly spins
    return lambda: [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.fixture
def writing(monkeypatch):
    """Sets what OCR finds, for the tests that are not about OCR and should not wait for it."""

    def finds(text):
        monkeypatch.setattr(transcribing, "_writing", lambda media: ("ocr:scripted", text))

    finds("")
    return finds


@pytest.fixture
def say(api):
    def say(*parts, user_id="ada", **post):
        messages = [{"role": "user", "content": list(parts)}]
        reply = api.send("messages", {"user_id": user_id, "conversation_id": "c", "messages": messages, **post})
        assert reply.status_code == 202, reply.content
        return reply.json()

    return say
