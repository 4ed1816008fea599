"""The other losses, wide data, constraints, drift, and reading a model."""

import re

import cvxpy as cp
import numpy as np
import pytest
from sklearn import linear_model as batch
from sklearn import metrics

from streamlearn import penalties
from streamlearn.linear_model import (
    AdditiveRegressor,
    SparseClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)

TRUTH = np.array([0.6, -0.4, 0.3, 0, 0])


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    return X, X @ TRUTH + 1, rng


def dense(weights, n=5):
    return np.array([weights.get(j, 0.0) for j in range(n)])


@pytest.mark.parametrize("loss", ["poisson", "logistic"])
def test_a_few_hundred_rows_are_solved_to_the_optimum(loss):
    X, scores, rng = table(300)
    w, b = cp.Variable(5), cp.Variable()
    if loss == "poisson":
        y, model = (
            rng.poisson(np.exp(scores)),
            SparseRegressor(penalties.L1(0.05), loss=loss, standardize=False),
        )
        total = cp.sum(cp.exp(X @ w + b)) - y @ (X @ w + b)
    else:
        y, model = (
            rng.logistic(size=300) < scores,
            SparseClassifier(penalties.L1(0.05), standardize=False),
        )
        total = cp.sum(cp.logistic(X @ w + b)) - y @ (X @ w + b)
    cp.Problem(cp.Minimize(total / 300 + 0.05 * cp.norm1(w))).solve(cp.CLARABEL)
    model.learn_many(X, y)
    assert model.solve().converged
    found = model.weights if loss == "poisson" else model.weights[True]
    np.testing.assert_allclose(dense(found), w.value, atol=1e-4)


def test_one_pass_of_the_classifier_is_as_good_as_a_batch_fit():
    rng, model = np.random.default_rng(0), SparseClassifier()
    X = rng.normal(size=(9000, 10)) @ rng.normal(size=(10, 10))
    y = (X @ rng.normal(size=(10, 4)) + rng.gumbel(size=(9000, 4))).argmax(axis=1)
    model.learn_many(X[:6000], y[:6000])
    ours = model.predict_proba_many(X[6000:])[:, np.argsort(list(model.intercept))]
    theirs = batch.LogisticRegression(max_iter=500).fit(X[:6000], y[:6000]).predict_proba(X[6000:])
    assert metrics.log_loss(y[6000:], ours) < 1.03 * metrics.log_loss(y[6000:], theirs)


def regressors(**settings):
    return [
        SparseRegressor(**settings),
        SparseRegressor(solver="ftrl", **settings),
        AdditiveRegressor(**settings),
    ]


@pytest.mark.parametrize("model", regressors(loss="poisson"), ids=repr)
def test_counts(model):
    (X, scores, rng), (later, truth, _) = table(5000), table(2000, 1)
    model.learn_many(X, rng.poisson(np.exp(scores)))
    y = rng.poisson(np.exp(truth))
    deviance = metrics.mean_poisson_deviance(y, model.predict_many(later))
    assert deviance < 1.05 * metrics.mean_poisson_deviance(y, np.exp(truth))
    with pytest.raises(ValueError, match="0 or more"):
        model.learn_one(X[0], -1)


@pytest.mark.parametrize("model", regressors(loss="quantile", quantile=0.9), ids=repr)
def test_quantiles(model):
    (X, scores, rng), (later, truth, _) = table(5000), table(4000, 1)
    model.learn_many(X, scores + rng.exponential(size=5000))
    y, found = truth + rng.exponential(size=4000), model.predict_many(later)
    assert np.mean(y <= found) == pytest.approx(0.9, abs=0.025)
    best = metrics.mean_pinball_loss(y, truth + np.log(10), alpha=0.9)
    assert metrics.mean_pinball_loss(y, found, alpha=0.9) < 1.05 * best


@pytest.mark.parametrize("model", regressors(loss="huber"), ids=repr)
def test_outliers_pull_huber_little(model):
    X, scores, rng = table(5000)
    model.learn_many(X, scores + rng.normal(0, 0.3, 5000) + 10 * (rng.random(5000) < 0.05))
    assert np.sqrt(np.mean((model.predict_many(X) - scores) ** 2)) < 0.15  # the mean is 0.5 off


def test_each_target_has_its_own_quantile():
    X, scores, rng = table(4000)
    Y = scores[:, None] + rng.normal(size=(4000, 2)) * [0.1, 10]
    (model := SparseMultiTargetRegressor(loss="quantile", quantile=0.2)).learn_many(X, Y)
    np.testing.assert_allclose((model.predict_many(X) >= Y).mean(axis=0), 0.2, atol=0.03)


def test_seventy_rows_of_seven_thousand_columns_give_the_optimum_and_the_path():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70, 7000))
    y, alphas = X[:, :5].sum(axis=1) + rng.normal(size=70), [0.6, 0.3]
    (model := SparseRegressor(penalties.L1(0.3), standardize=False)).learn_many(X, y)
    assert model.solve().converged
    for alpha, found in [(0.3, model.weights), *zip(alphas, model.path(alphas), strict=True)]:
        expected = batch.Lasso(alpha, tol=1e-10, max_iter=10**5).fit(X, y).coef_
        np.testing.assert_allclose(dense(found, 7000), expected, atol=1e-4)


class Positive(penalties.Penalty):
    def unit_value(self, weights, inputs, outputs):
        return weights.sum()

    def unit_prox(self, weights, step, inputs, outputs):
        return np.maximum(weights - step, 0)


@pytest.mark.parametrize("solver", ["auto", "covariance", "ftrl"])
@pytest.mark.parametrize("loss", ["squared", "quantile"])
@pytest.mark.parametrize(
    "penalty", [penalties.L1() + penalties.NonNegative(), Positive(0.01)], ids=repr
)
def test_a_constraint_holds_after_every_row(penalty, loss, solver):
    X, scores, rng = table(300)
    model = SparseRegressor(penalty, solver, loss=loss)
    for x, y in zip(X, scores + rng.normal(size=300), strict=True):
        model.learn_one(x, y)
        assert min(model.weights.values(), default=0) >= 0
    assert model.weights[0] > 0.3


def test_a_constraint_on_some_names_matches_cvxpy():
    X, y, _ = table(200)
    model, w = SparseRegressor(penalties.NonNegative([1, 2])), cp.Variable(5)
    model.learn_many(-X * [1, -1, -1, 1, 1], y)
    model.solve()
    errors = -X * [1, -1, -1, 1, 1] @ w + cp.Variable() - y
    cp.Problem(cp.Minimize(cp.sum_squares(errors)), [w[1:3] >= 0]).solve(cp.CLARABEL)
    np.testing.assert_allclose(dense(model.weights), w.value, atol=1e-5)
    assert model.weights[0] < 0 and 1 not in model.weights


@pytest.mark.parametrize("drifts", [False, True])
def test_the_chosen_memory_is_as_good_as_the_best_fixed_one(drifts):
    X, scores, rng = table(3000)
    y = scores + rng.normal(0, 0.5, 3000) + drifts * X[:, 3] * np.sin(np.arange(3000) / 300)
    errors = {}
    for memory in 1.0, 0.999, 0.99, 0.95, "auto":
        model, misses = SparseRegressor(forgetting=memory), []
        for x, target in zip(X, y, strict=True):
            misses.append(model.predict_one(x) - target)
            model.learn_one(x, target)
        errors[memory] = np.sqrt(np.mean(np.square(misses[100:])))
    assert errors.pop("auto") < 1.05 * min(errors.values())
    assert (model.chosen_forgetting < 0.999) == drifts


def test_intervals_widen_with_a_count():
    X, scores, rng = table(4000)
    model, y, held = (
        SparseRegressor(loss="poisson", confidence_level=0.9),
        rng.poisson(20 * np.exp(scores)),
        [],
    )
    for x, target in zip(X, y, strict=True):
        held.append(target in model.predict_one(x, with_interval=True))
        model.learn_one(x, target)
    assert np.mean(held[500:]) == pytest.approx(0.9, abs=0.02)
    low, high = (model.predict_one(sign * 2 * TRUTH, with_interval=True) for sign in (-1, 1))
    assert high.width > 2 * low.width


def test_the_terms_of_debug_one_add_up_and_the_strength_can_be_read():
    X, y, _ = table(500)
    (model := SparseRegressor(penalties.L1(0.01))).learn_many(X, y)
    terms = re.findall(r"(-?\d+\.\d+) *$", model.debug_one(X[0], decimals=8), re.MULTILINE)
    assert sum(map(float, terms)) == pytest.approx(model.predict_one(X[0]), abs=1e-6)
    assert model.chosen_alpha == 0.01
    (automatic := SparseRegressor()).learn_many(X, y + np.random.default_rng(1).normal(size=500))
    assert 0 < automatic.chosen_alpha < automatic.alpha_max


def test_redundant_crosses_do_not_make_ftrl_bold():
    rng = np.random.default_rng(0)
    cells = rng.integers(4, size=(6000, 10))
    y = rng.logistic(size=6000) < rng.normal(size=(10, 4))[np.arange(10), cells].sum(axis=1) / 2
    losses = []
    for crossed in False, True:
        rows = [
            {
                (i, j, row[i], row[j]): 1
                for i in range(10)
                for j in range(0 if crossed else i, i + 1)
            }
            for row in cells.tolist()
        ]
        (model := SparseClassifier(solver="ftrl")).learn_many(rows[:4000], y[:4000])
        losses.append(
            metrics.log_loss(y[4000:], [model.predict_proba_one(x)[True] for x in rows[4000:]])
        )
    assert losses[1] < 1.03 * losses[0]


def test_cycling_hours_each_get_their_own_value():
    hours = np.arange(4800.0)[:, None] % 24
    (model := AdditiveRegressor()).learn_many(hours, 10 * hours[:, 0])
    np.testing.assert_allclose(model.predict_many(hours[22:24]), [220, 230], atol=1)


def test_too_many_splines_are_refused_before_they_are_allocated():
    model = AdditiveRegressor(n_splines=32)
    with pytest.raises(ValueError, match="500 features are more than"):
        model.learn_one(np.ones(500), 1.0)
