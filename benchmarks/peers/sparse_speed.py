"""The sparse models' times against river, Vowpal Wabbit and scikit-learn."""

import functools
import gc
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import vowpalwabbit
from river import feature_extraction, linear_model, multiclass, optim, preprocessing
from sklearn import linear_model as sklearn_models
from sklearn import metrics

from benchmarks import data, sparse_data
from benchmarks.peers._measure import accuracy, progressive, show, timed
from benchmarks.streams import Samples
from streamlearn.linear_model import (
    OutputCodeClassifier,
    SparseClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)
from streamlearn.optim._problem import Effort
from streamlearn.penalties import L1, GroupLasso, MultiTask

Rows = Iterator[list[Any]]
ROUNDS = 3


def race(makers: Sequence[Callable[[], Any]], samples: Samples) -> list[tuple[list[Any], float]]:
    """New models take turns: each one's predictions, and its least microseconds a sample."""
    gc.collect()
    rounds = [[progressive(make(), samples) for make in makers] for _ in range(ROUNDS)]
    return [min(runs, key=lambda run: run[1]) for runs in zip(*rounds, strict=True)]


def losses() -> Rows:
    """The errors are those of the last 5,000 rows."""
    X, y, clean, _ = sparse_data.mixed_units(0)
    counts, rows = np.random.default_rng(0).poisson(np.exp(clean / 5)), sparse_data.rows(X)
    regression = functools.partial(linear_model.LinearRegression, optim.SGD(0.001))
    for name, targets, peer in (
        ("squared", y, regression(l1=0.01)),
        ("huber", y, regression(optim.losses.Huber(1.0))),
        ("quantile", y, regression(optim.losses.Quantile(0.5))),
        ("poisson", counts, regression(optim.losses.Poisson())),
        ("logistic", y > 5, linear_model.LogisticRegression(optim.SGD(0.01))),
    ):
        ours, error = SparseClassifier(), metrics.zero_one_loss
        if name != "logistic":
            ours, error = SparseRegressor(loss=name), metrics.mean_absolute_error
        samples = list(zip(rows, targets.tolist(), strict=True))
        runs = race([(preprocessing.StandardScaler() | peer).clone, ours.clone], samples)
        errors = [error(targets[-5000:], predictions[-5000:]) for predictions, _ in runs]
        yield [name, *errors, runs[0][1], runs[1][1], runs[0][1] / runs[1][1]]


def bags(name: str, label: Callable[[dict[str, Any]], Any]) -> Samples:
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
        runs = race([SparseClassifier, ftrl(*settings).clone, Wabbit], samples)
        scores, ours = [accuracy(predictions, samples) for predictions, _ in runs], runs[0][1]
        yield [name, *scores, ours, runs[1][1] / ours, runs[2][1] / ours]


def codes() -> Rows:
    samples = bags("clinc150_train", lambda r: r["label"])
    bit = linear_model.LogisticRegression(optim.AdaGrad(0.5))
    for name, model in [
        ("river", multiclass.OutputCodeClassifier(bit, 73, seed=0)),
        ("ours", OutputCodeClassifier(73, seed=0)),
    ]:
        predictions, time = progressive(model, samples)
        yield [name, accuracy(predictions, samples), time]


def batches() -> Rows:
    """`learn_many` and `solve`."""
    rng = np.random.default_rng(0)
    X = sparse_data.correlated(rng, 100_000, 100)
    Y = X[:, :10] @ rng.normal(size=(10, 5)) + rng.normal(size=(100_000, 5))
    wide = rng.normal(size=(70, 7000)) + rng.normal(size=(70, 1))
    few = wide[:, :10] @ rng.normal(size=10) + rng.normal(size=70)

    def objective(penalty: Any, X: Any, y: Any) -> float:
        model = SparseMultiTargetRegressor(penalty, standardize=False)
        model.learn_many(X, y.reshape(len(X), -1))
        return model.solve().objective

    lasso = sklearn_models.Lasso
    for name, peer, penalty, rows, y in [
        ("Lasso, 100,000 by 100", lasso(0.02, precompute=True), L1(0.02), X, Y[:, 0]),
        (
            "5 targets, 100,000 by 100",
            sklearn_models.MultiTaskLasso(0.02),
            MultiTask(0.02),
            X,
            Y,
        ),
        ("Lasso, 70 by 7,000", lasso(0.2, tol=1e-6, max_iter=10**5), L1(0.2), wide, few),
    ]:
        theirs = timed(peer.fit, rows, y, repeats=ROUNDS)[1]
        found, ours = timed(objective, penalty, rows, y, repeats=ROUNDS)
        best = np.sum((peer.predict(rows) - y) ** 2) / 2 / len(y) + penalty.value(peer.coef_.T)
        yield [name, 1e3 * theirs, 1e3 * ours, f"{found / best - 1:.0e}"]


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


def main() -> None:
    header = ["Loss", "river's error", "Ours", "river, µs", "Ours, µs", "Ratio"]
    show("100 numbers a row", header, losses())
    header = ["Task", "Ours, %", "river, %", "Vowpal Wabbit, %", "Ours, µs"]
    show("Bags of words", [*header, "river's ratio", "Vowpal Wabbit's"], text())
    show("73 bits on CLINC150", ["Model", "%", "µs"], codes())
    header = ["Problem", "scikit-learn, ms", "Ours, ms", "Our objective above its"]
    show("Exact fits", header, batches())
    show("2,000 inputs by 100 outputs", ["Method", "Objective", "Blocks", "s", "Ratio"], solvers())
