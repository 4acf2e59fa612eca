import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from layers.core import inference
from layers.language import model_cache
from layers.language.encoders import Embedder
from layers.language.model_cache import ModelPurpose, ModelUnavailable, obtain
from layers.language.runtime import BATCH_TOKENS, MOST_PADDING, batches


def test_a_translation_is_nearer_than_another_topic():
    query = inference.embedder().embed_query("I keep a cat.")
    cat, tax = inference.embedder().embed_passages(["我养了一只猫。", "The tax return is due."])
    assert query @ cat > 0.7 > 0.3 > query @ tax


def test_a_vector_does_not_depend_on_the_texts_in_its_batch():
    texts = ["Tea at four.", "我养了一只猫。", "def f(x): return 2", "The tax return is due on Friday."]
    assert len(list(batches([len(inference.embedder().tokenizer.encode(text).ids) for text in texts]))) < len(texts)
    for text, together in zip(texts, inference.embedder().embed_passages(texts), strict=True):
        assert inference.embedder().embed_passages([text])[0] @ together > 0.9995


def test_a_passage_lies_between_its_sentences_and_nearer_to_the_longer():
    short, long = "Tea at four.", "The tax return for last year is due at the end of January."
    whole, first, second = inference.embedder().embed_passages([f"{short} {long}", short, long])
    assert whole @ second > whole @ first > first @ second + 0.1


def test_neither_pleasantries_nor_wrapped_lines_move_a_passage():
    said = "The boiler in the cellar leaks."
    texts = [said, f"Hi there! {said} Thanks a lot!", said.replace("in the", "in\nthe")]
    plain, polite, wrapped = inference.embedder().embed_passages(texts)
    assert min(plain @ polite, plain @ wrapped) > 0.9995


def test_no_more_of_a_long_passage_is_read_than_the_model_would_read():
    (blend,) = inference.embedder().start_passages([" ".join(f"Box {n} is full." for n in range(2000))], {})
    assert sum(one.tokens for one in blend.sentences.values()) < inference.embedder().manifest.max_tokens + 10


@pytest.mark.parametrize("text", ["", " \n", "\u200b"])
def test_a_passage_without_a_sentence_still_has_a_direction(text):
    assert np.linalg.norm(inference.embedder().embed_passages([text])[0]) == pytest.approx(1, abs=1e-4)


@given(st.lists(st.integers(2, 300), max_size=60))
def test_every_text_is_in_one_batch_with_little_padding(lengths):
    found = list(batches(lengths))
    assert sorted(place for batch in found for place in batch) == list(range(len(lengths)))
    for batch in (batch for batch in found if len(batch) > 1):
        padded = len(batch) * max(lengths[place] for place in batch)
        assert padded <= min(BATCH_TOKENS, sum(lengths[place] for place in batch) + MOST_PADDING)


def test_the_reranker_prefers_the_answer():
    answer, other = inference.reranker().logits("Where do I live?", ["I live in Oslo.", "I like figs."])
    assert answer > other


def test_the_judges_odds_do_not_depend_on_the_pairs_in_its_batch():
    news = ["We moved to Oslo.", "My home is in Leeds.", "我喜欢吃无花果，也喜欢在周末去海边散步。", "far " * 200]
    together = inference.judge().odds(("I live in Leeds.", new) for new in news)
    alone = [inference.judge().odds([("I live in Leeds.", new)])[0] for new in news]
    assert np.allclose(together, alone, atol=0.03)
    assert [max(odds._fields, key=odds._asdict().get) for odds in alone[:3]] == ["replaces", "repeats", "stands_beside"]


@pytest.mark.filterwarnings("ignore")  # as the converter's own process does
def test_a_model_that_cannot_be_exported_runs_on_torch_in_the_same_space(tiny_embedder, tmp_path, monkeypatch):
    from layers.language import convert
    from layers.language.torch_models import Network

    in_16_bits = tmp_path / "published"
    Network(str(tiny_embedder), ModelPurpose.EMBEDDER).original.bfloat16().save(str(in_16_bits))
    folders = [tmp_path / "onnx", tmp_path / "torch"]
    for folder, allowed_error in zip(folders, [convert.GREATEST_RELATIVE_ERROR, 0], strict=True):
        monkeypatch.setattr(convert, "GREATEST_RELATIVE_ERROR", allowed_error)
        folder.mkdir()
        convert.convert(Network(str(in_16_bits), ModelPurpose.EMBEDDER), folder)

    assert [(folder / model_cache.GRAPH).exists() for folder in folders] == [True, False]
    assert "MatMulIntegerToFloat" in {node.op_type for node in onnx.load(folders[0] / model_cache.GRAPH).graph.node}
    assert not list(folders[1].glob("*.onnx"))
    fast, fallback = (Embedder(folder, threads=1) for folder in folders)
    assert fast.manifest.fingerprint == fallback.manifest.fingerprint
    assert fast.embed_query("green tea") @ fallback.embed_query("green tea") > 0.99


@pytest.mark.slow
def test_a_model_that_cannot_be_had_is_named_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelUnavailable, match=r"nobody/nothing.*network.*MEMORYHUB_EMBEDDER"):
        obtain(tmp_path, ModelPurpose.EMBEDDER, "nobody/nothing", print)
    assert not [path for path in (tmp_path / "models").iterdir() if path.is_dir()]


def test_a_run_that_fails_is_raised_to_each_caller_and_spoils_no_later_one(monkeypatch):
    embedder = inference.embedder()
    with monkeypatch.context() as patched:
        patched.setattr(embedder._runtime, "run", lambda batch: 1 / 0)
        for blend in embedder.start_passages(["Tea at four.", "Tea at five."], {}):
            with pytest.raises(ZeroDivisionError):
                blend.vector()
    assert len(embedder.embed_passages(["Tea at four."])) == 1
