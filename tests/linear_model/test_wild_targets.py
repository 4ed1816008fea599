import numpy as np
import pytest

from streamlearn.linear_model import SparseRegressor


def test_ftrl_shrugs_off_a_wild_target():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 30))
    y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=len(X))
    y[100] = 1e9
    model = SparseRegressor(solver="ftrl")
    model.learn_many(X, y)
    assert [model.weights[0], model.weights[1], model.intercept] == pytest.approx(
        [2, -1, 0], abs=0.1
    )
