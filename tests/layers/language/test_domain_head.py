import copy

import numpy as np
import pytest

from layers.core import inference
from layers.language import domain_head
from layers.language.domain_head import load_domain_head
from layers.language.domains import DOMAINS


def test_the_shipped_weights_were_fitted_to_the_present_examples():
    wanted = domain_head.stamp(inference.embedder_identity())
    assert domain_head.stamp_of(domain_head.SHIPPED) == wanted, "run python -m layers.language.domain_head FOLDER"


def test_the_examples_teach_every_domain_and_no_other():
    assert set(inference.domain_head().labels) == set(DOMAINS)


def test_the_default_embedder_needs_no_fitting_and_is_not_loaded_for_it(tmp_path):
    load_domain_head(inference.embedder_identity(), lambda: pytest.fail("It was loaded."), tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_another_embedder_gets_a_head_of_its_own_fitted_once(tmp_path, monkeypatch):
    shipped, few = inference.domain_head(), domain_head.examples()[::12]
    other = copy.copy(inference.embedder())
    other.manifest = other.manifest.model_copy(update={"fingerprint": "another"})
    monkeypatch.setattr(domain_head, "examples", lambda: few)
    fitted = load_domain_head(other.manifest, lambda: other, tmp_path)
    assert not np.array_equal(fitted.weights, shipped.weights)

    again = load_domain_head(other.manifest, lambda: pytest.fail("It was fitted again."), tmp_path)
    assert np.array_equal(again.weights, fitted.weights)
