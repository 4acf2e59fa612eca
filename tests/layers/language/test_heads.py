import copy

import numpy as np
import pytest

from layers.core import inference
from layers.language.domains import DOMAINS
from layers.language.heads import fitting, load_heads, store
from layers.language.heads.examples import read_examples
from layers.language.statements.kinds import Kind


def test_the_shipped_heads_were_fitted_to_the_present_examples_and_cues():
    wanted = store.stamp(inference.embedder_identity())
    assert store.stamp_of(store.SHIPPED) == wanted, "run python -m layers.language.heads FOLDER"


def test_the_examples_teach_every_kind_and_domain_and_no_other():
    heads = inference.heads()
    assert set(heads.kind.labels) == set(Kind)
    assert set(heads.domain.labels) == set(DOMAINS)


def test_the_default_embedder_needs_no_fitting_and_is_not_loaded_for_it(tmp_path):
    load_heads(inference.embedder_identity(), lambda: pytest.fail("It was loaded."), tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_another_embedder_gets_heads_of_its_own_fitted_once(tmp_path, monkeypatch):
    other = copy.copy(inference.embedder())
    other.manifest = other.manifest.model_copy(update={"fingerprint": "another"})
    monkeypatch.setattr(fitting, "read_examples", lambda: read_examples()[::12])
    fitted = load_heads(other.manifest, lambda: other, tmp_path)
    assert not np.array_equal(fitted.lasting.weights, inference.heads().lasting.weights)

    monkeypatch.delattr(fitting, "fit_heads")
    assert np.array_equal(load_heads(other.manifest, lambda: other, tmp_path).lasting.weights, fitted.lasting.weights)
