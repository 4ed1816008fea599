"""A model inside a service: stops, forks, a thread's wait, and what the safety costs."""

import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.peers._measure import show, timed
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
BATCH_SECONDS = 0.5


def survivals() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        yield ["Stops by a handler", 1000, int(processes.run(stops.stop_many, folder, 1000))]
    yield ["Forks while threads learn", 100, int(processes.run(stops.fork_many, 100))]


def longest_wait(ask: Callable[[], Any], batch_call: Callable[[], Any]) -> list[float]:
    """In milliseconds: the batch call, and the longest that another thread waited."""
    waits, done = [], threading.Event()

    def keep_asking() -> None:
        while not done.is_set():
            began = time.perf_counter()
            time.sleep(0.001)  # timed too, as waking needs the GIL
            ask()
            waits.append(time.perf_counter() - began - 0.001)

    (thread := threading.Thread(target=keep_asking)).start()
    began = time.perf_counter()
    batch_call()
    seconds = time.perf_counter() - began
    done.set()
    thread.join()
    return [1e3 * seconds, 1e3 * max(waits)]


def waits_of(name: str) -> list[Any]:
    model, samples = CASES[name].trained(300), CASES[name].stream(500, seed=1)
    samples *= min(int(BATCH_SECONDS / timed(learn_many, model, samples)[1]) + 1, 400)
    X: Any = [x for x, _ in samples]
    y, x = [y for _, y in samples], X[0]
    if isinstance(x, dict):
        X = np.abs(np.random.default_rng(0).normal(size=(len(y), 8)).round(1))
    answer_many = getattr(model, "predict_many", None) or model.transform_many
    calls = (lambda: model.learn_many(X, y), lambda: answer_many(X))
    return [name, *(ms for call in calls for ms in longest_wait(lambda: answer(model, x), call))]


def microseconds(lock: Any) -> float:
    """To take and free a lock that no other thread wants."""
    timer = timeit.Timer("with lock: pass", timer=time.process_time, globals={"lock": lock})
    return min(timer.repeat(7, 10**6))


def costs() -> Iterator[list[Any]]:
    """A usual step pays for nothing but the lock, which is set against a plain mutex."""
    lock, mutex = microseconds(Lock()), microseconds(threading.Lock())
    for name in LEARNERS:
        model, samples = CASES[name].trained(400), CASES[name].stream(3000, seed=1)
        step = 1e6 * timed(learn, model, samples, repeats=3)[1] / len(samples)
        yield [name, step, 100 * lock / step, 100 * mutex / step]


def main() -> None:
    show("Stops and forks", ["Event", "Times", "Whole afterwards"], survivals())
    show(
        f"Another thread's longest wait, ms (switch interval {1e3 * sys.getswitchinterval():g})",
        ["Learner", "`learn_many`", "Wait", "Answering a batch", "Wait"],
        map(waits_of, LEARNERS),
    )
    header = ["Learner", "`learn_one`, µs", "Our lock, %", "A `threading.Lock`, %"]
    show("The lock's share of a step", header, costs())
