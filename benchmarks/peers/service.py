"""A model inside a service: stops, forks, a thread's wait, and what the safety costs."""

import functools
import gc
import tempfile
import threading
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers._measure import show, timed
from benchmarks.stalls import STALLING, step_times
from streamlearn._core.lock import Lock
from tests.support import processes, stops
from tests.support.learners import CASES, answer, learn, learn_many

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


def microseconds(lock: Any) -> float:
    """To take and free a lock that no other thread wants."""
    timer = timeit.Timer("with lock: pass", timer=time.process_time, globals={"lock": lock})
    return min(timer.repeat(5, 10**6))


def costs() -> Iterator[list[Any]]:
    """A usual step pays for nothing but the lock, which is set against a plain mutex."""
    lock, mutex = microseconds(Lock()), microseconds(threading.Lock())
    for name in LEARNERS:
        model, samples = CASES[name].trained(400), CASES[name].stream(2000, seed=1)
        step = 1e6 * timed(learn, model, samples, repeats=3)[1] / len(samples)
        yield [name, step, 100 * lock / step, 100 * mutex / step]


def stalls() -> Iterator[list[Any]]:
    for name in STALLING:
        times = 1e3 * step_times(name)
        yield [name, times.mean(), np.quantile(times, 0.999), times.max()]


def main() -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the odd streams
        header = ["Learner", "Batch", "`learn_many`", "Answering"]
        show("Another thread's longest wait, and the whole call, ms", header, waits())
        header = ["Learner", "`learn_one`, µs", "Our lock, %", "A `threading.Lock`, %"]
        show("The lock's share of a step", header, costs())
        show("`learn_one`, ms", ["Case", "Mean", "99.9th percentile", "Longest"], stalls())
    show("Stops and forks", ["Event", "Times", "Whole afterwards"], survivals())
