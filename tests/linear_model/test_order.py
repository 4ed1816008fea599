"""A drift is followed, and a sorted table is no drift."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets

from benchmarks import sparse_data
from streamlearn.linear_model import (
    AdditiveRegressor,
    OutputCodeClassifier,
    SparseClassifier,
    SparseRegressor,
)
from streamlearn.linear_model._solvers.sampling import light_pairs
from streamlearn.penalties import L1, NonNegative
from tests.linear_model.test_far_values import LOSSES, progressive
from tests.linear_model.test_streams import learned, line


def flipped(n_after):
    X, y = line(5000 + n_after)
    y[5000:] -= 4 * X[5000:, 0]
    return X, y


@pytest.mark.parametrize(
    "model",
    [SparseRegressor(loss=loss) for loss in LOSSES if loss != "poisson"]
    + [AdditiveRegressor(), SparseRegressor(L1(0.01), forgetting="auto")],
    ids=repr,
)
@pytest.mark.parametrize("n_after", [1000, 5100])
def test_a_slope_that_flips_is_followed(model, n_after):
    X, y = flipped(n_after + 200)
    model = learned(model.clone(), X[:-200], y[:-200])
    assert np.median(np.abs(model.predict_many(X[-200:]) - y[-200:])) < 0.14  # noise gives 0.07
    assert model.chosen_forgetting < 1


@pytest.mark.parametrize(
    "options", [{"penalty": L1(0)}, {"solver": "covariance"}, {"forgetting": 1}]
)
def test_an_optimum_that_was_asked_for_is_that_of_all_the_rows(options):
    model = learned(SparseRegressor(**options), *flipped(1000))
    assert model.weights[0] == pytest.approx(2 - 4 / 6, abs=0.45) and model.chosen_forgetting == 1


def test_solve_goes_back_to_all_the_rows():
    model = learned(SparseRegressor(), *flipped(1000))
    assert model.weights[0] == pytest.approx(-2, abs=0.1)
    model.solve()
    assert model.weights[0] == pytest.approx(2 - 4 / 6, abs=0.1)


def test_a_drift_keeps_the_zeros_and_the_signs():
    model = learned(SparseRegressor(L1() + NonNegative([0])), *flipped(1000))
    assert model.weights == pytest.approx({1: -1}, abs=0.3)


CLASSIFIERS = [SparseClassifier(), SparseClassifier(solver="ftrl"), OutputCodeClassifier(seed=0)]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize("table", ["iris", "digits", "two long runs", "narrow classes", "words"])
def test_a_table_sorted_by_class_is_learned_nearly_as_well(model, table):
    if table == "iris":
        X_test, y_test = X, y = datasets.load_iris(return_X_y=True)
    elif table == "digits":
        X_test, y_test = X, y = datasets.load_digits(return_X_y=True)
    elif table == "two long runs":  # longer than all that a solver can hold
        X, y = line(24_000)
        X_test, y_test = X, y = X, y + np.random.default_rng(1).logistic(size=len(y)) > 1
    elif table == "narrow classes":  # each is far outside the range of the others
        rng = np.random.default_rng(0)
        y = rng.integers(4, size=6000)
        X = rng.normal(np.eye(4)[y], 0.03 + 0.5 * (rng.random((6000, 4)) < 0.1))
        X_test, y_test = X, y
    else:
        X, y, _ = sparse_data.many_classes(30, 2500)
        X = X + sparse.random_array(X.shape, density=0.01, rng=0)
        X, y, X_test, y_test = X[:1500], y[:1500], X[1500:], y[1500:]
    shuffled, in_order = (
        np.mean(learned(model.clone(), X[order], y[order]).predict_many(X_test) == y_test)
        for order in (np.random.default_rng(0).permutation(len(y)), np.argsort(y, kind="stable"))
    )
    assert in_order > shuffled - 0.04


def test_thinning_keeps_each_class_its_weight_and_a_rare_class_its_rows():
    rng = np.random.default_rng(0)
    kinds, weights = np.repeat([0.0, 1, 2], [900, 700, 20]), rng.uniform(1, 2, 1620)
    leaving, heirs = light_pairs(weights, kinds, rng, 400)
    assert len({*leaving, *heirs}) == 800 and (kinds[leaving] == kinds[heirs]).all()
    assert np.bincount(np.delete(kinds, leaving).astype(int)).tolist() == [600, 600, 20]


def test_a_table_sorted_by_its_target_is_no_drift():
    X, y = line(3000)
    y = y + np.random.default_rng(1).normal(size=3000)
    model = learned(SparseRegressor(), X[np.argsort(y)], np.sort(y))
    assert model.chosen_forgetting == 1 and np.std(model.predict_many(X) - y) < 1.1


def test_real_runs_of_a_class_are_followed():
    rng = np.random.default_rng(0)
    y = np.repeat(rng.random(60) < 0.5, 50)
    X = rng.normal(0.3 * y[:, None], 1, (3000, 3))
    assert np.mean(progressive(SparseClassifier(), X, y)[500:] == y[500:]) > 0.8  # X gives 0.6
