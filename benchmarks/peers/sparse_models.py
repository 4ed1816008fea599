"""What the sparse, additive and output-code models find, against exact and batch fits."""

import itertools
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from river import feature_extraction, tree
from sklearn import pipeline, svm
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks import data, sparse_data
from benchmarks.peers._measure import accuracy, progressive, show
from benchmarks.streams import Samples
from streamlearn.linear_model import (
    AdditiveRegressor,
    OutputCodeClassifier,
    SparseClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)
from streamlearn.penalties import L1, GraphFusedLasso, MultiTask, TreeLasso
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


def sarcos() -> Rows:
    for order, seed in [("shuffled", 0), ("as recorded", None)]:
        frame = data.table("sarcos_test", seed)
        y = frame.filter(like="y_").iloc[:, 0].to_numpy()
        samples = list(zip(frame.filter(like="x_").to_dict("records"), y.tolist(), strict=True))
        for model in (AdditiveRegressor(), SparseRegressor(), tree.HoeffdingTreeRegressor()):
            predictions = progressive(model, samples)[0]
            errors = (predictions - y) ** 2
            yield [order, str(model), errors.mean() ** 0.5, errors[-1000:].mean() ** 0.5]


def bags(name: str) -> tuple[Samples, Samples]:
    """The shuffled training split and the test split; of the newsgroups, every third test post."""
    bag = feature_extraction.BagOfWords()
    train, test = data.records(f"{name}_train", 0), data.records(f"{name}_test")
    splits = train, test[::3] if name == "20newsgroups" else test
    samples = [[(dict(bag.transform_one(r["text"])), r["label"]) for r in s] for s in splits]
    return samples[0], samples[1]


def codes() -> Rows:
    for name in ("clinc150", "smart_dbpedia", "20newsgroups"):
        train, test = bags(name)
        (X, y), X_test = zip(*train, strict=True), [x for x, _ in test]
        coded, plain = [OutputCodeClassifier(seed=seed) for seed in range(3)], SparseClassifier()
        for model in *coded, plain:
            model.learn_many(X, y)
        words = DictVectorizer(), TfidfTransformer()
        batch = pipeline.make_pipeline(*words, svm.LinearSVC(random_state=0)).fit(X, y)
        ours = [accuracy(model.predict_many(X_test), test) for model in coded]
        others = accuracy(plain.predict_many(X_test), test), accuracy(batch.predict(X_test), test)
        sizes = len(set(y)), len(coded[0].code[y[0]])
        yield [name, *sizes, float(np.mean(ours)), min(ours), *others]


def main() -> None:
    show("Objective above CVXPY's", ["Method", "Penalties", "Worst, relative"], exactness())
    show("One FTRL pass", ["Density", "Inputs kept, of 10", "Above the optimum, %"], one_pass())
    show("Default regressor", ["Correlation", "Seed", "Excess error", "Wrong features"], defaults())
    show("Planted supports", ["Penalty", "Wrong entries of 1,440, at best"], planted())
    show("SARCOS, first torque", ["Order", "Model", "RMSE", "Last 1,000"], sarcos())
    header = ["Data", "Classes", "Bits", "Output codes", "Worst seed", "SparseClassifier"]
    show("Output codes, % after one pass", [*header, "Batch SVM"], codes())
