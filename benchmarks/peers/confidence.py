"""The adaptive neighbours' numbers and intervals, late labels, and vectors of text."""

import collections
import statistics
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import conf

from benchmarks import data
from benchmarks.peers._measure import show
from benchmarks.peers.forests import LEAST_PROBABILITY, text_columns, with_mean
from benchmarks.peers.rows import CLASSES, NUMBERS
from streamlearn.metric_learning import AdaptiveKNNClassifier, AdaptiveKNNRegressor, KNNRegressor

LEVEL, DELAY, WARM_UP = 0.9, 100, 200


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


def queries() -> Iterator[list[Any]]:
    vectors, model = np.load(data.path("clinc150_minilm.npz")), AdaptiveKNNClassifier()
    order = np.random.default_rng(0).permutation(len(vectors["y_train"]))
    model.learn_many(vectors["X_train"][order], vectors["y_train"][order])
    yield [100 * float(np.mean(model.predict_many(vectors["X_test"]) == vectors["y_test"]))]


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    header = ["Set", "Error", "KNNRegressor's", "Held, %", "In the worst third", "Width ratio"]
    rows = [regression(name) for name in NUMBERS]
    show("Numbers", header, with_mean(rows, statistics.geometric_mean))
    header = ["Set", "Log loss", "The base rate's", "Confidence", "Accuracy"]
    show(f"Labels {DELAY} rows late", header, map(late_labels, CLASSES))
    show("CLINC150 vectors", ["Test accuracy, %"], queries())
