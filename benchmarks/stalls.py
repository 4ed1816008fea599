"""Streams on which a linear model has much work to spread over its rows."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import sparse_data
from streamlearn import linear_model

Stream = Iterator[tuple[dict[Any, float], Any]]


def _many_classes() -> Stream:
    X, y, _ = sparse_data.many_classes(200, 5000)
    rows = X.tolil()
    return zip(map(dict, map(zip, rows.rows, rows.data)), y.tolist(), strict=True)


def _new_words() -> Stream:
    for i in range(12_000):
        yield dict.fromkeys(range(100 * i, 100 * i + 100), 1.0), i % 2


def _dense(width: int, n: int) -> Stream:
    for x in np.random.default_rng(0).normal(size=(n, width)).tolist():
        yield dict(enumerate(x)), x[0] + x[1] ** 2


STALLING = {
    "OutputCodeClassifier, learning its code": (linear_model.OutputCodeClassifier, _many_classes),
    "SparseClassifier, past a million features": (linear_model.SparseClassifier, _new_words),
    "SparseRegressor, 2,000 features": (linear_model.SparseRegressor, lambda: _dense(2000, 2000)),
    "AdditiveRegressor, 200 features": (linear_model.AdditiveRegressor, lambda: _dense(200, 2000)),
}


def step_times(name: str) -> np.ndarray:
    """The seconds that each `learn_one` takes."""
    learner, stream = STALLING[name]
    model, times = learner(), []
    for x, y in stream():
        start = time.process_time()
        model.learn_one(x, y)
        times.append(time.process_time() - start)
    return np.array(times)
