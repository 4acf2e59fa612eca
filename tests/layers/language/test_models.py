import numpy as np
import pytest

from layers.core import inference
from layers.language import manifest
from layers.language.catalog import obtain
from layers.language.embedder import Embedder
from layers.language.errors import ModelUnavailable
from layers.language.manifest import Purpose


def test_a_translation_is_nearer_than_another_topic():
    query = inference.embedder().embed_query("I keep a cat.")
    cat, tax = inference.embedder().embed_passages(["我养了一只猫。", "The tax return is due."])
    assert query @ cat > 0.7 > 0.3 > query @ tax


def test_a_vector_does_not_depend_on_the_texts_beside_it():
    (alone,) = inference.embedder().embed_passages(["Tea at four."])
    _, together = inference.embedder().embed_passages(["A much longer text about other things. " * 9, "Tea at four."])
    assert np.array_equal(alone, together)


def test_the_reranker_prefers_the_answer():
    answer, other = inference.reranker().logits("Where do I live?", ["I live in Oslo.", "I like figs."])
    assert answer > other


@pytest.mark.filterwarnings("ignore")  # as the converter's own process does
def test_a_model_that_cannot_be_exported_runs_on_torch_in_the_same_space(tiny_embedder, tmp_path, monkeypatch):
    from layers.language import convert
    from layers.language.network import Network

    folders = [tmp_path / "onnx", tmp_path / "torch"]
    for folder, allowed_error in zip(folders, [convert.GREATEST_RELATIVE_ERROR, 0], strict=True):
        monkeypatch.setattr(convert, "GREATEST_RELATIVE_ERROR", allowed_error)
        folder.mkdir()
        convert.convert(Network(str(tiny_embedder), Purpose.EMBEDDER), folder)

    assert [(folder / manifest.GRAPH).exists() for folder in folders] == [True, False]
    fast, fallback = (Embedder(folder, threads=1) for folder in folders)
    assert fast.manifest.fingerprint == fallback.manifest.fingerprint
    assert fast.embed_query("green tea") @ fallback.embed_query("green tea") > 0.99


def test_a_model_that_cannot_be_had_is_named_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelUnavailable, match=r"nobody/nothing.*network.*MEMORYHUB_EMBEDDER"):
        obtain(tmp_path, Purpose.EMBEDDER, "nobody/nothing", print)
    assert not [path for path in (tmp_path / "models").iterdir() if path.is_dir()]
