"""HiGT against the other solvers; additive models and output codes against river."""

from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
from river import feature_extraction, linear_model, multiclass, optim, tree

from benchmarks import data, sparse_data
from benchmarks.peers._measure import accuracy, progressive, show, timed
from streamlearn.linear_model import (
    AdditiveRegressor,
    OutputCodeClassifier,
    SparseClassifier,
    SparseMultiLabelClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
    _codebook,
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
    problem, start = model._state.visit(lambda form: form.pose()[0]), np.zeros((2000, 100))
    first = None
    for method in ("higt", "apg", "spg"):
        effort = Effort(method, 1e-6, 1000)
        (B, report), time = timed(problem.solve, problem.loss, penalty, start, effort)
        first = first or time
        blocks = int(B.reshape(200, 10, 10, 10).any(axis=(1, 3)).sum())
        label = method if report.converged else f"{method}, stopped at 1,000 steps"
        yield [label, f"{report.objective:.7f}", blocks, time, time / first]


def curved() -> Rows:
    for seed in range(3):
        X, y, clean = sparse_data.curved(seed, 9000)
        (model := AdditiveRegressor(groups=lambda j: j // 3)).learn_many(X[:6000], y[:6000])
        error = np.mean((model.predict_many(X[6000:]) - clean[6000:]) ** 2)
        yield [seed, 1 - error / clean.var(), sorted({j // 3 for j in model.selected_features})]


def sarcos() -> Rows:
    for order, seed in [("shuffled", 0), ("as recorded", None)]:
        frame = data.table("sarcos_test", seed)
        y = frame.filter(like="y_").iloc[:, 0].to_numpy()
        samples = list(zip(frame.filter(like="x_").to_dict("records"), y.tolist(), strict=True))
        for model in (AdditiveRegressor(), SparseRegressor(), tree.HoeffdingTreeRegressor()):
            predictions, time = progressive(model, samples)
            errors = (predictions - y) ** 2
            yield [order, str(model), errors.mean() ** 0.5, errors[-1000:].mean() ** 0.5, time]


def questions(name: str) -> tuple[Samples, Samples, dict[str, Any]]:
    bag = feature_extraction.BagOfWords()
    train, test = data.records(f"{name}_train", 0), data.records(f"{name}_test")
    taxonomy = {r["label"]: r.get("path") or [r["domain"], r["label"]] for r in train}
    samples = [[(dict(bag.transform_one(r["text"])), r["label"]) for r in s] for s in (train, test)]
    return samples[0], samples[1], taxonomy


def three_passes(model: Any, train: Samples, test: Samples) -> float:
    X, y = zip(*train, strict=True)
    for _ in range(3):
        model.learn_many(X, y)
    return accuracy(model.predict_many([x for x, _ in test]), test)


def one_vs_rest(train: Samples, test: Samples) -> float:
    X, y = zip(*train, strict=True)
    classes, codes = np.unique(y, return_inverse=True)
    model = SparseMultiLabelClassifier()
    for _ in range(3):
        model.learn_many(X, np.eye(len(classes))[codes])
    return accuracy(classes[model.predict_proba_many([x for x, _ in test]).argmax(axis=1)], test)


def codes() -> Rows:
    def random_code(profiles: Any, n_bits: int, rng: Any) -> Any:
        return _codebook.random_entries((profiles.shape[0], n_bits), rng)

    def mean(taxonomy: Any, *split: Samples) -> float:
        models = [OutputCodeClassifier(taxonomy=taxonomy, seed=seed) for seed in range(3)]
        return float(np.mean([three_passes(model, *split) for model in models]))

    for name in ("clinc150", "smart_dbpedia"):
        train, test, taxonomy = questions(name)
        with mock.patch.object(_codebook, "learn_code", random_code):
            by_chance = mean(taxonomy, train, test)
        ours = [mean(taxonomy, train, test), mean(None, train, test), by_chance]
        yield [name, *ours, one_vs_rest(train, test), three_passes(SparseClassifier(), train, test)]


def code_speed() -> Rows:
    samples = questions("clinc150")[0]
    bit = linear_model.LogisticRegression(optim.AdaGrad(0.5))
    first = None
    for name, model in [
        ("river", multiclass.OutputCodeClassifier(bit, 73, seed=0)),
        ("ours", OutputCodeClassifier(73, seed=0)),
    ]:
        predictions, time = progressive(model, samples)
        first = first or time
        yield [name, accuracy(predictions, samples), time, first / time]


def many_classes() -> Rows:
    X, y, taxonomy = sparse_data.many_classes(10_000, 42_000)
    coded = [OutputCodeClassifier(n_bits, taxonomy, seed=0) for n_bits in (None, 400)]
    for model in (*coded, SparseClassifier()):
        time = timed(model.learn_many, X[:40_000], y[:40_000])[1]
        score = 100 * np.mean(model.predict_many(X[40_000:]) == y[40_000:])
        width = len(model.code[y[0]]) if hasattr(model, "code") else len(set(y[:40_000]))
        yield [str(model), width, score, 1e6 * time / 40_000, model._raw_memory_usage / 1e6]


def main() -> None:
    show("2,000 by 100, from zero", ["Method", "Objective", "Blocks", "s", "Ratio"], solvers())
    show("Curved effects", ["Seed", "R squared", "Groups kept"], curved())
    show("SARCOS, first torque", ["Order", "Model", "RMSE", "Last 1,000", "µs"], sarcos())
    header = ["Data", "Taxonomy", "Similarity", "Random code", "One-vs-rest", "Softmax"]
    show("Output codes, % after three passes", header, codes())
    show("73 bits on CLINC150, test then train", ["Model", "%", "µs", "Ratio"], code_speed())
    show("10,000 classes", ["Model", "Weights a word", "%", "µs to learn", "MB"], many_classes())
