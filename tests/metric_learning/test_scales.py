import numpy as np

from streamlearn.metric_learning import MDML


def test_lazy_moments_match_numpy_on_sparse_rows_with_gaps():
    rng = np.random.default_rng(0)
    X = (5 + rng.normal(size=(400, 4))) * (rng.random((400, 4)) < [1, 0.9, 0.7, 0.6])
    X[rng.random(X.shape) < 0.1] = np.nan
    X[-1] = 5
    model = MDML()
    model.learn_many(X, [0] * len(X))  # with one class, only the scales learn
    weights = (1 - 1 / 5000) ** np.arange(len(X))[::-1, None] * ~np.isnan(X)
    mean = np.nansum(weights * X, axis=0) / weights.sum(axis=0)
    variance = np.nansum(weights * (X - mean) ** 2, axis=0) / weights.sum(axis=0)
    np.testing.assert_allclose(model.transform_many(X[-1:])[0], (5 - mean) / np.sqrt(variance))
