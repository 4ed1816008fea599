"""Real rows: spoiled cells, categories and vectors, for the default learners.

`python -m benchmarks.peers.rows clean` also runs on older versions, to compare with them.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.peers._measure import progressive, show, timed
from streamlearn import linear_model, metric_learning

CLASSES = (
    *("weather", "outdoor", "wall_robot", "bank_marketing", "nomao", "powersupply", "steel_load"),
    *("bike_demand", "airlines", "occupancy", "adult", "telco_churn", "car", "mushroom"),
    *("nsl_kdd", "titanic", "phishing_websites", "hypothyroid", "shuttle"),
)
NUMBERS = ("bike_sharing", "metro_traffic", "diamonds", "taxis", "wine_quality_white", "ailerons")
MIXED = ("bank_marketing", "adult", "telco_churn", "car", "titanic", "diamonds", "taxis")
SPOILED = ("weather", "occupancy", "adult", "shuttle", "bike_sharing", "diamonds", "ailerons")
N_ROWS = 4000  # of the sets that are run many times

Floats = np.ndarray
# Which rows are spoiled, and what becomes of their cell.
FAULTS: dict[str, tuple[Any, Callable[[Floats], Any]]] = {
    "-9999 in two of the first ten rows": ([0, 6], lambda x: -9999),
    "-99999 in 3% of the rows": (slice(5, None, 33), lambda x: -99999),
    "x 1,000 for 5 rows": (slice(500, 505), lambda x: x * 1000),
    "x 1e6 for 100 rows": (slice(500, 600), lambda x: x * 1e6),
}


def learners(name: str | None = None) -> list[Any]:
    """The default learners for a set's task, or for both tasks."""
    classifiers = ["KNNClassifier", "AdaptiveKNNClassifier", "SparseClassifier"]
    regressors = ["KNNRegressor", "AdaptiveKNNRegressor", "SparseRegressor", "AdditiveRegressor"]
    wanted = classifiers * (name not in NUMBERS) + regressors * (name not in CLASSES)
    found = [vars(metric_learning).get(each) or vars(linear_model).get(each) for each in wanted]
    return [learner for learner in found if learner is not None]


def encoded(name: str, n_rows: int | None = None) -> tuple[pd.DataFrame, pd.Series]:
    X, y = data.stream(name)
    return pd.get_dummies(X[:n_rows]).astype(float), y[:n_rows]


def score(model: Any, X: pd.DataFrame, y: pd.Series, scored: Any = slice(None)) -> float:
    """Test then train: accuracy in percent, or the RMSE over the target's deviation."""
    predictions, _ = progressive(model, list(zip(X.to_dict("records"), y.tolist(), strict=True)))
    return summary(predictions, y, scored)


def summary(predictions: list[Any], y: pd.Series, scored: Any = slice(None)) -> float:
    given, truth = np.array(predictions, object)[scored], y.to_numpy(object)[scored]
    if y.name == "label":
        return 100 * float(np.mean(given == truth))
    return float(np.sqrt(np.mean((given - truth) ** 2)) / y.std())


def change(new: float, old: float, name: str) -> float:
    """What was lost: points of accuracy, or percent of the error."""
    return old - new if name in CLASSES else 100 * (new / old - 1)


def best_column(X: pd.DataFrame, y: pd.Series) -> str:
    """Of the columns with many values, the one whose deciles say most of the target."""
    target = pd.get_dummies(y).astype(float) if y.name == "label" else y.to_frame()

    def explained(column: str) -> float:
        deciles = (10 * X[column].rank(pct=True)).round()
        return float(target.groupby(deciles).transform("mean").var().sum())

    return max((column for column in X if X[column].nunique() > 10), key=explained)


def spoiled(names: tuple[str, ...] = SPOILED) -> Iterator[list[Any]]:
    for name in names:
        X, y = encoded(name, N_ROWS)
        column = best_column(X, y)
        samples = list(zip(X.to_dict("records"), y.tolist(), strict=True))
        for learner in learners(name):
            reference, losses = progressive(learner(), samples)[0], []
            for rows, spoil in FAULTS.values():
                cells, is_clean = X[column].to_numpy().copy(), np.ones(len(X), bool)
                cells[rows], is_clean[rows] = spoil(cells[rows]), False
                result = score(learner(), X.assign(**{column: cells}), y, is_clean)
                losses.append(round(change(result, summary(reference, y, is_clean), name), 1))
            yield [f"{name}, {column}", learner.__name__, *losses]


def clean() -> Iterator[list[Any]]:
    for names in CLASSES, NUMBERS:
        sets = [encoded(name) for name in names]
        for learner in learners(names[0]):
            if not learner.__name__.startswith("Adaptive"):
                scores = [score(learner(), X, y) for X, y in sets]
                mean = np.mean(scores) if names is CLASSES else np.exp(np.mean(np.log(scores)))
                yield [learner.__name__, f"{mean:.4g}"]


def categories() -> Iterator[list[Any]]:
    losses: dict[Any, list[tuple[float, float, float]]] = {}
    for name in MIXED:
        X, y = (part[:N_ROWS] for part in data.stream(name))
        text = [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]
        samples = list(zip(X.to_dict("records"), y.tolist(), strict=True))

        def encode(x: dict[str, Any], text: list[str] = text) -> dict[str, Any]:
            hot = {f"{c}={x[c]}": 1 for c in text if x[c] == x[c]}
            return {c: value for c, value in x.items() if c not in text} | hot

        one_hot, encoding = timed(lambda rows: [(encode(x), y) for x, y in rows], samples)
        for learner in learners(name):
            native, native_time = progressive(learner(nominal_attributes=text), samples)
            plain, plain_time = progressive(learner(), one_hot)
            lost = change(summary(native, y), summary(plain, y), name)
            plain_time += 1e6 * encoding / len(samples)
            losses.setdefault(learner.__name__, []).append((lost, native_time, plain_time))
    for learner, results in losses.items():
        lost, native, plain = np.transpose(results)
        yield [learner, round(lost.mean(), 2), round(lost.max(), 2), native.sum() / plain.sum()]


def vectors() -> Iterator[list[Any]]:
    X = np.random.default_rng(0).normal(size=(1500, 384)).astype(np.float32)
    y = (X[:, 0] > 0).tolist()
    for learner in learners(CLASSES[0]):
        forms = [dict(enumerate(x)) for x in X.tolist()], list(X)
        samples = [list(zip(rows, y, strict=True)) for rows in forms]
        yield [learner.__name__, *(progressive(learner(), each)[1] for each in samples)]


PARTS = {
    "spoiled": ("Lost to spoiled cells", ["Set and column", "Learner", *FAULTS], spoiled),
    "clean": ("Clean streams", ["Learner", "Mean score"], clean),
    "categories": (
        "Categories against one-hot dicts",
        ["Learner", "Mean loss", "Worst loss", "Time ratio"],
        categories,
    ),
    "vectors": ("Microseconds a row of 384", ["Learner", "Dict", "Vector"], vectors),
}


def main(parts: Any = PARTS) -> None:
    warnings.filterwarnings("ignore", "feature .* again and again")
    for title, header, rows in map(PARTS.get, parts):
        show(title, header, rows())


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
