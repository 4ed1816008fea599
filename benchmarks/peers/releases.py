"""This checkout's time to predict and learn, over that of earlier releases.

STREAMLEARN_RELEASES lists the folders of built releases, as PATH does. Each is timed in a process
of its own, in turns, and keeps its best round. STREAMLEARN_WORKLOADS may list the workloads to run.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from river import feature_extraction

from benchmarks import corpora, data, sparse_data, streams
from benchmarks.peers._measure import show
from benchmarks.streams import Samples

ROUNDS = 3
ROOT = Path(__file__).parents[2]


class Workload(NamedTuple):
    """A class under `streamlearn`, its options, and its stream. A target of None is left out."""

    learner: str
    options: dict[str, Any]
    samples: Callable[[], Samples]


def _numbers(X: Any, y: Any, *_: Any) -> Samples:
    return list(zip(sparse_data.rows(X), y.tolist(), strict=True))


def _posts() -> Samples:
    bag, posts = feature_extraction.BagOfWords(), data.records("20newsgroups_train", seed=0)[:6000]
    return [(dict(bag.transform_one(p["text"])), p["label"].startswith("sci")) for p in posts]


def _documents() -> Samples:
    return [(x, None) for x in corpora.newsgroups().shuffled(0).documents()[:4000]]


WORKLOADS = {
    "SparseRegressor, 100 inputs": Workload(
        "linear_model.SparseRegressor", {}, lambda: _numbers(*sparse_data.mixed_units(0))
    ),
    "AdditiveRegressor, 30 inputs": Workload(
        "linear_model.AdditiveRegressor", {}, lambda: _numbers(*sparse_data.curved(0, 20_000))
    ),
    "SparseClassifier, newsgroup posts": Workload("linear_model.SparseClassifier", {}, _posts),
    "KNNClassifier, OptDigits": Workload(
        "metric_learning.KNNClassifier", {"seed": 0}, streams.STREAMS["OptDigits"]
    ),
    "AdaptiveKNNClassifier, OptDigits": Workload(
        "metric_learning.AdaptiveKNNClassifier", {"seed": 0}, streams.STREAMS["OptDigits"]
    ),
    "STC, newsgroup posts": Workload("topics.STC", {"n_topics": 20, "seed": 0}, _documents),
}


class Timer:
    """A process that has imported the release in a folder."""

    def __init__(self, folder: Path) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("_release_timer.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(folder)},
        )
        self.version, source = pickle.load(self.process.stdout)
        if not Path(source).is_relative_to(folder.resolve()):
            raise FileNotFoundError(f"{folder} holds no built streamlearn")

    def microseconds(self, job: bytes) -> float | None:
        self.process.stdin.write(job)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


def times(timers: list[Timer], names: list[str]) -> Iterator[list[Any]]:
    for name in names:
        learner, options, samples = WORKLOADS[name]
        job = pickle.dumps((learner, options, samples()))
        rounds = [[timer.microseconds(job) for timer in timers] for _ in range(ROUNDS)]
        ours, *theirs = (None if None in own else min(own) for own in zip(*rounds, strict=True))
        yield [name, ours, *[ours / time if time else "" for time in theirs]]


def main() -> None:
    folders = os.environ.get("STREAMLEARN_RELEASES")
    if not folders:
        print("\nSet STREAMLEARN_RELEASES to the folders of built releases to compare with them.")
        return
    wanted = tuple(os.environ.get("STREAMLEARN_WORKLOADS", "").split(os.pathsep))
    timers = [Timer(Path(folder)) for folder in (ROOT, *folders.split(os.pathsep))]
    header = ["Work", "µs a row", *[f"Over {timer.version}'s" for timer in timers[1:]]]
    names = [name for name in WORKLOADS if name.startswith(wanted)]
    show("Predict and learn, against earlier releases", header, times(timers, names))
    for timer in timers:
        timer.process.communicate()
