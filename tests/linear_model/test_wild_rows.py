"""One bad row cannot break a regressor, and honest surprises are still learned."""

import pickle

import numpy as np
import pytest

from streamlearn.linear_model import AdditiveRegressor, SparseMultiTargetRegressor, SparseRegressor
from streamlearn.penalties import L1, TreeLasso
from tests.linear_model.test_shards import merged
from tests.linear_model.test_streams import learned, line
from tests.support.contract import assert_same_state

MODELS = {
    "default": SparseRegressor(),
    "ftrl": SparseRegressor(solver="ftrl"),
    "additive": AdditiveRegressor(),
}


def error(model):
    X, y = line(500, seed=1)
    return np.sqrt(np.mean((model.predict_many(X).ravel() - y) ** 2))


@pytest.mark.parametrize("row", [0, 7, 12, 1000])
@pytest.mark.parametrize("size", [-1e4, 1e30])
@pytest.mark.parametrize(
    ("name", "where"),
    [(name, "target") for name in MODELS] + [("default", "feature"), ("ftrl", "feature")],
)
def test_a_wild_value_does_no_harm(name, where, size, row):
    X, y = line(2000)
    (y if where == "target" else X[:, 0])[row] = size
    assert error(learned(MODELS[name].clone(), X, y)) < 0.15  # the noise is 0.1


def test_a_sensor_that_drops_to_zero_for_a_while_does_no_harm():
    X, y = line(2000)
    X[:, 0] += 1e4
    X[500:510, 0] = 0
    assert learned(SparseRegressor(), X, y).weights[0] == pytest.approx(2, abs=0.02)


def test_a_lasting_change_of_scale_is_learned():
    X, y = line(2000)
    X[:500] *= 1e-6
    y[:500] = 0
    assert error(learned(SparseRegressor(), X, y)) < 0.11


def test_heavy_tails_cost_few_rows():
    X = np.random.default_rng(0).lognormal(0, 2, (400, 300))
    model = learned(SparseRegressor(), X, X[:, 0])
    assert model._learned()["rows"] > 385


@pytest.mark.parametrize("model", [SparseRegressor(L1(0)), SparseRegressor(solver="covariance")])
def test_an_exact_model_keeps_every_row(model):
    X, y = line(200)
    y[[3, 100]] = 1e6
    model = learned(model.clone(), X, y)
    assert model.predict_many(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("model", [*MODELS.values(), SparseMultiTargetRegressor(TreeLasso())])
def test_a_copy_resumes_through_a_new_start(model):
    X, y = line(300)
    y[[2, 50]] = 1e9
    y = y[:, None] if isinstance(model, SparseMultiTargetRegressor) else y
    twin = pickle.loads(pickle.dumps(learned(model.clone(), X[:11], y[:11])))
    assert_same_state(learned(model.clone(), X, y), learned(twin, X[11:], y[11:]))


def test_a_merged_model_is_still_on_its_guard():
    X, y = line(2000)
    model = merged(SparseRegressor(), [(X[i::2], y[i::2]) for i in range(2)])
    model.learn_one({0: 1e9}, 0.0)
    assert error(learned(model, X, y)) < 0.11
