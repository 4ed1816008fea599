"""The adaptive neighbours on the real sets: classes, numbers and intervals, and late labels."""

import collections
import statistics
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from river import conf, forest

from benchmarks import data
from benchmarks.peers._measure import show
from benchmarks.peers.rows import CLASSES, NUMBERS
from streamlearn.metric_learning import AdaptiveKNNClassifier, AdaptiveKNNRegressor, KNNRegressor

TABLES = CLASSES[10:]  # the shuffled ones
LEVEL, DELAY, WARM_UP = 0.9, 100, 200
LEAST_PROBABILITY = 1e-6


class Score(NamedTuple):
    accuracy: float
    log_loss: float
    second_half: float


def text_columns(X: pd.DataFrame) -> list[str]:
    return [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]


def river_forest(X: pd.DataFrame) -> Any:
    return forest.ARFClassifier(nominal_attributes=text_columns(X) or None, seed=0)


def without_missing_cells(X: pd.DataFrame) -> list[dict[Any, Any]]:
    return [{k: v for k, v in x.items() if v == v} for x in X.to_dict("records")]


def with_mean(rows: list[list[Any]], mean: Callable[..., float] = np.mean) -> Iterator[list[Any]]:
    yield from rows
    yield ["mean", *(float(mean(column)) for column in list(zip(*rows, strict=True))[1:])]


def scored(answers: list[dict[Any, float]], y: pd.Series) -> Score:
    pairs = list(zip(answers, y.tolist(), strict=True))
    hits = 100 * np.array([max(p, key=p.get, default=None) == label for p, label in pairs])
    loss = -np.log([max(p.get(label, 0), LEAST_PROBABILITY) for p, label in pairs]).mean()
    return Score(hits.mean(), loss, hits[len(y) // 2 :].mean())


def streamed(model: Any, rows: list[dict[Any, Any]], y: pd.Series) -> Score:
    answers = []
    for x, label in zip(rows, y.tolist(), strict=True):
        answers.append(model.predict_proba_one(x))
        model.learn_one(x, label)
    return scored(answers, y)


def classification(name: str) -> list[Any]:
    X, y = data.stream(name)
    model = AdaptiveKNNClassifier(nominal_attributes=text_columns(X) or None)
    return [name, *streamed(model, X.to_dict("records"), y), 100 * float((y == y.shift()).mean())]


def regression(name: str) -> list[Any]:
    X, y = data.stream(name)
    nominal, y = text_columns(X) or None, y.to_numpy(float)
    model = AdaptiveKNNRegressor(nominal_attributes=nominal, confidence_level=LEVEL)
    jackknife = conf.RegressionJackknife(model.clone(), LEVEL)
    plain, answers = KNNRegressor(nominal_attributes=nominal), []
    for x, target in zip(X.to_dict("records"), y.tolist(), strict=True):
        ours, theirs = (each.predict_one(x, with_interval=True) for each in (model, jackknife))
        answers.append(
            [model.predict_one(x), plain.predict_one(x), target in ours, ours.width, theirs.width]
        )
        for each in model, jackknife, plain:
            each.learn_one(x, target)
    predicted, by_five, held, widths, their_widths = np.array(answers, float).T
    errors = [np.sqrt(np.mean((given - y) ** 2)) / y.std() for given in (predicted, by_five)]
    thirds = np.array_split(WARM_UP + np.argsort(predicted[WARM_UP:]), 3)
    coverage = [100 * held[WARM_UP:].mean(), 100 * min(held[rows].mean() for rows in thirds)]
    return [name, *errors, *coverage, widths[WARM_UP:].mean() / their_widths[WARM_UP:].mean()]


def late_labels(name: str) -> list[Any]:
    X, y = data.stream(name)
    model = AdaptiveKNNClassifier(nominal_attributes=text_columns(X) or None, label_delay=DELAY)
    rows, y, counts, answers = X.to_dict("records"), y.tolist(), collections.Counter(), []
    for i in range(DELAY, len(y)):
        model.learn_one(rows[i - DELAY], y[i - DELAY])
        counts[y[i - DELAY]] += 1
        shares = model.predict_proba_one(rows[i])
        best = max(shares, key=shares.get)
        base_rate = counts[y[i]] / counts.total()
        answers.append([shares.get(y[i], 0), base_rate, shares[best], best == y[i]])
    table = np.array(answers[WARM_UP:], float)
    losses = -np.log(table[:, :2].clip(LEAST_PROBABILITY)).mean(axis=0)
    return [name, *losses, *table[:, 2:].mean(axis=0)]


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    rows = [classification(name) for name in CLASSES]
    header = ["Set", "Accuracy, %", "Log loss", "Second half, %", "Last label, %"]
    show("Classes", header, with_mean(rows))
    halves = [row[3] for row in rows if row[0] in TABLES]
    show("Second half of the tables", ["Accuracy, %"], [[statistics.mean(halves)]])
    header = ["Set", "Error", "KNNRegressor's", "Held, %", "In the worst third", "Width ratio"]
    rows = [regression(name) for name in NUMBERS]
    show("Numbers", header, with_mean(rows, statistics.geometric_mean))
    header = ["Set", "Log loss", "The base rate's", "Confidence", "Accuracy"]
    show(f"Labels {DELAY} rows late", header, with_mean([late_labels(name) for name in CLASSES]))
