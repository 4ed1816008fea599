"""The default `KNNClassifier` and `KNNRegressor` against river's scaled ones, test then train."""

import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import neighbors, preprocessing

from benchmarks.peers._measure import accuracy, progressive, show
from benchmarks.streams import STREAMS, Samples, regression_streams
from streamlearn.metric_learning import KNNClassifier, KNNRegressor

HEADER = ["Stream", "Rows", "river, %", "Ours, %", "Their time over ours"]


def scaled(model: Any) -> Any:
    return preprocessing.StandardScaler() | model(engine=neighbors.LazySearch(window_size=1000))


def compare(name: str, stream: Samples) -> list[Any]:
    theirs, their_time = progressive(scaled(neighbors.KNNClassifier), stream)
    ours, our_time = progressive(KNNClassifier(), stream)
    scores = [round(accuracy(predictions, stream), 1) for predictions in (theirs, ours)]
    return [name, len(stream), *scores, their_time / our_time]


def regression() -> Iterator[list[Any]]:
    for name, stream in regression_streams():
        targets = np.array([y for _, y in stream])
        theirs, their_time = progressive(scaled(neighbors.KNNRegressor), stream)
        ours, our_time = progressive(KNNRegressor(), stream)
        errors = [float(np.abs(p - targets).mean()) for p in (theirs, ours)]
        yield [name, *errors, their_time / our_time]


def main() -> None:
    rows = [compare(name, load()) for name, load in STREAMS.items()]
    scores = [statistics.mean(row[column] for row in rows) for column in (2, 3)]
    ratio = statistics.geometric_mean(row[-1] for row in rows)
    show("Classes", HEADER, [*rows, ["mean", "", *scores, ratio]])
    show("Numbers", ["Stream", "river, MAE", "Ours, MAE", HEADER[-1]], regression())
