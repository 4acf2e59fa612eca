import copy

import numpy as np
import pytest

from layers.core import inference
from layers.language import heads
from layers.language.domains import DOMAINS
from layers.language.heads import DOMAIN, PLEASANTRY, load_head


@pytest.mark.parametrize("name", [DOMAIN, PLEASANTRY])
def test_the_shipped_weights_were_fitted_to_the_present_examples(name):
    wanted = heads.stamp(name, inference.embedder_identity())
    assert heads.stamp_of(heads.shipped(name)) == wanted, "run python -m layers.language.heads FOLDER"


def test_the_examples_teach_every_domain_and_no_other():
    assert set(inference.domain_head().labels) == set(DOMAINS)


def test_the_default_embedder_needs_no_fitting_and_is_not_loaded_for_it(tmp_path):
    load_head(DOMAIN, inference.embedder_identity(), lambda: pytest.fail("It was loaded."), tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_another_embedder_gets_a_head_of_its_own_fitted_once(tmp_path, monkeypatch):
    shipped, few = inference.domain_head(), heads.examples(DOMAIN)[::12]
    other = copy.copy(inference.embedder())
    other.manifest = other.manifest.model_copy(update={"fingerprint": "another"})
    monkeypatch.setattr(heads, "examples", lambda name: few)
    fitted = load_head(DOMAIN, other.manifest, lambda: other, tmp_path)
    assert not np.array_equal(fitted.weights, shipped.weights)

    again = load_head(DOMAIN, other.manifest, lambda: pytest.fail("It was fitted again."), tmp_path)
    assert np.array_equal(again.weights, fitted.weights)
