from base64 import b64decode, b64encode, urlsafe_b64encode
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from memoryhub.database import database_settings
from memoryhub.environment import StartupError, read_environment
from memoryhub.home import Home


def test_debug_is_off_and_threads_are_capped_by_default():
    environment = read_environment({})

    assert not environment.debug
    assert 1 <= environment.threads <= 4


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MEMORYHUB_THREADS", "many"),
        ("MEMORYHUB_THREADS", "0"),
        ("MEMORYHUB_DEBUG", "perhaps"),
        ("MEMORYHUB_SECRET_KEY", "hunter2"),
    ],
)
def test_a_bad_value_is_refused_by_its_name(name, value):
    with pytest.raises(StartupError, match=name) as refusal:
        read_environment({name: value})

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("URL", "", "Set both"),
        ("MODEL", "", "Set both"),
        ("URL", "llm.example/v1", "http://"),
        ("URL", "https://ada:hunter2@llm.example/v1", "password"),
        ("URL", "https://llm.example/v1/chat/completions", "the part before"),
        ("URL", "https://llm.example/v1?key=hunter2", "the part before"),
        ("KEY", "Bearer hunter2", "the key alone"),
        ("KEY", "hunter2\n", "line breaks"),
        ("TIMEOUT", "0", "greater than 0"),
        ("TIMEOUT", "nan", "600"),
        ("REPLY_TOKENS", "many", "integer"),
        ("CONCURRENCY", "33", "32"),
    ],
)
def test_a_bad_llm_setting_is_refused_with_advice_and_without_the_key(name, value, advice):
    sound = {"MEMORYHUB_LLM_URL": "https://llm.example/v1", "MEMORYHUB_LLM_MODEL": "m", "MEMORYHUB_LLM_KEY": "hunter2"}

    with pytest.raises(StartupError, match=f"MEMORYHUB_LLM_{name}.*{advice}") as refusal:
        read_environment(sound | {f"MEMORYHUB_LLM_{name}": value})

    assert "hunter2" not in f"{refusal.value} {read_environment(sound)!r}"


def test_empty_means_the_default_except_that_it_turns_the_reranker_off():
    environment = read_environment({"MEMORYHUB_EMBEDDER": "", "MEMORYHUB_HOME": "", "MEMORYHUB_RERANKER": ""})

    assert environment == read_environment({}).model_copy(update={"reranker": ""})


def test_a_relative_home_is_made_absolute():
    assert read_environment({"MEMORYHUB_HOME": "data"}).home == Path("data").resolve()


def test_a_database_url_keeps_its_options():
    url = "postgres://ada:p%20w@db/hub?sslmode=require&options=-c%20work_mem%3D8MB"

    database = database_settings(url=url, home=Home(Path("unused")))

    assert database["PASSWORD"] == "p w"
    assert database["OPTIONS"]["sslmode"] == "require"
    assert database["OPTIONS"]["options"] == "-c jit=off -c work_mem=8MB"


@pytest.mark.parametrize(
    "url", ["mysql://ada:hunter2@db/hub", "postgres://ada:hunter2@db", "postgres://ada:hunter2/x@db/hub", "hunter2"]
)
def test_an_unusable_database_url_is_refused_without_being_repeated(url):
    with pytest.raises(StartupError, match="DATABASE_URL") as refusal:
        database_settings(url=url, home=Home(Path("unused")))

    assert "hunter2" not in str(refusal.value)


def test_a_master_key_works_as_openssl_prints_it():
    printed = b64encode(bytes([0xFB, 0xFF] * 16)).decode()
    assert {"+", "/"} <= set(printed)
    (key,) = read_environment({"MEMORYHUB_MASTER_KEY": printed}).master_key
    assert Fernet(key).decrypt(Fernet(urlsafe_b64encode(b64decode(printed))).encrypt(b"text")) == b"text"
