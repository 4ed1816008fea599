"""The sparse linear models against CVXPY, river, Vowpal Wabbit, scikit-learn and skglm."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
import skglm
import vowpalwabbit
from river import feature_extraction, linear_model, optim, preprocessing
from sklearn import linear_model as sklearn_models

from benchmarks import data, sparse_data
from benchmarks.peers._measure import accuracy, progressive, show, timed
from streamlearn.linear_model import SparseClassifier, SparseMultiTargetRegressor, SparseRegressor
from streamlearn.penalties import L1, GraphFusedLasso, GroupLasso, MultiTask, TreeLasso
from tests.penalties import oracles

Rows = Iterator[list[Any]]


def fitted(penalty: Any, X: Any, Y: Any, solver: str = "auto") -> Any:
    model = SparseMultiTargetRegressor(penalty, solver, standardize=False)
    model.learn_many(X, Y)
    return model


def exactness() -> Rows:
    rng = np.random.default_rng(0)
    X = sparse_data.correlated(rng, 200, 8, 0.7)
    Y = X[:, :3] @ rng.normal(size=(3, 4)) + rng.normal(size=(200, 4))
    gaps: dict[str, list[float]] = {"apg": [], "higt": [], "spg": []}
    for penalty in oracles.catalogue(0.2).values():
        best, objective = oracles.minimize(
            lambda B: cp.sum_squares((X - X.mean(0)) @ B - (Y - Y.mean(0))) / 400, penalty, (8, 4)
        )
        for method, found in gaps.items():
            (model := fitted(penalty, X, Y)).solve(method)
            found.append(objective(sparse_data.matrix(model.weights, 8)) / objective(best) - 1)
    for method, found in gaps.items():
        yield [method, len(found), f"{max(found):.1e}"]


def one_pass() -> Rows:
    for density in (1.0, 0.1):
        X, Y = sparse_data.shared_rows(0, density=density)
        penalty = MultiTask(0.05 * density**0.5)
        model = fitted(penalty, X, Y, "ftrl")
        B = sparse_data.matrix(model.weights, 200)
        objective = np.sum((model.predict_many(X) - Y) ** 2) / 2 / len(X) + penalty.value(B)
        excess = 100 * (objective / fitted(penalty, X, Y).solve().objective - 1)
        yield [density, int(B.any(axis=1).sum()), excess]


def defaults() -> Rows:
    for rho, seed in itertools.product((0.5, 0.9), range(3)):
        X, y, clean, weights = sparse_data.mixed_units(seed, 30_000, rho)
        (model := SparseRegressor()).learn_many(X[:20_000], y[:20_000])
        error = np.mean((model.predict_many(X[20_000:]) - clean[20_000:]) ** 2)
        yield [rho, seed, error, len(set(model.weights) ^ set(np.flatnonzero(weights)))]


def dense_speed() -> Rows:
    X, y, clean, _ = sparse_data.mixed_units(0)
    samples = list(zip(sparse_data.rows(X), y.tolist(), strict=True))
    peer = linear_model.LinearRegression(optim.SGD(0.001), l1=0.01)
    first = None
    for name, model in [
        ("river", preprocessing.StandardScaler() | peer),
        ("ours", SparseRegressor()),
    ]:
        predictions, time = progressive(model, samples)
        first = first or time
        yield [name, np.mean((predictions - clean)[-5000:] ** 2), time, first / time]


def bags(name: str, label: Callable[[dict[str, Any]], Any]) -> list[tuple[Any, bool]]:
    bag = feature_extraction.BagOfWords()
    labelled = [(record, label(record)) for record in data.records(name, seed=0)]
    kept = [(record["text"], y) for record, y in labelled if y is not None][:3000]
    return [(dict(bag.transform_one(text)), y) for text, y in kept]


class Wabbit:
    """Vowpal Wabbit's logistic regression, handed the same dicts."""

    def __init__(self) -> None:
        self.model = vowpalwabbit.Workspace("--loss_function logistic -b 20", quiet=True)

    def predict_one(self, x: dict[str, int]) -> bool:
        self.line = "| " + " ".join([f"{word}:{count}" for word, count in x.items()])
        return self.model.predict(self.line) > 0

    def learn_one(self, x: dict[str, int], y: bool) -> None:
        self.model.learn(("1 " if y else "-1 ") + self.line)


def ftrl(alpha: float, l1: float) -> Any:
    return linear_model.LogisticRegression(optim.FTRLProximal(alpha=alpha, l1=l1))


def text() -> Rows:
    hardware = {"comp.sys.ibm.pc.hardware": True, "comp.sys.mac.hardware": False}
    for name, samples in [
        ("Newsgroups, science", bags("20newsgroups_train", lambda r: r["label"][:3] == "sci")),
        ("Newsgroups, PC or Mac", bags("20newsgroups_train", lambda r: hardware.get(r["label"]))),
        ("Movie reviews", bags("movie_reviews_scale", lambda r: r["rating"] > 0.55)),
    ]:
        head = samples[:1000]
        grid = itertools.product((0.03, 0.1, 0.3), (0.1, 1.0))
        settings = max(grid, key=lambda s: accuracy(progressive(ftrl(*s), head)[0], head))
        peer, ours = ftrl(*settings), SparseClassifier()
        runs = [progressive(model, samples) for model in (peer, Wabbit(), ours)]
        sizes = [np.count_nonzero(list(peer.weights.values())), "", len(ours.weights[True])]
        names = ["river, alpha={}, l1={}".format(*settings), "Vowpal Wabbit", "ours"]
        for model, (predictions, time), size in zip(names, runs, sizes, strict=True):
            yield [name, model, accuracy(predictions, samples), size, time, time / runs[2][1]]


def tall() -> Rows:
    rng = np.random.default_rng(0)
    X = sparse_data.correlated(rng, 100_000, 100)
    Y = X[:, :10] @ rng.normal(size=(10, 5)) + rng.normal(size=(100_000, 5))
    groups = skglm.GroupLasso(5, 0.02, np.full(20, 5**0.5), tol=1e-6)
    groups.fit(X[:200], Y[:200, 0])  # compile
    for name, peer, penalty, y in [
        ("Lasso", sklearn_models.Lasso(0.02), L1(0.02), Y[:, 0]),
        ("Lasso, precompute", sklearn_models.Lasso(0.02, precompute=True), L1(0.02), Y[:, 0]),
        ("MultiTaskLasso", sklearn_models.MultiTaskLasso(0.02), MultiTask(0.02), Y),
        ("skglm GroupLasso", groups, GroupLasso(0.02, lambda j: j // 5), Y[:, 0]),
    ]:
        theirs = timed(peer.fit, X, y, repeats=2)[1]
        report, ours = timed(
            lambda p=penalty, y=y: fitted(p, X, y.reshape(len(X), -1)).solve(), repeats=2
        )
        objective = np.sum((peer.predict(X) - y) ** 2) / 2 / len(X) + penalty.value(peer.coef_.T)
        gap = f"{report.objective / objective - 1:.0e}"
        yield [name, 1e3 * theirs, 1e3 * ours, theirs / ours, gap]


def planted() -> Rows:
    problems = [sparse_data.clustered_outputs(seed) for seed in range(3)]
    for name, penalty in [
        ("lasso", L1(1)),
        ("tree, given", TreeLasso(1, sparse_data.CLUSTER_TREE)),
        ("tree, learned", TreeLasso(1)),
        ("lasso + graph, given", L1(1) + GraphFusedLasso(0.5, sparse_data.CLUSTER_EDGES)),
    ]:
        errors = []
        for X, Y, truth in problems:
            path = fitted(penalty, X, Y).path(np.geomspace(0.5, 0.03, 15))
            errors.append(
                min(np.sum((sparse_data.matrix(B, 60) != 0) != (truth != 0)) for B in path)
            )
        yield [name, float(np.mean(errors))]


def main() -> None:
    show("Objective above CVXPY's", ["Method", "Penalties", "Worst, relative"], exactness())
    show("One FTRL pass", ["Density", "Inputs kept, of 10", "Above the optimum, %"], one_pass())
    show("Default regressor", ["Correlation", "Seed", "Excess error", "Wrong features"], defaults())
    show("Predict and learn, 100 inputs", ["Model", "Excess error", "µs", "Ratio"], dense_speed())
    show("Bags of words", ["Task", "Model", "%", "Non-zeros", "µs", "Ratio to ours"], text())
    show("100,000 by 100", ["Peer", "Peer, ms", "Ours, ms", "Ratio", "Our objective"], tall())
    show("Planted supports", ["Penalty", "Wrong entries of 1,440, at best"], planted())
