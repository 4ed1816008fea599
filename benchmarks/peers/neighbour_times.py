"""The neighbour models' time to predict and learn, beside river's forest and earlier releases.

STREAMLEARN_RELEASES lists the folders of built releases, as for `releases`.
"""

import os
import pickle
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.peers._measure import progressive, show
from benchmarks.peers.adaptive import river_forest, text_columns, with_mean, without_missing_cells
from benchmarks.peers.releases import ROOT, Timer
from benchmarks.peers.rows import CLASSES, NUMBERS
from benchmarks.streams import STREAMS, Samples
from streamlearn.metric_learning import AdaptiveKNNClassifier

ROUNDS = 2
Job = tuple[dict[str, Any], Samples]  # a learner's options, and its stream


def real_set(name: str) -> Job:
    X, y = data.stream(name)
    samples = list(zip(X.to_dict("records"), y.tolist(), strict=True))
    return {"nominal_attributes": text_columns(X) or None}, samples


def against_the_forest(name: str) -> list[Any]:
    (X, y), (options, samples) = data.stream(name), real_set(name)
    ours = progressive(AdaptiveKNNClassifier(**options), samples)[1]
    complete = list(zip(without_missing_cells(X), y.tolist(), strict=True))
    theirs = progressive(river_forest(X), complete)[1]
    return [name, ours, theirs, theirs / ours]


def against_releases(timers: list[Timer]) -> Iterator[list[Any]]:
    """Each stream counts by its best round, and the streams by their geometric mean."""
    workloads = {
        "AdaptiveKNNClassifier": map(real_set, CLASSES),
        "AdaptiveKNNRegressor": map(real_set, NUMBERS),
        "KNNClassifier": (({}, load()) for load in STREAMS.values()),
    }
    for learner, jobs in workloads.items():
        times = [best_times(timers, f"metric_learning.{learner}", job) for job in jobs]
        ours, *theirs = zip(*times, strict=True)
        for timer, own in zip(timers[1:], theirs, strict=True):
            if None not in own:
                ratios = [a / b for a, b in zip(ours, own, strict=True)]
                means = map(statistics.geometric_mean, (ours, ratios))
                yield [learner, timer.version, *means, min(ratios), max(ratios)]


def best_times(timers: list[Timer], learner: str, job: Job) -> list[float | None]:
    message = pickle.dumps((learner, *job))
    rounds = [[timer.microseconds(message) for timer in timers] for _ in range(ROUNDS)]
    return [None if None in own else min(own) for own in zip(*rounds, strict=True)]


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    rows = [against_the_forest(name) for name in CLASSES[::4]]
    header = ["Set", "Ours, µs", "river ARF, µs", "Ratio"]
    show("Against river's forest", header, with_mean(rows, statistics.geometric_mean))
    if folders := os.environ.get("STREAMLEARN_RELEASES"):
        timers = [Timer(Path(folder)) for folder in (ROOT, *folders.split(os.pathsep))]
        header = ["Model", "Release", "µs a row", "Over that release's", "Least", "Most"]
        show("Against earlier releases", header, against_releases(timers))
        for timer in timers:
            timer.process.communicate()
