"""A model inside a service: stops, forks, and how long a thread may have to wait."""

import functools
import gc
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers._measure import show, timed
from benchmarks.stalls import STALLING, step_times
from tests.support import processes, stops
from tests.support.learners import CASES, answer, learn_many

LEARNERS = (
    "KNNClassifier",
    "MDML",
    "SparseRegressor",
    "SparseClassifier",
    "AdditiveRegressor",
    "MedLDAClassifier",
    "CRF",
    "DependencyParser",
)
BATCH_SECONDS = 0.4


def survivals() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        yield ["Stops by a handler", 1000, int(processes.run(stops.stop_many, folder, 1000))]
    yield ["Forks while threads learn", 100, int(processes.run(stops.fork_many, 100))]


def longest_wait(ask: Callable[[], Any], batch_call: Callable[[], Any]) -> str:
    """The longest that another thread waited, and the whole call, in its processor time."""
    now = functools.partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    waits, done = [0.0], threading.Event()

    def keep_asking() -> None:
        while not done.is_set():
            began = now()
            time.sleep(0.001)  # timed too, as waking needs the GIL
            ask()
            waits.append(now() - began)

    gc.disable()  # as in `timeit`: its pauses depend on all that the process holds
    (thread := threading.Thread(target=keep_asking)).start()
    began = now()
    batch_call()
    seconds = now() - began
    done.set()
    thread.join()
    gc.enable()
    return f"{1e3 * max(waits):.0f} of {1e3 * seconds:.0f}"


def waits() -> Iterator[list[Any]]:
    for name in LEARNERS:
        model, samples = CASES[name].trained(300), CASES[name].stream(500, seed=1)
        samples *= min(int(BATCH_SECONDS / timed(learn_many, model, samples)[1]) + 1, 400)
        X, y = map(list, zip(*samples, strict=True))
        batches = {"list": X}
        if isinstance(X[0], dict):
            frame = pd.DataFrame(np.random.default_rng(0).random((len(y), 8)))
            batches = {"list": frame.to_dict("records"), "frame": frame}
        answer_many = getattr(model, "predict_many", None) or model.transform_many
        for kind, batch in batches.items():
            calls = (
                functools.partial(model.learn_many, batch, y),
                functools.partial(answer_many, batch),
            )
            ask = functools.partial(answer, model, X[0])
            yield [name, f"{kind} of {len(y):,}", *(longest_wait(ask, call) for call in calls)]


def stalls() -> Iterator[list[Any]]:
    for name in STALLING:
        times = 1e3 * step_times(name)
        yield [name, times.mean(), np.quantile(times, 0.999), times.max()]


def main() -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the odd streams
        header = ["Learner", "Batch", "`learn_many`", "Answering"]
        show("Another thread's longest wait, and the whole call, ms", header, waits())
        show("`learn_one`, ms", ["Case", "Mean", "99.9th percentile", "Longest"], stalls())
    show("Stops and forks", ["Event", "Times", "Whole afterwards"], survivals())
