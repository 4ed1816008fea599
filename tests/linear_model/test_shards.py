"""Merging, and the batch optimum from sums of gradients."""

import copy
import functools
import itertools
import pickle

import cvxpy as cp
import numpy as np
import pytest

from benchmarks.sparse_data import matrix
from streamlearn import parallel
from streamlearn.linear_model import (
    SparseClassifier,
    SparseMultiLabelClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)
from streamlearn.penalties import L1, TreeLasso
from tests.linear_model.test_streams import learned, line
from tests.penalties import oracles
from tests.support.contract import assert_same_state


def merged(base, shards):
    copies = [learned(copy.deepcopy(base), *shard) for shard in shards]
    before = copy.deepcopy(copies[0])
    base._merge(copies)
    assert_same_state(copies[0], before)
    return pickle.loads(pickle.dumps(base))


def test_the_covariance_form_merges_exactly_over_rounds():
    X, y = line(900)
    X[:, 2] += 1e4
    X[:300:2, 5] = X[:100, 0] = 0
    Y = np.column_stack([y, X[:, 2], np.where(np.arange(900) % 4 == 1, y + X[:, 5], np.nan)])
    model = SparseMultiTargetRegressor(L1(0.01))
    whole = learned(model.clone(), X, Y)
    model = merged(model, [(X[i:300:2], Y[i:300:2]) for i in range(2)])
    model = merged(model, [(X[300 + i :: 4], Y[300 + i :: 4]) for i in range(4)])
    assert model.solve().objective == pytest.approx(whole.solve().objective, rel=1e-9)
    assert model.intercept == pytest.approx(whole.intercept, rel=1e-5, abs=1e-3)


def test_learned_trees_merge():
    X, y = line(400)
    Y = np.column_stack([y, y + X[:, 3], X[:, 4]])
    model = SparseMultiTargetRegressor(TreeLasso(0.1))
    whole = learned(model.clone(), X, Y)
    model = merged(model, [(X[i::2], Y[i::2]) for i in range(2)])
    assert model.solve().objective == pytest.approx(whole.solve().objective, rel=1e-9)


@pytest.mark.parametrize("options", [{"solver": "ftrl"}, {"max_features": 7}, {"forgetting": 0.99}])
def test_regressors_merge_closely(options):
    X, y = line(4000, width=8)
    X[::4, 6:] = 0
    X[:, 0] = 30 * X[:, 0] + 500
    model = SparseRegressor(**options)
    for rows in (slice(2000), slice(2000, None)):
        model = merged(model, [(X[rows][i::4], y[rows][i::4]) for i in range(4)])
        assert np.sqrt(np.mean((model.predict_many(X) - y) ** 2)) < 0.13


@pytest.mark.parametrize("n_classes", [2, 5])
def test_classifiers_merge_within_two_points(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(6000) % n_classes
    X = rng.poisson(0.05 * rng.lognormal(0, 0.7, (n_classes, 300))[y]).astype(float)
    whole = learned(SparseClassifier(), X[:4000], y[:4000])
    cuts = [0, 1001, 2002, 3003, 4000]
    model = merged(whole.clone(), [(X[a:b], y[a:b]) for a, b in itertools.pairwise(cuts)])
    ours, theirs = (np.mean(m.predict_many(X[4000:]) == y[4000:]) for m in (model, whole))
    assert ours > theirs - 0.02


def test_a_word_that_each_shard_saw_once_counts_for_more_than_in_any_of_them():
    X, y = [{"rare": 1.0}] + [{}] * 40, [True] + [False, True] * 20
    model = SparseClassifier(L1(0), solver="ftrl")
    one, whole = (learned(model.clone(), X * n, y * n).weights[True]["rare"] for n in (1, 4))
    assert 1.2 * one < merged(model, [(X, y)] * 4).weights[True]["rare"] < whole


def minimized(model, X, y, w=None):
    w = np.ones(len(X)) if w is None else w
    shards = [functools.partial(iter, [(X[i::2], y[i::2], w[i::2])]) for i in range(2)]
    return parallel.minimize(model, shards)


@pytest.mark.parametrize("name", ["l1", "sparse groups", "input graph + l1"])
@pytest.mark.parametrize("kind", ["covariance", "ftrl", "labels", "classes", "two classes"])
def test_sums_of_gradients_reach_the_optimum(kind, name):
    penalty, rng = oracles.catalogue(0.02)[name], np.random.default_rng(0)
    X = rng.normal(2, 3, (120, 8)) * (rng.random((120, 8)) < np.linspace(1, 0.3, 8))
    Y = X[:, :3] @ rng.normal(size=(3, 4)) / 3 + rng.normal(size=(120, 4))
    Y -= Y.mean(axis=0)
    width = 1 if kind == "two classes" else 4
    b = cp.Variable((1, width))

    def mean_loss(B):
        S = X @ B + np.ones((120, 1)) @ b
        if kind == "classes":
            return cp.sum(cp.log_sum_exp(S, axis=1) - S[np.arange(120), Y.argmax(axis=1)]) / 120
        if kind in ("labels", "two classes"):
            return cp.sum(cp.logistic(S) - cp.multiply(Y[:, :width] > 0, S)) / 120
        return cp.sum_squares(S - Y) / 240

    best, objective = oracles.minimize(mean_loss, penalty, (8, width), "classes" in kind)
    least = objective(best)
    if "classes" in kind:
        model = SparseClassifier(penalty, standardize=False)
        y = Y[:, 0] > 0 if width == 1 else Y.argmax(axis=1)
    elif kind == "labels":
        model, y = SparseMultiLabelClassifier(penalty, standardize=False), Y > 0
    else:
        model, y = SparseMultiTargetRegressor(penalty, kind, standardize=False), Y
    model = minimized(model, X, y)
    b.value = np.array([[model.intercept[k] for k in sorted(model.intercept)[-width:]]])
    assert objective(matrix(model.weights, 8)[:, -width:]) == pytest.approx(least, rel=1e-6)


def test_a_default_model_can_be_minimized_and_goes_on_learning():
    X, y = line(600)
    labels = y + np.random.default_rng(1).normal(size=600) > 0
    model = minimized(SparseClassifier(), X, labels)
    assert np.mean(model.predict_many(X) == (y > 0)) > 0.95
    assert np.mean(learned(model, X, labels).predict_many(X) == (y > 0)) > 0.95
