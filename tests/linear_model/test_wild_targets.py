import numpy as np

from streamlearn.linear_model import SparseRegressor


def test_ftrl_shrugs_off_a_wild_target():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 30))
    y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=len(X))
    y[100] = 1e9
    model = SparseRegressor(solver="ftrl")
    model.learn_many(X, y)
    excess_error = np.mean((model.predict_many(X) - 2 * X[:, 0] + X[:, 1]) ** 2)
    assert excess_error < 0.05  # against noise of variance 1
