"""Neighbour models on wide, sparse, drifting and non-linear data, and for regression."""

import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import feature_extraction, neighbors

from benchmarks import data, streams
from benchmarks.peers import knn
from benchmarks.peers._measure import accuracy, progressive, show, timed
from streamlearn.metric_learning import MDML, KernelMDML, KNNClassifier, KNNRegressor


def wide() -> Iterator[list[Any]]:
    yield knn.compare("ISOLET", streams.samples(data.table("isolet_subset", seed=0)))
    words = feature_extraction.BagOfWords()
    queries = data.records("clinc150_train", seed=0)[:2000]
    stream = [(words.transform_one(query["text"]), query["domain"]) for query in queries]
    yield knn.compare("CLINC150 domains, bag of words", stream)


def scaling() -> Iterator[list[Any]]:
    for n in (500, 5000):
        rng = np.random.default_rng(0)
        X, Z = rng.normal(size=(2, 1000, n))
        similar = np.abs(X - Z)[:, 0] < 1
        model = MDML(max_rank=32)
        model.learn_pairs(X[:200], Z[:200], similar[:200])
        seconds = timed(model.learn_pairs, X, Z, similar, repeats=3)[1]
        yield [n, 1e6 * seconds / len(X), model._raw_memory_usage / 1e6]


def shells() -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    outer = rng.random(4000) < 0.5
    points = rng.normal(size=(4000, 20)) * np.where(outer, 2, 1)[:, None]
    stream = [(dict(enumerate(x)), y) for x, y in zip(points.tolist(), outer.tolist(), strict=True)]
    for name, metric in ("Euclidean", "euclidean"), ("MDML", None), ("KernelMDML", KernelMDML()):
        predictions, microseconds = progressive(KNNClassifier(metric=metric), stream)
        yield [name, accuracy(predictions, stream), microseconds]


def drift() -> Iterator[list[Any]]:
    tables = {
        "Elec2": data.table("elec2").drop(columns="date"),
        "gas sensors": data.table("gas_sensor_drift").drop(columns=["batch", "concentration"]),
    }
    for name, table in tables.items():
        stream = streams.samples(table)
        repeated = accuracy([None] + [y for _, y in stream[:-1]], stream)
        models = knn.scaled(neighbors.KNNClassifier), KNNClassifier()
        yield [name, repeated, *(accuracy(progressive(m, stream)[0], stream) for m in models)]


def recovery() -> Iterator[list[Any]]:
    X = np.random.default_rng(0).normal(size=(26_000, 20))
    labels = np.where(np.arange(len(X)) < 20_000, X[:, 0] + X[:, 1], X[:, 2] + X[:, 3]) > 0
    stream = [(dict(enumerate(x)), y) for x, y in zip(X.tolist(), labels.tolist(), strict=True)]
    predictions = progressive(KNNClassifier(), stream)[0]
    for start in range(19_000, len(X), 1000):
        part = slice(start, start + 1000)
        yield [f"{start:,} to {start + 1000:,}", accuracy(predictions[part], stream[part])]


def regression() -> Iterator[list[Any]]:
    ratios = []
    for name, stream in streams.regression_streams():
        targets = np.array([y for _, y in stream])
        theirs, their_time = progressive(knn.scaled(neighbors.KNNRegressor), stream)
        ours, our_time = progressive(KNNRegressor(), stream)
        errors = [float(np.abs(p - targets).mean()) for p in (theirs, ours)]
        ratios.append([errors[1] / errors[0], their_time / our_time])
        yield [name, *errors, *ratios[-1]]
    yield ["geometric mean", "", "", *map(statistics.geometric_mean, zip(*ratios, strict=True))]


def main() -> None:
    show("Wide and sparse rows", knn.HEADER, wide())
    show("Ten times the features", ["Features", "µs a pair", "State, MB"], scaling())
    show("One class around the other", ["Metric", "Accuracy, %", "µs"], shells())
    show("Drifting streams", ["Stream", "Last label, %", "river, %", "Ours, %"], drift())
    show("The informative features change at row 20,000", ["Rows", "Accuracy, %"], recovery())
    header = ["Stream", "river, MAE", "Ours, MAE", "Error ratio", "Speed ratio"]
    show("Nearest-neighbour regression", header, regression())
