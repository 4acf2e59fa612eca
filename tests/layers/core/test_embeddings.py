import shutil
from io import StringIO

import pytest
from django.conf import settings as live_settings
from django.core.management import call_command

from layers.core import passages
from layers.core.embeddings import current_space, open_space
from layers.core.errors import EmbedderMismatch
from layers.core.models import Job, Passage
from layers.language.model_cache import ModelPurpose, obtain


@pytest.fixture(scope="module")
def other_embedder(tiny_embedder):
    folder = obtain(live_settings.MEMORYHUB_CACHE, ModelPurpose.EMBEDDER, str(tiny_embedder), print)
    yield str(tiny_embedder)
    shutil.rmtree(folder)
    folder.with_name(f"{folder.name}.lock").unlink(missing_ok=True)


def test_a_text_that_its_owner_has_stored_is_not_embedded_again(tell):
    for conversation, user in [("1", "ada"), ("2", "ada"), ("1", "bo")]:
        tell("I keep bees on the roof.", conversation=conversation, user=user)
    counts = [
        (job.counts["embeddings_computed"], job.counts["embeddings_cached"]) for job in Job.objects.order_by("id")
    ]
    assert counts == [(1, 0), (0, 1), (1, 0)]
    assert len({str(vector) for vector in Passage.objects.values_list("vector", flat=True)}) == 1


def test_an_empty_store_takes_any_embedder(db, settings, other_embedder):
    first = current_space()
    settings.MEMORYHUB_EMBEDDER = other_embedder
    assert current_space() != first


def test_another_embedder_is_refused_until_an_interrupted_reembed_has_been_resumed(
    tell, find, api, settings, other_embedder, monkeypatch
):
    tell("I keep bees on the roof.", "My sister teaches the cello.", "The boiler was serviced.")
    settings.MEMORYHUB_EMBEDDER = other_embedder
    refusal = api.send("recall", {"user_id": "ada", "query": "bees"})
    assert refusal.status_code == 503
    assert "memoryhub reembed" in refusal.text

    monkeypatch.setattr(passages, "BATCH", 2)
    next(passages.reembed(open_space()))
    with pytest.raises(EmbedderMismatch, match="unfinished"):
        find("bees")

    call_command("reembed", stdout=(said := StringIO()))
    assert f"Embedded {Passage.objects.count() - 2} passages" in said.getvalue()
    assert {len(vector) for vector in Passage.objects.values_list("vector", flat=True)} == {32}
    assert find("cello")[0] == "My sister teaches the cello."
