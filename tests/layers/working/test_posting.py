from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from django.db import connection

from layers.core.models import AuditEntry, Job
from layers.working.models import Message

pytestmark = pytest.mark.smoke

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)


def stored():
    return list(Message.objects.order_by("pk").values_list("text", flat=True))


def test_a_retry_is_a_duplicate_and_names_the_first_job(post):
    first, retry = (post({"id": "1", "text": "I ski."}) for _ in range(2))
    assert (retry.accepted, retry.duplicates, retry.job_id) == (0, 1, first.job_id)
    assert Job.objects.count() == 1


def test_an_id_belongs_to_its_conversation_and_user(post):
    places = [{}, {"conversation": "other"}, {"user": "Ada"}]
    assert [post({"id": "1", "text": "I ski."}, **place).accepted for place in places] == [1, 1, 1]


def test_an_id_repeated_within_a_post_counts_once(post):
    receipt = post({"id": "1", "text": "I ski."}, {"id": "1", "text": "I row."})
    assert (receipt.accepted, receipt.duplicates, stored()) == (1, 1, ["I ski."])


def test_a_retry_without_ids_is_harmless(post):
    post("I ski.", "I row.")
    assert post("I ski.", "I row.").duplicates == 2
    assert stored() == ["I ski.", "I row."]


def test_an_agent_may_resend_its_whole_history(post):
    history = ["I ski.", "I row.", "I sail.", "I dive."]
    for length in (1, 3, 4):
        post(*history[:length])
    assert stored() == history


def test_a_system_prompt_that_changes_each_turn_does_not_hide_a_resent_history(post):
    history = ["I ski.", "I row.", "I sail.", "I dive."]
    for end in range(1, 5):
        post({"role": "system", "text": f"Prompt {end}"}, *history[max(end - 2, 0) : end])
    assert [text for text in stored() if not text.startswith("Prompt")] == history


def test_one_answer_given_twice_under_one_time_is_two_messages_and_still_safe_to_retry(post):
    turns = [{"text": text, "at": NOON} for text in ("Any fish?", "No", "Any nuts?", "No")]
    assert [post(*turns).accepted for _ in range(2)] == [4, 0]


def test_the_same_exchange_after_another_recall_is_new(post, ask):
    replies = [{"role": "assistant", "text": "Added.", "trace_id": ask("coffee").trace.pk} for _ in range(2)]
    assert [post("One more coffee.", reply).accepted for reply in (*replies, replies[1])] == [2, 2, 0]


def test_words_said_again_later_are_a_new_message(post):
    for text in ("Again.", "I row.", "Again."):
        post(text)
    assert stored() == ["Again.", "I row.", "Again."]


def test_a_timed_message_without_an_id_is_known_wherever_it_stands(post):
    post({"text": "I ski.", "at": NOON})
    post("I row.")
    assert post({"text": "I ski.", "at": NOON}).duplicates == 1
    assert post({"text": "I ski.", "at": NOON.replace(day=2)}).accepted == 1


def test_the_audit_and_the_job_hold_neither_words_nor_the_user_id(tell):
    tell("I grow quinces.", user="user-5521")
    rows = str([*AuditEntry.objects.values(), *Job.objects.values()])
    assert "messages.post" in rows
    assert "quinces" not in rows
    assert "user-5521" not in rows


@pytest.mark.django_db(transaction=True)
def test_simultaneous_retries_store_one_message(post):
    def retry(_):
        try:
            return post({"id": "1", "text": "I ski."}).accepted
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(retry, range(6))) == 1
    assert stored() == ["I ski."]
