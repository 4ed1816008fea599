import copy

import cvxpy as cp
import numpy as np
import pytest
from scipy.interpolate import BSpline

from benchmarks import sparse_data
from streamlearn.linear_model import AdditiveRegressor, SparseRegressor
from streamlearn.linear_model._curves import solver as _curves
from streamlearn.linear_model._solvers.quadratic_steps import splines_of
from streamlearn.penalties import GroupLasso
from tests.linear_model.test_shards import merged
from tests.linear_model.test_streams import learned
from tests.support.contract import assert_same_state


def r_squared(model, X, clean):
    return 1 - np.mean((model.predict_many(X) - clean) ** 2) / clean.var()


def test_splines_match_scipy():
    rng = np.random.default_rng(0)
    knots, x = np.sort(rng.normal(size=6)), rng.normal(size=200)
    theirs = BSpline.design_matrix(np.clip(x, knots[0], knots[-1]), np.pad(knots, 3, "edge"), 3)
    np.testing.assert_allclose(
        splines_of(np.clip(x, knots[0], knots[-1])[:, None], knots[None])[:, 0],
        theirs.toarray(),
        atol=1e-12,
    )


def test_finds_the_curved_groups_that_a_line_misses():
    X, y, clean = sparse_data.curved(0)
    groups = {g: range(3 * g, 3 * g + 3) for g in range(10)}
    model = learned(AdditiveRegressor(groups=groups), X, y)
    assert model.selected_features == list(range(6))
    assert (
        r_squared(model, X, clean)
        > 0.98
        > 0.6
        > r_squared(learned(SparseRegressor(), X, y), X, clean)
    )
    grid = np.linspace(-1.8, 1.8, 9)
    np.testing.assert_allclose(model.component(0, grid), grid**2 - 4 / 3, atol=0.15)
    parts = sum(model.component(j, X[:5, j]) for j in range(30))
    np.testing.assert_allclose(model.intercept + parts, model.predict_many(X[:5]))


def test_the_objective_matches_cvxpy(monkeypatch):
    monkeypatch.setattr(_curves, "SMOOTHING_ROWS", 0.0)
    rng = np.random.default_rng(1)
    X = rng.integers(3, size=(300, 4)).astype(float)  # three values: any curve is a spline
    y = (X[:, 0] == 1) + 0.3 * X[:, 1] + 0.5 * rng.normal(size=300)
    effects = cp.Variable((4, 3))
    dummies = [np.eye(3)[column.astype(int)] for column in X.T]
    f = [(D - D.mean(axis=0)) @ effects[j] for j, D in enumerate(dummies)]
    norms = [
        np.sqrt(len(g) / 300) * cp.norm(cp.hstack([f[j] for j in g])) for g in ([0, 1], [2], [3])
    ]
    best = cp.Problem(cp.Minimize(cp.sum_squares(y - y.mean() - sum(f)) / 600 + 0.08 * sum(norms)))
    model = learned(AdditiveRegressor(0.08, {"g": [0, 1]}), X, y)
    assert model.solve().objective == pytest.approx(best.solve(cp.CLARABEL), rel=1e-6)
    np.testing.assert_allclose(model.component(0, X[:, 0]), f[0].value, atol=1e-4)


def test_on_binary_features_it_is_the_standardised_group_lasso(monkeypatch):
    monkeypatch.setattr(_curves, "SMOOTHING_ROWS", 0.0)
    rng = np.random.default_rng(2)
    X = (rng.random((400, 6)) < 0.3).astype(float)
    y = X[:, 0] - X[:, 3] + rng.normal(size=400)
    curved = learned(AdditiveRegressor(0.05, lambda j: j // 2), X, y)
    straight = learned(SparseRegressor(GroupLasso(0.05, lambda j: j // 2)), X, y)
    assert curved.solve().objective == pytest.approx(straight.solve().objective, rel=1e-8)


def test_copes_with_constant_rare_late_missing_and_wild_values():
    rng = np.random.default_rng(3)
    X = np.column_stack(
        [np.full(5000, 7.0), rng.random(5000) < 0.01, rng.uniform(-2, 2, (5000, 2))]
    )
    X[:2000, 2] = 0
    clean = 3 * X[:, 1] + X[:, 2] ** 2 + np.sin(X[:, 3])
    seen = X.copy()
    seen[:2, 3] = seen[900, 3] = np.nan
    seen[700, 3] = 1e12
    model = learned(AdditiveRegressor(), seen, clean + 0.2 * rng.normal(size=5000))
    assert set(model.selected_features) == {1, 2, 3}
    assert r_squared(model, X, clean) > 0.99
    assert model.predict_one({2: 9}) == pytest.approx(model.predict_one({2: 2}), abs=0.5)  # even
    assert model.predict_one({3: 1e9}) == pytest.approx(model.predict_one({3: None}), abs=1.5)


def test_knots_follow_a_feature_that_keeps_rising():
    x = np.linspace(0, 6, 4000)[:, None]
    model = learned(AdditiveRegressor(), x, np.sin(x[:, 0]))
    model.solve()
    assert r_squared(model, x, np.sin(x[:, 0])) > 0.97


def test_predictions_are_sensible_from_the_first_rows():
    X, y, _ = sparse_data.curved(4, 300)
    model, errors = AdditiveRegressor(), []
    for x, target in zip(sparse_data.rows(X[:, :6]), y + 100, strict=True):
        errors.append(model.predict_one(x) - target)
        model.learn_one(x, target)
    assert np.abs(errors[1:]).max() < 5 * y.std()
    assert np.std(errors[150:]) < 0.7 * y.std()


def test_shards_merge():
    X, y, clean = sparse_data.curved(5, 4000)
    X = X[:, :9]
    model = merged(AdditiveRegressor(), [(X[i:2000:4], y[i:2000:4]) for i in range(4)])
    model = merged(model, [(X[2000 + i :: 2], y[2000 + i :: 2]) for i in range(2)])
    assert r_squared(model, X, clean) > 0.98


def with_names(names, n_rows):
    """A curve in `a`, and a level of its own for each of the further names."""
    rng = np.random.default_rng(0)
    a, extras = rng.normal(size=n_rows), [names(i) for i in range(n_rows)]
    levels = {cell: rng.normal() for extra in extras for cell in extra.items()}
    stream = [{"a": value} | extra for value, extra in zip(a, extras, strict=True)]
    return stream, a**2, np.array([sum(map(levels.get, extra.items())) for extra in extras])


@pytest.mark.parametrize(
    "passing",
    [
        lambda i: {"visit": f"v{i // 3}"},
        lambda i: {"visit": f"v{i * 7919 % 2100 // 3}"},
        lambda i: {("key", i): 1.0},
    ],
)
def test_names_that_come_a_few_times_get_no_curves(passing):
    stream, y, _ = with_names(passing, 2100)
    model, batched = AdditiveRegressor(), AdditiveRegressor()
    for i, (x, target) in enumerate(zip(stream, y, strict=True)):
        model = copy.deepcopy(model) if i == 1000 else model
        model.learn_one(x, target)
    batched.learn_many(stream, y)
    assert model._state.sizes()[1] <= 64
    assert r_squared(model, stream[-500:], y[-500:]) > 0.99
    assert_same_state(model, batched)


@pytest.mark.parametrize(
    "staying", [lambda i: {"city": f"c{i % 90}"}, lambda i: {("city", i % 90): 1.0}]
)
def test_many_names_that_stay_all_get_their_curves(staying):
    stream, curve, levels = with_names(staying, 3000)
    model = learned(AdditiveRegressor(), stream, curve + levels)
    assert model._state.sizes()[1] == 91
    assert r_squared(model, stream[-600:], (curve + levels)[-600:]) > 0.98


def test_refusals():
    model = learned(AdditiveRegressor(max_features=3), np.eye(3), [1, 2, 3])
    twin = copy.deepcopy(model)
    with pytest.raises(ValueError, match="max_features"):
        model.learn_one({"more": 1}, 1)
    with pytest.raises(ValueError, match="typo"):
        model.component("typo", [0])
    with pytest.raises(ValueError, match="size"):
        AdditiveRegressor(groups={"size": "height"})
    assert_same_state(model, twin)
