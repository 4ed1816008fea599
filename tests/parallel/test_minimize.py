"""`minimize` against one machine, and against solvers that share no code with it."""

import copy
import functools
import itertools
import os
import pickle
import signal
from concurrent.futures import Executor, Future

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import streamlearn
from streamlearn import linear_model, parallel
from streamlearn.metric_learning import MDML
from streamlearn.parallel import _engines
from streamlearn.penalties import L1, L2, GroupLasso, MultiTask
from streamlearn.structured import CRF, M3N
from tests.parallel.shards import dying_once, logged, split
from tests.support.contract import assert_same_state
from tests.support.learners import CASES, learn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 6)) * [1, 10, 0.1, 1, 1, 3] + [0, 5, 0, 0, 100, 0]
X[:300, 5] = 0  # which the first shards never see
X[140, 3] = 60  # which online learning would clip
SCORES = X[:, :3] / X[:, :3].std(axis=0) + RNG.gumbel(size=(600, 3))
ROWS = [{j: value for j, value in enumerate(row) if value} for row in X.tolist()]
GROUPS = {"g": [0, 1], "h": [1, 2, 3]}
PENALTIES = {
    "net": (L1(0.02) + L2(0.1), lambda w: 0.02 * cp.sum(cp.abs(w)) + 0.05 * cp.sum_squares(w)),
    "groups": (
        GroupLasso(0.03, GROUPS, dict.fromkeys(GROUPS, 1)),
        lambda w: 0.03 * sum(cp.norm(w[rows], "fro") for rows in GROUPS.values()),
    ),
}


def assert_is_optimum(fitted, loss, penalty, scales):
    """`fitted` has a row for each feature, and a last one of intercepts."""
    w, b = cp.Variable(fitted[:-1].shape), cp.Variable((1, fitted.shape[1]))
    objective = loss(X @ w + np.ones((len(X), 1)) @ b) / len(X) + penalty(np.diag(scales) @ w)
    best = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    w.value, b.value = fitted[:-1], fitted[-1:]
    assert objective.value == pytest.approx(best, abs=1e-6)


def column(weights, intercept):
    return [*(weights.get(j, 0) for j in range(X.shape[1])), intercept]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("solver", ["covariance", "ftrl"])
def test_least_squares(solver, penalty, standardize):
    ours, theirs = PENALTIES[penalty]
    model = linear_model.SparseRegressor(ours, solver, standardize)
    model = parallel.minimize(model, split(list(zip(ROWS, SCORES[:, 0], strict=True))))
    assert_is_optimum(
        np.array([column(model.weights, model.intercept)]).T,
        lambda scores: cp.sum_squares(scores - SCORES[:, :1]) / 2,
        theirs,
        X.std(axis=0) if standardize else np.ones(6),
    )


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_that_each_live_in_their_own_shards(n_classes, penalty):
    ours, theirs = PENALTIES[penalty]
    y = SCORES[:, :n_classes].argmax(axis=1)
    samples = sorted(zip(ROWS, y.tolist(), strict=True), key=lambda sample: sample[1])
    model = parallel.minimize(linear_model.SparseClassifier(ours), [list, *split(samples)])
    fitted = np.array([column(model.weights[k], model.intercept[k]) for k in range(n_classes)]).T

    def loss(scores):
        scores = cp.hstack([np.zeros((len(X), 1)), scores]) if n_classes == 2 else scores
        return cp.sum(cp.log_sum_exp(scores, axis=1) - scores[np.arange(len(X)), y])

    assert_is_optimum(np.diff(fitted) if n_classes == 2 else fitted, loss, theirs, X.std(axis=0))


@pytest.mark.parametrize(
    "name", ["SparseMultiTargetRegressor-ftrl", "SparseMultiLabelClassifier", "CRF"]
)
def test_the_cut_into_shards_does_not_matter_and_learning_goes_on(name):
    case = CASES[name]
    model = case.make().clone({"penalty": L1(0.02) + L2(0.02), "max_features": 1000})
    samples = case.stream(200)
    one, four = (parallel.minimize(model, split(samples, n)) for n in (1, 4))
    for output, weights in one.weights.items():
        assert four.weights[output] == pytest.approx(weights, abs=1e-5)
    twin = copy.deepcopy(four)
    assert_same_state(learn(four, samples[:3]), learn(twin, samples[:3]))
    for output, weights in one.weights.items():
        assert all(abs(four.weights[output].get(k, 0) - w) < 0.3 for k, w in weights.items())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (L2(0.1), lambda w: 0.05 * cp.sum_squares(w)),
        PENALTIES["net"],
        (MultiTask(0.05), lambda w: 0.05 * cp.sum(cp.norm(w, axis=1))),
    ],
)
def test_a_crf_against_enumeration(ours, theirs):
    rng = np.random.default_rng(1)
    tags = [rng.integers(2, size=rng.integers(1, 4)).tolist() for _ in range(40)]
    words = [[2 * tag + rng.integers(3) for tag in y] for y in tags]
    samples = [([[f"w{j}"] for j in x], y) for x, y in zip(words, tags, strict=True)]
    model = parallel.minimize(CRF(ours), split(samples))
    w, links = cp.Variable((5, 2)), cp.Variable((3, 3))  # 2 is the start, and the end

    def score(x, y):
        return cp.sum(w[x, list(y)]) + cp.sum(links[[2, *y], [*y, 2]])

    losses = [
        cp.log_sum_exp(cp.hstack([score(x, z) for z in itertools.product((0, 1), repeat=len(x))]))
        - score(x, y)
        for x, y in zip(words, tags, strict=True)
    ]
    objective = sum(losses) / len(losses) + theirs(w)
    best = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    w.value = np.array([[model.weights[k].get(f"w{j}", 0) for k in (0, 1)] for j in range(5)])
    states = (0, 1, None)
    links.value = np.array([[model.transitions.get((a, b), 0) for b in states] for a in states])
    assert objective.value == pytest.approx(best, abs=1e-6)


def test_rows_and_mini_batches_may_mix():
    model, y = linear_model.SparseClassifier(L1(0.02)), SCORES.argmax(axis=1)
    rows = list(zip(ROWS, y.tolist(), strict=True))
    mixed = [(X[:200], y[:200]), *rows[200:300], (pd.DataFrame(X[300:]), pd.Series(y[300:]))]
    a, b = (parallel.minimize(model, split(samples, 2)) for samples in (rows, mixed))
    np.testing.assert_allclose(a.predict_proba_many(X), b.predict_proba_many(X), atol=1e-5)


@pytest.mark.parametrize("name", ["SparseClassifier", "CRF"])
def test_workers_keep_their_shards_and_agree_with_one_machine(name, client, processes, tmp_path):
    model = CASES[name].make().clone({"penalty": L2(0.5)})
    shards = [logged(shard, tmp_path / "log") for shard in split(CASES[name].stream(80), 2)]
    expected = parallel.minimize(model, shards, tol=1e-3)
    assert not _engines._held
    assert_same_state(parallel.minimize(model, shards, client, tol=1e-3), expected)
    assert (tmp_path / "log").read_text() == "." * 4
    assert_same_state(parallel.minimize(model, shards, processes, tol=1e-3), expected)
    assert len((tmp_path / "log").read_text()) <= 8


def test_workers_killed_while_reading_and_between_rounds(client, tmp_path, monkeypatch):
    model = linear_model.SparseClassifier(L2(0.5))
    shards = split(CASES["SparseClassifier"].stream(200))
    expected, rounds = parallel.minimize(model, shards, tol=1e-3), itertools.count()

    def ask(engine, task, ask=_engines.DaskEngine.ask):
        if next(rounds) == 4:
            holder = next(iter(client.who_has(engine._futures[:1]).values()))[0]
            os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
        return ask(engine, task)

    monkeypatch.setattr(_engines.DaskEngine, "ask", ask)
    shards[2] = dying_once(shards[2], tmp_path / "died")
    assert_same_state(parallel.minimize(model, shards, client, tol=1e-3), expected)
    assert (tmp_path / "died").exists() and next(rounds) > 5


class Meter(Executor):
    """Runs each task at once, and notes the size of its pickle plus that of its result."""

    def __init__(self):
        self.sizes = []

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        self.sizes.append(
            sum(map(len, map(pickle.dumps, [(function, arguments), future.result()])))
        )
        return future


def wide_shard(seed):
    rng = np.random.default_rng(seed)
    yield rng.normal(size=(50, 2000)), rng.integers(3, size=50)


def test_the_bytes_of_a_round_follow_the_documented_formulas(tmp_path):
    shards, meter = [functools.partial(wide_shard, seed) for seed in range(4)], Meter()
    steady = linear_model.SparseClassifier(L2(5.0), solver="ftrl")  # its size does not grow
    model = parallel.minimize(steady, shards, meter, tol=1e-2)
    last_round = meter.sizes[-8:-4]  # before one release a shard
    assert sum(last_round) == pytest.approx(16 * 4 * 2001 * 3, rel=0.02)
    parallel.learn(model, shards, meter := Meter())
    streamlearn.save(model, tmp_path / "model")
    assert sum(meter.sizes) == pytest.approx(4 * 2 * (tmp_path / "model").stat().st_size, rel=0.03)


@pytest.mark.parametrize("name", ["SparseClassifier", "CRF"])
def test_stopping_early_warns(name):
    model = CASES[name].make().clone({"penalty": L2(0.01)})
    with pytest.warns(RuntimeWarning, match="after 2 steps"):
        parallel.minimize(model, split(CASES[name].stream(50)), max_iter=2)


@pytest.mark.parametrize(("model", "x"), [(CRF(), [["a"]]), (linear_model.SparseClassifier(), {})])
def test_no_samples_give_a_new_model(model, x):
    for shards in ([], [list, list]):
        assert parallel.minimize(model, shards).predict_one(x) is None


@pytest.mark.parametrize(
    ("model", "error", "words"),
    [
        (MDML(), TypeError, "not a MDML"),
        (M3N(), TypeError, "not a M3N"),
        (linear_model.SparseClassifier(loss="hinge"), ValueError, "loss='logistic'"),
        (linear_model.SparseRegressor(forgetting=0.9), ValueError, "forgetting=1"),
        (CRF(budget=5), ValueError, "budget=None"),
        (CRF(max_features=5), ValueError, "raise max_features"),
    ],
)
def test_a_model_without_a_batch_optimum_is_refused(model, error, words):
    with pytest.raises(error, match=words):
        parallel.minimize(model, split(CASES["CRF"].stream(20)))
