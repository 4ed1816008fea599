"""Streams on which a learner has much work to spread over its rows."""

import gc
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import sparse_data
from streamlearn import linear_model, structured, topics

Stream = Iterator[tuple[Any, Any]]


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


def _new_features() -> Stream:
    for i in range(7000):
        yield [[f"{i}:{t}:{k}" for k in range(10)] for t in range(20)], [*range(20)]


def _new_trees() -> Stream:
    rng = np.random.default_rng(0)
    for _ in range(3500):
        pairs = rng.integers([50_000, 17], size=(20, 2)).astype(str).tolist()
        yield [*map(tuple, pairs)], [0, *rng.integers(1, np.arange(2, 21)).tolist()]


def _classes(width: int, n_classes: int, n: int, in_order: bool = False) -> Stream:
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(n_classes, size=n)) if in_order else rng.integers(n_classes, size=n)
    X = rng.normal(rng.normal(0, 0.3, (n_classes, width))[y])
    return zip(sparse_data.rows(X), y.tolist(), strict=True)


STALLING = {
    "OutputCodeClassifier, learning its code": (linear_model.OutputCodeClassifier, _many_classes),
    "SparseClassifier, past a million features": (linear_model.SparseClassifier, _new_words),
    "SparseClassifier, 384 features and 150 classes": (
        linear_model.SparseClassifier,
        lambda: _classes(384, 150, 2000),
    ),
    "SparseClassifier, a table sorted by class": (
        linear_model.SparseClassifier,
        lambda: _classes(60, 10, 5000, in_order=True),
    ),
    "SparseRegressor, 2,000 features": (linear_model.SparseRegressor, lambda: _dense(2000, 2000)),
    "AdditiveRegressor, 200 features": (linear_model.AdditiveRegressor, lambda: _dense(200, 2000)),
    "MedLDAClassifier, past 50,000 words": (topics.MedLDAClassifier, _new_words),
    "CRF, past a million features": (structured.CRF, _new_features),
    "DependencyParser, past four million features": (structured.DependencyParser, _new_trees),
}


def _one_run(name: str) -> list[float]:
    learner, stream = STALLING[name]
    model, times = learner(), []
    gc.disable()  # as in `timeit`: its pauses depend on all that the process holds
    for x, y in stream():
        start = time.process_time()
        model.learn_one(x, y)
        times.append(time.process_time() - start)
    gc.enable()
    return times


def step_times(name: str) -> np.ndarray:
    """The seconds that each `learn_one` takes, at its best of two runs.

    Both do the same work. But a virtual machine can take 25 ms to provide one large page of memory
    that it has not used lately, and that falls on other rows in each run.
    """
    return np.minimum(_one_run(name), _one_run(name))
