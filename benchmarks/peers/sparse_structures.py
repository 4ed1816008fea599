"""HiGT against the other solvers; additive models and output codes against river."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from river import feature_extraction, linear_model, multiclass, optim, tree
from sklearn import pipeline, svm
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks import data, sparse_data
from benchmarks.peers._measure import accuracy, progressive, show, timed
from streamlearn.linear_model import (
    AdditiveRegressor,
    OutputCodeClassifier,
    SparseClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)
from streamlearn.optim._problem import Effort
from streamlearn.penalties import L1, GroupLasso

Rows = Iterator[list[Any]]
Samples = list[tuple[Any, Any]]


def solvers() -> Rows:
    X, Y = sparse_data.active_blocks()
    penalty = L1(0.05) + GroupLasso(0.03, lambda j: j // 10)
    penalty += GroupLasso(0.03, lambda k: k // 10, over="outputs")
    (model := SparseMultiTargetRegressor(penalty)).learn_many(X, Y)
    model.solve(tol=1)  # which takes in the last rows
    problem, start = model._state.solver.approximation().problem, np.zeros((2000, 100))
    first = None
    for method in ("higt", "apg"):
        effort = Effort(method, 1e-6, 1000)
        (B, report), time = timed(problem.solve, problem.loss, penalty, start, effort)
        first = first or time
        blocks = int(B.reshape(200, 10, 10, 10).any(axis=(1, 3)).sum())
        yield [method, f"{report.objective:.7f}", blocks, time, time / first]


def sarcos() -> Rows:
    for order, seed in [("shuffled", 0), ("as recorded", None)]:
        frame = data.table("sarcos_test", seed)
        y = frame.filter(like="y_").iloc[:, 0].to_numpy()
        samples = list(zip(frame.filter(like="x_").to_dict("records"), y.tolist(), strict=True))
        for model in (AdditiveRegressor(), SparseRegressor(), tree.HoeffdingTreeRegressor()):
            predictions, time = progressive(model, samples)
            errors = (predictions - y) ** 2
            yield [order, str(model), errors.mean() ** 0.5, errors[-1000:].mean() ** 0.5, time]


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
        coded, plain = OutputCodeClassifier(seed=0), SparseClassifier()
        for model in coded, plain:
            model.learn_many(X, y)
        words = DictVectorizer(), TfidfTransformer()
        batch = pipeline.make_pipeline(*words, svm.LinearSVC(random_state=0)).fit(X, y)
        found = coded.predict_many(X_test), plain.predict_many(X_test), batch.predict(X_test)
        yield [name, len(set(y)), len(coded.code[y[0]]), *[accuracy(own, test) for own in found]]


def code_speed() -> Rows:
    samples = bags("clinc150")[0][:5000]
    bit = linear_model.LogisticRegression(optim.AdaGrad(0.5))
    first = None
    for name, model in [
        ("river", multiclass.OutputCodeClassifier(bit, 73, seed=0)),
        ("ours", OutputCodeClassifier(73, seed=0)),
    ]:
        predictions, time = progressive(model, samples)
        first = first or time
        yield [name, accuracy(predictions, samples), time, first / time]


def main() -> None:
    show("2,000 by 100, from zero", ["Method", "Objective", "Blocks", "s", "Ratio"], solvers())
    show("SARCOS, first torque", ["Order", "Model", "RMSE", "Last 1,000", "µs"], sarcos())
    header = ["Data", "Classes", "Bits", "Output codes", "SparseClassifier", "Batch SVM"]
    show("Output codes, % after one pass", header, codes())
    show("73 bits on CLINC150, test then train", ["Model", "%", "µs", "Ratio"], code_speed())
