"""Real rows for the default learners: spoiled cells, and targets that are mostly zero."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.peers._measure import progressive, show
from streamlearn.linear_model import AdditiveRegressor, SparseClassifier, SparseRegressor
from streamlearn.metric_learning import (
    AdaptiveKNNClassifier,
    AdaptiveKNNRegressor,
    KNNClassifier,
    KNNRegressor,
)

CLASSES = (
    *("weather", "outdoor", "wall_robot", "bank_marketing", "nomao", "powersupply", "steel_load"),
    *("bike_demand", "airlines", "occupancy", "adult", "telco_churn", "car", "mushroom"),
    *("nsl_kdd", "titanic", "phishing_websites", "hypothyroid", "shuttle"),
)
NUMBERS = ("bike_sharing", "metro_traffic", "diamonds", "taxis", "wine_quality_white", "ailerons")
SPOILED = ("weather", "occupancy", "adult", "shuttle", "bike_sharing", "diamonds", "ailerons")
SKEWED = (
    ("adult", "capital_gain"),
    ("adult", "capital_loss"),
    ("nsl_kdd", "duration"),
    ("metro_traffic", "rain_1h"),
)
N_ROWS = 4000  # of the sets that are run many times
CLASSIFIERS = [KNNClassifier, AdaptiveKNNClassifier, SparseClassifier]
REGRESSORS = [KNNRegressor, AdaptiveKNNRegressor, SparseRegressor, AdditiveRegressor]

Floats = np.ndarray
# Which rows are spoiled, and what becomes of their cell.
FAULTS: dict[str, tuple[Any, Callable[[Floats], Any]]] = {
    "-9999 in two of the first ten rows": ([0, 6], lambda x: -9999),
    "-99999 in 3% of the rows": (slice(5, None, 33), lambda x: -99999),
    "x 1,000 for 5 rows": (slice(500, 505), lambda x: x * 1000),
    "x 1e6 for 100 rows": (slice(500, 600), lambda x: x * 1e6),
}


def learners(name: str) -> list[Any]:
    return CLASSIFIERS if name in CLASSES else REGRESSORS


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


def spoiled() -> Iterator[list[Any]]:
    for name in SPOILED:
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
            yield [learner.__name__, *losses]


def worst_by_learner() -> Iterator[list[Any]]:
    losses = pd.DataFrame(spoiled()).groupby(0, sort=False).max()
    return ([learner, *row] for learner, row in losses.iterrows())


def totals() -> Iterator[list[Any]]:
    for name, column in SKEWED:
        X, _ = data.stream(name)
        y = X.pop(column)
        samples = list(zip(X.to_dict("records"), y.tolist(), strict=True))
        sums = [sum(progressive(learner(), samples)[0]) for learner in REGRESSORS]
        yield [
            f"{name}, {column}",
            round(100 * (y == 0).mean()),
            *(f"{s / y.sum():.2f}" for s in sums),
        ]


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    show("Lost to spoiled cells, at worst", ["Learner", *FAULTS], worst_by_learner())
    header = ["Target", "Zeros, %", *(learner.__name__ for learner in REGRESSORS)]
    show("Predicted over true total", header, totals())
