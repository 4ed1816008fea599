"""Large windows against hnswlib and faiss; and anomalies against half-space trees."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import faiss
import hnswlib
import numpy as np
import pandas as pd
from river import anomaly, preprocessing
from sklearn.metrics import roc_auc_score

from benchmarks import data
from benchmarks.peers._measure import show
from streamlearn.metric_learning import AdaptiveKNNClassifier, KNNAnomalyDetector, KNNClassifier

WIDTH, N_CLUSTERS, N_CLASSES = 64, 200, 10
N_STEPS = 3000
Step = Callable[[np.ndarray, int], int]


def clustered(n: int, spread: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Unit noise around centres of this deviation. A tenth of the labels are random."""
    rng = np.random.default_rng(0)
    centres, cluster = rng.normal(0, spread, (N_CLUSTERS, WIDTH)), rng.integers(N_CLUSTERS, size=n)
    X = rng.standard_normal((n, WIDTH), np.float32) + centres.astype(np.float32)[cluster]
    return X, np.where(rng.random(n) < 0.1, rng.integers(N_CLASSES, size=n), cluster % N_CLASSES)


def ours(model: Any, X: np.ndarray, y: np.ndarray) -> Step:
    model.learn_many(X, y)

    def step(x: np.ndarray, label: int) -> int:
        prediction = model.predict_one(x)
        model.learn_one(x, label)
        return prediction

    return step


def voting(nearest: Callable[..., Any], add: Callable[..., Any], y: np.ndarray) -> Step:
    labels = y.tolist()

    def step(x: np.ndarray, label: int) -> int:
        votes = [labels[i] for i in nearest(x)]
        add(x, len(labels))
        labels.append(label)
        return max(votes, key=votes.count)

    return step


def with_hnswlib(X: np.ndarray, y: np.ndarray) -> Step:
    index = hnswlib.Index("l2", WIDTH)
    index.init_index(len(X) + N_STEPS, M=16, ef_construction=100)
    index.set_num_threads(1)
    index.add_items(X)
    index.set_ef(32)
    return voting(lambda x: index.knn_query(x, 5)[0][0].tolist(), index.add_items, y)


def with_flat_scan(X: np.ndarray, y: np.ndarray) -> Step:
    (index := faiss.IndexFlatL2(WIDTH)).add(X)
    return voting(
        lambda x: index.search(x[None], 5)[1][0].tolist(), lambda x, _: index.add(x[None]), y
    )


def stepped(step: Step, X: np.ndarray, y: np.ndarray) -> list[float]:
    """Accuracy, the mean microseconds a step, and the 99th percentile over the median."""
    hits, times = [], []
    for x, label in zip(X, y.tolist(), strict=True):
        start = time.perf_counter()
        hits.append(step(x, label) == label)
        times.append(time.perf_counter() - start)
    return [100 * np.mean(hits), 1e6 * np.mean(times), np.quantile(times, 0.99) / np.median(times)]


def steps(n: int = 100_000) -> Iterator[list[Any]]:
    X, y = clustered(n + N_STEPS)
    contenders = {
        "hnswlib": with_hnswlib,
        "faiss's flat scan": with_flat_scan,
        "KNNClassifier": functools.partial(ours, KNNClassifier(window_size=n)),
    }
    ready = {name: build(X[:n], y[:n]) for name, build in contenders.items()}
    found = {name: stepped(step, X[n:], y[n:]) for name, step in ready.items()}
    for name, (accuracy, micros, tail) in found.items():
        yield [name, accuracy, micros, micros / found["hnswlib"][1], tail]


def stalls() -> Iterator[list[Any]]:
    """From the first row until the window has filled and begun to turn over."""
    for n in 10_000, 100_000:
        X, y = clustered(n + N_STEPS)
        row = [f"{n:,}"]
        for model in KNNClassifier(window_size=n), AdaptiveKNNClassifier(n):
            longest = 0.0
            for x, label in zip(X, y.tolist(), strict=True):
                start = time.thread_time()
                model.learn_one(x, label)
                longest = max(longest, time.thread_time() - start)
            row.append(1e3 * longest)
        yield row


def anomalies() -> Iterator[list[Any]]:
    for name in "shuttle", "hypothyroid", "bank_marketing":
        X, y = data.stream(name)
        X = pd.get_dummies(X).astype(float)
        rows, row = X.fillna(X.median()).fillna(0).to_dict("records"), [name]
        trees = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
        for detector in trees, KNNAnomalyDetector():
            scores = []
            for x in rows:
                scores.append(detector.score_one(x))
                detector.learn_one(x)
            row.append(roc_auc_score(y != y.mode()[0], scores))
        yield row


def main() -> None:
    header = ["Model", "Accuracy, %", "µs a step", "Over hnswlib's", "99th percentile over median"]
    show("Predict and learn at 100,000 rows", header, steps())
    header = ["Window", "KNNClassifier", "AdaptiveKNNClassifier"]
    show("The longest `learn_one`, ms", header, stalls())
    show("Anomalies, AUC", ["Set", "Half-space trees", "KNNAnomalyDetector"], anomalies())
