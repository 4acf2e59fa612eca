import pytest

from services.recall import query
from tests.support.llm import ScriptedLlm


@pytest.fixture
def llm(settings, monkeypatch):
    server = ScriptedLlm()
    settings.MEMORYHUB_LLM_URL, settings.MEMORYHUB_LLM_MODEL, settings.MEMORYHUB_LLM_KEY = server.url, "scripted", "k"
    monkeypatch.setattr(query, "_resting_until", 0)
    yield server
    server.stop()
