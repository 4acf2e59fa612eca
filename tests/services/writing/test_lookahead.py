from collections import Counter

import pytest

from layers.core import inference, jobs
from layers.core.embeddings import Embeddings
from layers.core.models import Job, Passage
from services.writing import messages

SAID = ["The kettle is on the top shelf.", "The ladder is in the shed.", "The spare key is under the pot."]


@pytest.fixture
def embedded(monkeypatch):
    """How often a text has gone through the model."""
    embedder, counts = inference.embedder(), Counter()
    inference.domain_head()
    run = embedder._runtime.run
    monkeypatch.setattr(embedder._runtime, "run", lambda batch: counts.update(str(one) for one in batch) or run(batch))
    return lambda text: counts[str(embedder.tokenizer.encode(text))]


def test_the_next_jobs_texts_are_begun_early_and_embedded_once(post, embedded):
    first, *_ = [Job.objects.get(pk=post(text).job_id) for text in SAID]

    jobs.run_one_slice(first.workspace_id, first.end_user_id)
    assert first.end_user_id in [end_user_id for end_user_id, *_ in messages._begun]
    jobs.finish_jobs(first.workspace_id, first.end_user_id)

    assert [embedded(text) for text in SAID] == [1, 1, 1]
    passages = Passage.objects.filter(layer="episodic")
    assert len(passages) == len(SAID)
    for passage in passages:
        assert inference.embedder().embed_passages([passage.memory.text])[0] @ passage.vector > 0.999


def test_posts_of_one_message_are_begun_in_lots(post, monkeypatch):
    lots, start = [], Embeddings.start_sentences
    monkeypatch.setattr(
        Embeddings, "start_sentences", lambda self, texts: lots.append(len(texts)) or start(self, texts)
    )
    first, *_ = [Job.objects.get(pk=post(f"Box {number} is in the loft.").job_id) for number in range(24)]

    jobs.finish_jobs(first.workspace_id, first.end_user_id)

    assert lots == [15, 8]


def test_a_later_message_that_cannot_be_read_costs_an_earlier_one_nothing(post, monkeypatch):
    monkeypatch.setattr(messages, "strip_noise", lambda *_, **__: 1 / 0)
    first, _ = [Job.objects.get(pk=post(text).job_id) for text in SAID[:2]]
    jobs.run_one_slice(first.workspace_id, first.end_user_id)
    first.refresh_from_db()
    assert (first.state, first.failures) == ("done", 0)


def test_a_waiting_message_that_is_already_stored_is_not_embedded_again(post, embedded):
    first = Job.objects.get(pk=post(SAID[0]).job_id)
    jobs.finish_jobs(first.workspace_id, first.end_user_id)
    post(SAID[1])
    post(SAID[0], conversation="later")
    jobs.finish_jobs(first.workspace_id, first.end_user_id)
    assert Passage.objects.filter(layer="episodic").count() == 3
    assert [embedded(text) for text in SAID[:2]] == [1, 1]
