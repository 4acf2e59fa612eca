import pytest
from cryptography.fernet import Fernet
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import connection

from dashboard.display import url_of
from layers.core.models import Memory, UserKey, encryption
from layers.working.models import Message
from tests.support.tables import tables_holding

SAID = "My therapist is called Quillfeather."


@pytest.fixture(autouse=True)
def own_home(settings, tmp_path):
    settings.MEMORYHUB_HOME = tmp_path


def read_after_a_restart():
    encryption._cipher.cache_clear()
    return {message.text for message in Message.objects.all()}


def test_a_rotation_of_the_file_keeps_every_text_readable_and_can_drop_the_old_key(post):
    for user in ("ada", "bo"):
        post(SAID, user=user, sensitivity="high")
    (first,) = encryption.keys()
    assert encryption.file().stat().st_mode & 0o077 == 0
    assert tables_holding(first) == tables_holding("quillfeather") == []
    assert len(set(Message.objects.values_list("digest", flat=True))) == 2

    call_command("rotate_master_key")
    assert encryption.keys()[1:] == [first] and read_after_a_restart() == {SAID}
    call_command("rotate_master_key", "--drop-old")
    (last,) = encryption.keys()
    assert last != first and read_after_a_restart() == {SAID}


def test_a_rotation_of_the_variable_moves_every_key_under_its_first(post, settings):
    old, new = Fernet.generate_key().decode(), Fernet.generate_key().decode()
    settings.MEMORYHUB_MASTER_KEY = [old]
    post(SAID, sensitivity="high")
    settings.MEMORYHUB_MASTER_KEY = [new, old]
    call_command("rotate_master_key")
    settings.MEMORYHUB_MASTER_KEY = [new]
    assert read_after_a_restart() == {SAID} and not encryption.file().exists()


def test_without_the_master_key_the_hub_says_so_and_loses_nothing(tell, api, client):
    (episode,) = tell(SAID, sensitivity="high")
    tell("I keep bees.", user="bo")
    kept = encryption.file().rename(encryption.file().with_name("elsewhere"))
    encryption._cipher.cache_clear()

    answers = [
        api.send("recall", {"user_id": "ada", "query": "Who is my therapist?"}),
        api.send("memories", {"user_id": "cy", "text": SAID, "sensitivity": "high"}),
    ]
    client.force_login(User.objects.create_superuser("root"))
    answers.append(client.get(url_of(episode), follow=True))
    assert all(one.status_code == 503 and "MEMORYHUB_MASTER_KEY" in one.text for one in answers)
    assert "bees" in api.send("recall", {"user_id": "bo", "query": "What do I keep?"}).json()["context"]
    with pytest.raises(CommandError, match="Nothing was changed"):
        call_command("rotate_master_key")
    assert not encryption.file().exists() and UserKey.objects.count() == 1

    kept.rename(encryption.file())
    assert Memory.objects.get(pk=episode.pk).text == SAID


def test_text_that_looks_encrypted_is_only_text(tell, ask, api):
    tell(SAID, user="bo", sensitivity="high")
    with connection.cursor() as sql:
        sql.execute("SELECT text FROM working_message")
        (ciphertext,) = sql.fetchone()
    texts = [ciphertext, f"{encryption.MARK}: I keep bees.", f"I row. {encryption.MARK}x:" + "o" * 997]
    episodes = tell(*texts)
    assert [one["text"] for one in api.read("messages", user_id="ada").json()["results"]] == texts[::-1]
    assert texts[1] in [api.read(f"memories/{one.pk}").json()["text"] for one in episodes]
    recalled = ask("And what about them?", conversation_id="c")
    assert "Quillfeather" not in recalled.context + recalled.trace.rewritten_query
