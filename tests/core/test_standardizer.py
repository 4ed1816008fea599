"""The standardizer, seen through the learners that use it."""

import numpy as np
import pytest

from streamlearn.linear_model import SparseClassifier
from streamlearn.structured import MultiLabelM3N


def test_its_moments_are_numpys_with_zeros_and_without_missing_values():
    rng, model = np.random.default_rng(0), SparseClassifier(solver="ftrl")
    X = rng.uniform(2, 5, (400, 5)) * (rng.random((400, 5)) < [1, 0.9, 0.6, 0.3, 0.05])
    X[rng.random(X.shape) < 0.1] = np.nan
    model.learn_many(X, np.arange(400) % 2)
    found = model._state.visit(lambda f: np.array(f.standardizer.moments())[:, f.features.slots()])
    X = X[:, model._state.features.names()]
    np.testing.assert_allclose(found, [np.nanmean(X, axis=0), np.nanstd(X, axis=0)], rtol=1e-12)


@pytest.mark.parametrize("row", [0, 4, 9, 10, 200])
@pytest.mark.parametrize("kind", [SparseClassifier, MultiLabelM3N])
def test_one_wild_value_cannot_erase_a_feature(kind, row):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y = X[:, :1] > 0
    X[row, 0] = 1e30
    (model := kind()).learn_many(X, y if kind is MultiLabelM3N else y[:, 0])
    assert np.mean(model.predict_many(X).ravel() == y.ravel()) > 0.95
