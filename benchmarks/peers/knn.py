"""The default `KNNClassifier` against river's scaled one, test then train."""

import statistics
from typing import Any

from river import neighbors, preprocessing

from benchmarks.peers._measure import accuracy, progressive, show
from benchmarks.streams import STREAMS, Samples
from streamlearn.metric_learning import KNNClassifier

HEADER = ["Stream", "Rows", "river, %", "Ours, %", "Gain", "river, µs", "Ours, µs", "Ratio"]


def scaled(model: Any) -> Any:
    return preprocessing.StandardScaler() | model(engine=neighbors.LazySearch(window_size=1000))


def compare(name: str, stream: Samples) -> list[Any]:
    theirs, their_time = progressive(scaled(neighbors.KNNClassifier), stream)
    ours, our_time = progressive(KNNClassifier(), stream)
    before, after = accuracy(theirs, stream), accuracy(ours, stream)
    scores = [f"{before:.1f}", f"{after:.1f}", round(after - before, 1)]
    return [name, len(stream), *scores, their_time, our_time, their_time / our_time]


def main() -> None:
    rows = [compare(name, load()) for name, load in STREAMS.items()]
    gain = statistics.mean(row[4] for row in rows)
    ratio = statistics.geometric_mean(row[-1] for row in rows)
    show("Nearest neighbours", HEADER, [*rows, ["mean", "", "", "", gain, "", "", ratio]])
