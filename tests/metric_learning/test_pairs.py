"""Feedback on pairs, numeric targets, and the mean of the iterates."""

import warnings

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from streamlearn.metric_learning import ITML, MDML, POLA
from tests.support.contract import assert_same_state


def matches(n, seed, noise=0.1, share=0.5):
    """A match is a noisy copy in the first three features. The other five say nothing."""
    rng = np.random.default_rng(seed)
    X, Z, y = *rng.normal(size=(2, n, 8)), rng.random(n) < share
    Z[y, :3] = X[y, :3] + rng.normal(0, noise, (y.sum(), 3))
    return X, Z, y


def accuracy(model):
    return np.mean(
        [model.predict_pair(x, z) == y for x, z, y in zip(*matches(500, 1), strict=True)]
    )


@pytest.mark.parametrize("kind", [MDML, ITML, POLA])
@pytest.mark.parametrize("first", [True, False])
def test_pairs_grouped_by_label_are_as_good_as_shuffled_ones(kind, first):
    (X, Z, y), shuffled, grouped = matches(2000, 0), kind(), kind()
    order = np.argsort(y != first, kind="stable")
    shuffled.learn_pairs(X, Z, y)
    grouped.learn_pairs(X[order], Z[order], y[order])
    assert accuracy(grouped) > accuracy(shuffled) - 0.05 > 0.85


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_pair_probabilities_are_calibrated(share):
    (model := MDML()).learn_pairs(*matches(500, 0, 0.4, share))
    X, Z, y = matches(4000, 1, 0.4, share)
    p = np.zeros(len(y))
    for i, (x, z) in enumerate(zip(X, Z, strict=True)):
        p[i] = model.predict_proba_pair(x, z)[True]
        model.learn_pair(x, z, y[i])
    gaps = [p[part].mean() - y[part].mean() for part in np.array_split(np.argsort(p), 10)]
    assert np.abs(gaps).mean() < 0.035  # the expected calibration error
    assert np.mean((p - y) ** 2) < 0.7 * y.var()
    assert MDML().predict_proba_pair(X[0], Z[0]) == {False: 0.5, True: 0.5}


def test_zero_means_dissimilar():
    (X, Z, y), flags, numbers = matches(50, 0), MDML(), MDML()
    flags.learn_pairs(X, Z, y)
    numbers.learn_pairs(X, Z, y.astype(int))
    assert_same_state(flags, numbers)


def test_a_numeric_target_teaches_the_metric():
    X = np.random.default_rng(0).normal(size=(2500, 12))
    y, model = np.sin(X[:, 3]) + X[:, 7] / 2, MDML(n_components=2, task="regression")
    model.learn_many(X[:2000], y[:2000])
    points = model.transform_many(X)
    assert KNeighborsRegressor().fit(points[:2000], y[:2000]).score(points[2000:], y[2000:]) > 0.95


@pytest.mark.parametrize("y", [np.arange(300) / 7, np.arange(300)])
def test_quantities_taken_for_classes_warn_once(y):
    model = MDML()
    with pytest.warns(UserWarning, match='task="regression"') as caught:
        for value in y:
            model.learn_one({"a": value % 2}, value)
    assert len(caught) == 1


def test_numbered_classes_do_not_warn():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        MDML().learn_many(np.ones((300, 1)), np.arange(300.0) % 150)


def test_the_average_is_the_weighted_mean_of_the_iterates():
    plain, averaged = (
        MDML.published("logistic", "frobenius", 0.05, 0, average=a) for a in (False, True)
    )
    matrices = []
    for x, z, y in zip(*matches(32, 0), strict=True):
        plain.learn_pair(x, z, y)
        averaged.learn_pair(x, z, y)
        matrices.append(plain.matrix)
    expected = np.average(matrices, axis=0, weights=np.arange(1, 33))
    np.testing.assert_allclose(averaged.matrix, expected, atol=1e-9)


def test_more_passes_do_not_collapse_pola():
    X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
    model = POLA()
    for _ in range(3):
        model.learn_many(X, y)
        neighbors = KNeighborsClassifier(3).fit(model.transform_many(X), y)
        assert neighbors.score(model.transform_many(X_test), y_test) > 0.9


def test_an_untrained_metric_passes_a_row_on_and_standardises_a_batch():
    model, X = MDML(nominal_attributes="auto"), np.random.default_rng(0).normal(size=(9, 3))
    assert model.transform_one({"a": 2, "b": "red", "c": 0}) == {"a": 2, ("b", "red"): 1, "c": 0}
    np.testing.assert_allclose(model.transform_many(X + 100), (X - X.mean(axis=0)) / X.std(axis=0))
    np.testing.assert_array_equal(MDML.published("hinge", "frobenius", 1, 0).transform_many(X), X)
    assert model.feature_names == []
