"""What the models do on a stream, with no call to `solve`."""

import collections
import copy
import math
import pickle
import threading

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from river import feature_extraction
from scipy import sparse, special

from benchmarks import sparse_data
from streamlearn.linear_model import (
    SparseClassifier,
    SparseMultiLabelClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)
from streamlearn.linear_model._solvers import capacity
from streamlearn.penalties import L1, GraphFusedLasso, GroupLasso, MultiTask, TreeLasso
from tests.penalties import oracles
from tests.support.contract import assert_same_state

both_solvers = pytest.mark.parametrize("solver", ["covariance", "ftrl"])


def learned(model, X, y, *w):
    model.learn_many(X, y, *w)
    return model


def line(n, seed=0, width=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    return X, 2 * X[:, 0] - X[:, 1] + 0.1 * rng.normal(size=n)


@pytest.mark.parametrize("penalty", [None, L1()])
def test_defaults_find_the_true_features(penalty):
    X, y, clean, weights = sparse_data.mixed_units(0)
    model = learned(SparseRegressor(penalty), X, y)
    assert set(model.weights) == set(np.flatnonzero(weights))
    assert np.mean((model.predict_many(X) - clean) ** 2) < 0.003


def test_defaults_keep_many_weak_features():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(3000, 150)), 0.04 * rng.normal(size=150)
    model = learned(SparseRegressor(), X, X @ weights + rng.normal(size=3000))
    assert np.mean((model.predict_many(X) - X @ weights) ** 2) < 0.07


def test_defaults_drop_one_hot_noise_and_keep_one_hot_signal():
    X, y = line(20_000)
    rng = np.random.default_rng(0)
    columns = rng.integers(5000, size=5 * len(X))
    hot = sparse.csr_array((np.ones(len(columns)), columns, 5 * np.arange(len(X) + 1)))
    X = sparse.hstack([X, hot], format="csr")
    assert len(learned(SparseRegressor(solver="ftrl"), X, y).weights) < 50
    y += hot @ rng.normal(0, 0.3, 5000)
    assert len(learned(SparseRegressor(solver="ftrl"), X, y).weights) > 2500


def test_targets_in_different_units_are_each_served():
    X, y = line(2000)
    model = learned(SparseMultiTargetRegressor(), X, np.column_stack([1e-4 * y, 1e4 * y]))
    assert model.weights[0] == pytest.approx({0: 2e-4, 1: -1e-4}, rel=0.02)
    assert model.weights[1] == pytest.approx({0: 2e4, 1: -1e4}, rel=0.02)


@pytest.mark.parametrize("density", [1.0, 0.1])
def test_one_ftrl_pass_is_within_one_percent(density):
    X, Y = sparse_data.shared_rows(0, density=density)
    penalty = MultiTask(0.05 * math.sqrt(density))
    exact = learned(SparseMultiTargetRegressor(penalty, standardize=False), X, Y).solve()
    model = learned(SparseMultiTargetRegressor(penalty, "ftrl", standardize=False), X, Y)
    B = sparse_data.matrix(model.weights, 200)
    objective = np.sum((model.predict_many(X) - Y) ** 2) / 2 / len(X) + penalty.value(B)
    assert objective < 1.01 * exact.objective
    assert np.flatnonzero(B.any(axis=1)).tolist() == list(range(10))


def test_structure_recovers_planted_supports_better_than_the_lasso():
    X, Y, truth = sparse_data.clustered_outputs(0)

    def fewest_errors(penalty):
        path = learned(SparseMultiTargetRegressor(penalty), X, Y).path(np.geomspace(0.5, 0.03, 12))
        return min(np.sum((sparse_data.matrix(B, 60) != 0) != (truth != 0)) for B in path)

    lasso = fewest_errors(L1(1))
    assert fewest_errors(TreeLasso(1, sparse_data.CLUSTER_TREE)) < lasso / 2
    assert fewest_errors(L1(1) + GraphFusedLasso(0.5, sparse_data.CLUSTER_EDGES)) < lasso / 2
    assert fewest_errors(TreeLasso(1)) < lasso


@both_solvers
@pytest.mark.parametrize("standardize", [True, False])
def test_no_scale_makes_it_diverge(solver, standardize):
    X, y = line(3000)
    X = X * [1e9, 1, 1e-9, 1e5, 1, 0] + [0, 1e6, 0, 0, 0, 4]
    model = learned(SparseRegressor(L1(1e3), solver, standardize), X, 1e6 * y + 1e9)
    assert np.std(model.predict_many(X) / 1e6 - y) < 0.12
    assert 5 not in model.weights


@both_solvers
def test_a_missing_value_in_the_first_row_does_no_harm(solver):
    X, y = line(2000)
    X[:, 0] += 1000
    X[:3, 0] = X[500, 0] = np.nan
    model = learned(SparseRegressor(solver=solver), X, y)
    assert model.weights[0] == pytest.approx(2, abs=0.03)
    assert model.predict_one({0: None}) == pytest.approx(0, abs=0.2)


@both_solvers
def test_a_column_given_twice_changes_nothing(solver):
    X, y = line(2000)
    X = np.column_stack([X, X[:, 0]])
    assert np.std(learned(SparseRegressor(solver=solver), X, y).predict_many(X) - y) < 0.11


@both_solvers
def test_forgetting_follows_a_change(solver):
    X, y = line(6000)
    y[5000:] *= -1
    model = learned(SparseRegressor(solver=solver, forgetting=0.99), X, y)
    assert model.weights[0] == pytest.approx(-2, abs=0.1)


@both_solvers
def test_sample_weights_tilt_the_fit(solver):
    X, y = line(6000)
    y[::2] = 0
    model = learned(SparseRegressor(L1(1e-4), solver), X, y, np.tile([3e6, 1e6], 3000))
    assert model.weights[0] == pytest.approx(0.5, abs=0.15)


def test_auto_hands_over_to_ftrl_and_keeps_what_it_learned():
    X, y = line(3000)
    X[:, 2] += 50
    X[:, 1] *= X[:, 3] > 1
    y = 2 * X[:, 0] - X[:, 1] + X[:, 2] + 0.3 * np.sin(3 * X[:, 5])
    model = learned(SparseRegressor(L1(0.05)), X, y)
    model.solve()
    weights, intercept = model.weights, model.intercept
    model.learn_one(dict.fromkeys(range(3000), 1.0), 0.0, w=0)
    assert model.weights == pytest.approx(weights, abs=1e-3)
    assert model.intercept == pytest.approx(intercept, abs=0.05)
    assert learned(model, X, y).weights == pytest.approx(weights, abs=0.05)
    with pytest.raises(ValueError, match="FTRL took over"):
        model.solve()


def test_a_forced_covariance_form_refuses_before_it_allocates():
    model = learned(SparseRegressor(solver="covariance"), *line(50))
    twin = copy.deepcopy(model)
    with pytest.raises(ValueError, match="ftrl"):
        model.learn_one(dict.fromkeys(range(100_000), 1.0), 1.0)
    assert_same_state(model, twin)


def test_too_many_patterns_of_missing_targets(monkeypatch):
    monkeypatch.setattr(capacity, "AUTO_FEATURES", 6)
    monkeypatch.setattr(capacity, "FORCED_FEATURES", 6)
    X, y = line(2000)
    Y = np.where(np.random.default_rng(0).random((2000, 8)) < 0.2, np.nan, y[:, None])
    assert learned(SparseMultiTargetRegressor(), X, Y).weights[7][0] == pytest.approx(2, abs=0.05)
    forced = SparseMultiTargetRegressor(solver="covariance")
    with pytest.raises(ValueError, match="ftrl"):
        forced.learn_many(X, Y)
    assert_same_state(forced, forced.clone())


def sevenths(j):
    return j % 7


@pytest.mark.parametrize("penalty", [None, GroupLasso(1e-4, sevenths)], ids=str)
def test_the_cap_keeps_the_useful_features(penalty):
    model, rng = SparseClassifier(penalty, max_features=50), np.random.default_rng(0)
    for i in range(3000):
        y = bool(rng.integers(2))
        model.learn_one({int(y): 1, 10 + i: 1}, y)
        if i == 1234:
            twin = pickle.loads(pickle.dumps(model))
        elif i > 1234:
            twin.learn_one({int(y): 1, 10 + i: 1}, y)
    assert len(model._state.features) <= 50
    assert model.predict_proba_one({1: 1})[True] > 0.9
    assert_same_state(model, twin)


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_class_that_comes_late_is_learned(loss):
    rng = np.random.default_rng(0)
    y = np.concatenate([rng.integers(2, size=5000), rng.integers(3, size=1000)])
    X = 4 * np.eye(3)[y] + rng.normal(size=(6000, 3))
    model = learned(SparseClassifier(loss=loss), X[:5000], y[:5000])
    before = model.predict_proba_one({0: 2.2, 1: 2.0})
    model.learn_one({}, 2, w=0)
    after = model.predict_proba_one({0: 2.2, 1: 2.0})
    assert after[0] / after[1] == pytest.approx(before[0] / before[1], rel=0.3)
    assert np.mean(learned(model, X[5000:], y[5000:]).predict_many(X[5000:]) == y[5000:]) > 0.97
    assert sum(model.predict_proba_one({2: 4.0}).values()) == pytest.approx(1)


def test_the_weights_of_two_classes_are_the_log_odds():
    X, y = line(500)
    model = learned(SparseClassifier(), X + 3, y > 0)
    odds = model.intercept[True] + sum(2.5 * w for w in model.weights[True].values())
    assert model.weights[False] == {}
    assert model.predict_proba_one(dict.fromkeys(range(6), 2.5))[True] == pytest.approx(
        special.expit(odds)
    )


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
@pytest.mark.parametrize(
    "name",
    ["l1", "l1/linf", "sparse groups", "overlapping groups", "tree", "input graph + l1", "user's"],
)
def test_every_penalty_works_with_every_loss_on_sparse_rows(name, loss):
    penalty, rng = oracles.catalogue(0.01)[name], np.random.default_rng(0)
    X = rng.normal(size=(400, 8)) * (rng.random((400, 8)) < 0.4)
    Y = rng.random((400, 4)) < special.expit(X[:, :3] @ rng.uniform(1, 3, (3, 4)))
    b = cp.Variable((1, 4))

    def mean_loss(B):
        margins = cp.multiply(2 * Y - 1, X @ B + np.ones((400, 1)) @ b)
        return cp.sum(cp.logistic(-margins) if loss == "logistic" else cp.pos(1 - margins)) / 400

    best, objective = oracles.minimize(mean_loss, penalty, (8, 4))
    least, order = objective(best), rng.permutation(np.arange(8000) % 400)
    model = SparseMultiLabelClassifier(penalty, loss, standardize=False)
    model.learn_many(sparse.csr_array(X[order]), Y[order])
    b.value = np.array([list(model.intercept.values())])
    assert objective(sparse_data.matrix(model.weights, 8)) < 1.03 * least


def test_batches_are_a_loop_bit_for_bit_as_names_arrive():
    rng = np.random.default_rng(0)
    X = np.tril(rng.normal(size=(300, 40)) * (rng.random((300, 40)) < 0.5), 3)
    Y = np.where(np.tri(300, 30)[:, ::10] > 0, X[:, :3], np.nan)
    rows = [{j: value for j, value in enumerate(row) if value} for row in X]
    for model, y, targets in [
        (
            SparseMultiTargetRegressor(TreeLasso(), max_features=30),
            Y,
            pd.DataFrame(Y).to_dict("records"),
        ),
        (SparseClassifier(GroupLasso(0.01, lambda j: j // 4)), *[np.arange(300) // 70] * 2),
    ]:
        looped = model.clone()
        for x, target in zip(rows, targets, strict=True):
            looped.learn_one(x, target)
        assert_same_state(learned(model, sparse.csr_array(X), y), looped)


@pytest.mark.parametrize(
    ("y", "error", "words"),
    [
        ({"p": 0.3}, ValueError, "'p'.*true or false"),
        ({"p": "yes"}, TypeError, "'p'"),
        ({"p": None}, ValueError, "missing"),
        ([True], TypeError, "map names"),
    ],
)
def test_bad_labels_are_refused(y, error, words):
    model = SparseMultiLabelClassifier()
    with pytest.raises(error, match=words):
        model.learn_one({"a": 1}, y)
    assert_same_state(model, model.clone())


@both_solvers
def test_a_grouping_function_that_fails_leaves_the_model_alone(solver):
    model = SparseRegressor(GroupLasso(0.1, {"a": 0}.__getitem__), solver)
    model.learn_one({"a": 1.0}, 1.0)
    twin = copy.deepcopy(model)
    with pytest.raises(KeyError):
        model.learn_one({"a": 1.0, "b": 1.0}, 1.0)
    with pytest.raises(KeyError):
        model.learn_many([{"a": 1.0}, {"b": 1.0}], [1.0, 1.0])
    assert_same_state(model, twin)


@pytest.mark.parametrize(
    "options",
    [{"penalty": "l1"}, {"solver": "sgd"}, {"forgetting": 0}, {"pair_alpha": 1}, {"pairs": ["ab"]}],
    ids=str,
)
def test_bad_parameters_are_refused(options):
    with pytest.raises(ValueError, match=r"must|needs"):
        SparseRegressor(**options)


def test_in_a_pipeline_on_text():
    rng, words = np.random.default_rng(0), ["good fine great", "bad poor awful"]
    labels = rng.integers(2, size=400).tolist()
    texts = [f"the {rng.choice(words[y].split())} film w{rng.integers(99)}" for y in labels]
    model = feature_extraction.BagOfWords() | SparseClassifier()
    for text, y in zip(texts[:200], labels, strict=False):
        model.learn_one(text, y)
    model.learn_many(pd.Series(texts[200:]), pd.Series(labels[200:]))
    assert model.predict_many(pd.Series(["a great film", "poor"])).tolist() == [0, 1]


def test_threads_lose_no_row():
    X, y = line(4000)
    model = SparseRegressor(L1(0.01))
    threads = [threading.Thread(target=model.learn_many, args=(X[i::4], y[i::4])) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    alone = learned(model.clone(), X, y)
    assert model.solve().objective == pytest.approx(alone.solve().objective, rel=1e-10)


def test_products_follow_the_rules_for_absent_and_positional_columns():
    X, y = line(400)
    frame = pd.DataFrame(X + 3, columns=list("abcdef"))
    model = learned(SparseRegressor(pairs=[("a", "b")]), frame, y + frame["a"] * frame["b"])
    expected = model.predict_many(frame[:5]).to_numpy()
    np.testing.assert_array_equal(model.predict_many(frame[:5].to_numpy()), expected)
    assert model.predict_one(frame.to_numpy()[0]) == expected[0]
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        model.predict_many(frame.drop(columns="a"))
    with pytest.raises(ValueError, match="5 columns, but the model has learned from 6"):
        model.predict_many(X[:, :5])
    x = dict.fromkeys("bcdef", 3.0)
    assert model.predict_one(x) == model.predict_many([x])[0] == model.predict_one(x | {"a": None})


def test_a_wide_classifier_loses_nothing_by_its_start_on_covariances():
    rng = np.random.default_rng(0)
    y = rng.integers(40, size=600)
    X = rng.normal(0.3 * rng.normal(size=(40, 300))[y])
    found, expected = (
        learned(SparseClassifier(solver=solver), X[:400], y[:400]).predict_proba_many(X[400:])
        for solver in ("auto", "ftrl")
    )
    truths = np.unique(y[:400], return_index=True)[1].argsort().argsort()[y[400:]]
    assert (
        np.mean(found.argmax(axis=1) == truths) > np.mean(expected.argmax(axis=1) == truths) - 0.03
    )


@pytest.mark.parametrize("kind", [dict, collections.Counter])
@pytest.mark.parametrize("solver", ["auto", "ftrl"])
def test_a_dict_that_is_predicted_changed_and_learned_is_read_as_it_stands(kind, solver):
    rng, x = np.random.default_rng(0), kind()
    model, twin = (SparseRegressor(solver=solver, max_features=40) for _ in range(2))
    for i in range(400):
        for _ in range(rng.integers(3)):
            x[f"w{rng.integers(60)}"] = (1, 0, rng.normal(), None)[rng.integers(4)]
        assert model.predict_one(x) == twin.predict_one(dict(x))
        if rng.random() < 0.3:
            model.predict_many([{"w1": 2.0, "w2": 1.0}])
        if x and rng.random() < 0.3:
            del x[rng.choice(list(x))]
        model.predict_one(x if i % 3 else {"w3": 1.0})
        model.learn_one(x, i % 7)
        twin.learn_one(dict(reversed(x.items())), i % 7)
    assert model.weights == twin.weights
