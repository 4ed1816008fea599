"""One pass and `solve` reach the batch optimum."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model as sklearn_models

from benchmarks.sparse_data import correlated, matrix
from streamlearn.linear_model import SparseMultiTargetRegressor, SparseRegressor
from streamlearn.penalties import L1, L2, GraphFusedLasso, GroupLasso, MultiTask, TreeLasso
from streamlearn.penalties._graph import link
from streamlearn.penalties._tree import cluster
from tests.penalties import oracles
from tests.support.contract import assert_same_state

CATALOGUE = oracles.catalogue(0.2)


def problem(n=150, seed=0):
    rng = np.random.default_rng(seed)
    X = correlated(rng, n, 8, 0.7) * rng.uniform(0.3, 3, 8) + rng.normal(size=8)
    return X, X[:, :3] @ rng.normal(size=(3, 4)) + rng.normal(size=(n, 4)) + 7


def centred_loss(X, Y, w=None):
    w = np.ones(len(X)) if w is None else w
    root = np.sqrt(w / w.sum())[:, None]
    X, Y = (root * (A - np.average(A, axis=0, weights=w)) for A in (X, Y))
    return lambda B: cp.sum_squares(X @ B - Y) / 2


def fitted(penalty, X, Y, w=1.0, **options):
    model = SparseMultiTargetRegressor(penalty, **{"standardize": False} | options)
    model.learn_many(X, Y, w)
    return model


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_penalty_and_method_matches_cvxpy(name):
    X, Y = problem()
    best, objective = oracles.minimize(centred_loss(X, Y), CATALOGUE[name], (8, 4))
    for method, tolerance in [("apg", 1e-6), ("higt", 1e-6), ("spg", 1e-4)]:
        model = fitted(CATALOGUE[name], X, Y)
        assert objective(matrix(model.weights, 8)) < 1.05 * objective(best)
        report = model.solve(method)
        ours = matrix(model.weights, 8)
        assert report.converged and report.method == method
        assert report.objective == pytest.approx(objective(ours), rel=1e-9)
        assert report.objective == pytest.approx(objective(best), rel=tolerance)
        np.testing.assert_allclose(model.predict_many(X).mean(axis=0), Y.mean(axis=0))
        if method != "spg" and name != "graph":
            assert not ours[np.abs(best) < 1e-9].any()


@pytest.mark.parametrize("name", ["l1", "sparse groups", "input graph + l1"])
def test_weights_forgetting_and_standardizing(name):
    (X, Y), w = problem(300), np.random.default_rng(1).exponential(size=300)
    w[::7] = 0
    ages = np.cumsum(w[::-1] > 0)[::-1]
    total = w * 0.98**ages
    deviations = np.sqrt(np.cov(X.T, aweights=total, ddof=0).diagonal())
    best, objective = oracles.minimize(
        centred_loss(X / deviations, Y, total), CATALOGUE[name], (8, 4)
    )
    model = fitted(CATALOGUE[name], X * 1e5, Y, w, forgetting=0.98, standardize=True)
    model.solve()
    ours = matrix(model.weights, 8) * deviations[:, None] * 1e5
    assert objective(ours) == pytest.approx(objective(best), rel=1e-6)


def test_raw_features_in_wildly_mixed_units():
    X, Y = problem()
    X *= 10.0 ** np.arange(-4, 4)
    model = SparseRegressor(L1(0.001), standardize=False)
    model.learn_many(X, Y[:, 0])
    peer = sklearn_models.Lasso(0.001, tol=1e-14, max_iter=10**5).fit(X, Y[:, 0])
    assert model.solve().converged
    np.testing.assert_allclose(model.predict_many(X), peer.predict(X), atol=1e-5)


def test_more_features_than_rows_and_features_that_come_late():
    rng = np.random.default_rng(2)
    X = np.tril(rng.normal(size=(60, 250)), 200)
    y = X[:, [3, 210]] @ [2, -3] + 0.1 * rng.normal(size=60)
    model = SparseRegressor(L1(0.01), standardize=False)
    for row, target in zip(X, y, strict=True):
        model.learn_one({j: value for j, value in enumerate(row) if value}, target)
    assert model.solve().method == "higt"
    peer = sklearn_models.Lasso(0.01, tol=1e-14, max_iter=10**5).fit(X, y)
    assert model.weights == pytest.approx({j: w for j, w in enumerate(peer.coef_) if w}, abs=1e-5)


def test_each_target_is_fitted_on_its_own_rows():
    X, Y = problem(400)
    Y[np.random.default_rng(3).random(400) < 0.5, 1] = np.nan
    Y[:250, 2:] = np.nan
    model = fitted(L1(0.1), X, pd.DataFrame(Y))
    model.solve()
    for k in range(4):
        seen = ~np.isnan(Y[:, k])
        peer = sklearn_models.Lasso(0.1, tol=1e-12).fit(X[seen], Y[seen, k])
        np.testing.assert_allclose(matrix(model.weights, 8)[:, k], peer.coef_, atol=1e-6)
        assert model.intercept[k] == pytest.approx(peer.intercept_, abs=1e-5)


@pytest.mark.parametrize("over", ["inputs", "outputs"])
def test_learned_structures_are_those_of_all_the_rows(over):
    X, Y = problem()
    correlation = np.corrcoef((X if over == "inputs" else Y).T)
    names = range(len(correlation))
    assert link(names, correlation)
    given = TreeLasso(0.1, cluster(names, correlation), over)
    given += GraphFusedLasso(0.1, link(names, correlation), over)
    learned = fitted(TreeLasso(0.1, over=over) + GraphFusedLasso(0.1, over=over), X, Y)
    assert learned.solve().objective == pytest.approx(fitted(given, X, Y).solve().objective)


@pytest.mark.parametrize(
    "name", ["l1", "elastic net", "l1/linf", "sparse groups", "overlapping groups", "tree"]
)
def test_alpha_max_is_where_the_last_penalised_weight_goes(name):
    model = fitted(CATALOGUE[name], *problem())
    before = model.__getstate__()["state"]
    above, below = model.path([1.003 * model.alpha_max, 0.99 * model.alpha_max])
    penalised = 7 if name == "overlapping groups" else 8
    assert not matrix(above, penalised).any()
    assert matrix(below, penalised).any()
    assert_same_state(model, before)


def test_a_penalty_that_is_too_strong_predicts_the_mean():
    X, Y = problem()
    model = SparseRegressor(L1(1e3), standardize=False)
    model.learn_many(X, Y[:, 0])
    assert model.weights == {}
    assert model.predict_one({0: 5.0}) == pytest.approx(Y[:, 0].mean())
    assert model.alpha_max == pytest.approx(np.abs(np.cov(X.T, Y[:, 0], ddof=0)[-1, :-1]).max())
    assert fitted(L2(1), X, Y).alpha_max == np.inf


def test_the_path_matches_scikit_learn():
    X, Y = problem()
    alphas = [0.01, 1.0, 0.2]
    for alpha, weights in zip(alphas, fitted(MultiTask(), X, Y).path(alphas), strict=True):
        peer = sklearn_models.MultiTaskLasso(alpha, tol=1e-12).fit(X, Y)
        np.testing.assert_allclose(matrix(weights, 8), peer.coef_.T, atol=1e-6)


def test_solve_owns_up_when_it_stops_short():
    model = fitted(L1(1e-3), *problem())
    with pytest.warns(RuntimeWarning, match="residual"):
        assert not model.solve("apg", tol=1e-14, max_iter=1).converged
    with pytest.raises(ValueError, match="higt"):
        model.solve("newton")
    assert SparseRegressor().solve().converged


@pytest.mark.parametrize("seed", range(12))
def test_higt_never_zeroes_a_block_wrongly(seed):
    rng = np.random.default_rng(seed)
    X = correlated(rng, 40, 36, rng.uniform(0, 0.9))
    B = rng.normal(size=(36, 6)) * np.kron(rng.random((12, 2)) < 0.25, np.ones((3, 3)))
    Y = X @ B + rng.normal(size=(40, 6))
    a, b, c = 10 ** rng.uniform(-2, -0.7, 3)
    penalty = L1(a) + GroupLasso(b, lambda j: j // 3)
    penalty += GroupLasso(c, lambda k: k // 3, over="outputs")
    best, objective = oracles.minimize(centred_loss(X, Y), penalty, (36, 6))
    cold = fitted(penalty, X, Y)
    cold._state.visit(lambda form: form.set_coefficients(np.zeros((36, 6)), None, None))
    assert cold.solve("higt").objective == pytest.approx(objective(best), rel=1e-6)
    assert matrix(cold.weights, 36)[np.abs(best) > 1e-4].all()


def test_products_have_a_strength_of_their_own():
    X, Y = problem()
    Y[:, 0] += X[:, 0] * X[:, 5]
    X[3, 5] = 0
    pairs = [(0, 5), (1, 1), (2, 7)]
    wide = np.column_stack([X, *(X[:, a] * X[:, b] for a, b in pairs)])
    outputs = GroupLasso(0.05, oracles.OUTPUT_GROUPS, over="outputs")
    same = L1(0.1, dict.fromkeys([8, 9, 10], 4.0)) + outputs
    best, objective = oracles.minimize(centred_loss(wide, Y), same, (11, 4))
    model = fitted(L1(0.1) + outputs, X, Y, pairs=pairs, pair_alpha=0.4)
    assert model.solve("higt").objective == pytest.approx(objective(best), rel=1e-6)
    assert model.weights[0][0, "*", 5] == pytest.approx(best[8, 0], abs=1e-4)
