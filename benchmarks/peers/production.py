"""What merging costs, what a second core gives, and what a million rows do to each family."""

import contextlib
import functools
import multiprocessing
import pickle
import sys
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import distributed
import numpy as np
import psutil
from scipy import sparse

from benchmarks import corpora, data, sentences
from benchmarks.peers._measure import show
from streamlearn import parallel
from streamlearn.linear_model import SparseClassifier, SparseRegressor
from streamlearn.metric_learning import KNNClassifier
from streamlearn.penalties import L1, L2
from streamlearn.structured import CRF, DependencyParser
from streamlearn.topics import MedLDAClassifier, SAGEClassifier

Row = list[Any]


def shards_of(X: Any, y: Any, n: int) -> list[Callable[[], Any]]:
    """A shard of sentences yields them singly, and one of rows yields a mini-batch."""
    parts = [(X[i::n], y[i::n]) for i in range(n)]
    return [
        functools.partial(zip, *part) if isinstance(X, list) else functools.partial(iter, [part])
        for part in parts
    ]


def table(train: Any, test: Any) -> list[Any]:
    return [a.to_numpy() for f in (train, test) for a in (f.drop(columns="label"), f["label"])]


def split_samples(train: list[Any], test: list[Any], features: Callable[[Any], Any]) -> list[Any]:
    return [
        part for s in (train, test) for part in ([features(x) for x, _ in s], [y for _, y in s])
    ]


@functools.cache
def chunking() -> list[Any]:
    train, test = sentences.conll2000("train")[:4000], sentences.conll2000("test")
    return split_samples(train, test, sentences.chunking_features)


def merge_costs() -> Iterator[Row]:
    digits = table(data.table("optdigits_train", seed=0), data.table("optdigits_test"))
    letters = table((frame := data.table("letter"))[:16000], frame[16000:])
    news = corpora.newsgroups().shuffled(0)[:4]
    train = sentences.english_ewt("train")
    train = [train[i] for i in np.random.default_rng(0).permutation(len(train))[:4000]]
    trees = split_samples(train, sentences.english_ewt("test"), list)
    for name, (X, y, X_test, y_test), models in (
        ("OptDigits", digits, [KNNClassifier(seed=0), SparseClassifier()]),
        ("Letter", letters, [KNNClassifier(seed=0), SparseClassifier()]),
        ("20 Newsgroups", news, [SparseClassifier(), SAGEClassifier()]),
        ("20 Newsgroups", news, [MedLDAClassifier(40, 0)]),
        ("CoNLL-2000, 4,000 sentences", chunking(), [CRF()]),
        ("English EWT, 4,000 sentences", trees, [DependencyParser()]),
    ):
        for model in models:
            scores = []
            for n in (1, 4, 16):
                fitted = parallel.learn(model, shards_of(X, y, n), shards_per_round=4)
                scores.append(
                    100 * np.mean(np.hstack(fitted.predict_many(X_test)) == np.hstack(y_test))
                )
            yield [type(model).__name__, name, *(f"{score:.2f}" for score in scores)]


def seconds(*calls: Callable[[], Any]) -> list[float]:
    """By the clock on the wall, each one's best of five. They take turns, to share the noise."""
    rounds = [[timeit.timeit(call, "gc.enable()", number=1) for call in calls] for _ in range(5)]
    return np.min(rounds, axis=0).tolist()


def generated(seed: int, n: int = 20_000, width: int = 64) -> Iterator[tuple[Any, Any]]:
    rng = np.random.default_rng(seed)
    X = rng.poisson(1.0, size=(n, width)).astype(float)
    yield X, (X[:, :8] + rng.random((n, 8))).argmax(axis=1)


def in_two_processes(call: Callable[..., Any], arguments: Any) -> None:
    """The most that a second core can give: forked processes share no lock."""
    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=call, args=arguments) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        if process.exitcode:
            raise RuntimeError(f"a process ended with status {process.exitcode}")


def thread_gains() -> Iterator[Row]:
    for model, batch in (
        (KNNClassifier(seed=0), *generated(0, 40_000)),
        (SparseRegressor(), *generated(0, 80_000, 300)),
        (SparseClassifier(), *generated(0, 250_000)),
        (MedLDAClassifier(seed=0), *generated(0, 200_000)),
        (CRF(), [part[:2000] for part in chunking()[:2]]),
    ):

        def both(n_threads: int, model: Any = model, batch: Any = batch) -> None:
            with ThreadPoolExecutor(n_threads) as pool:
                list(pool.map(lambda _: model.clone().learn_many(*batch), range(2)))

        forked = functools.partial(in_two_processes, model.clone().learn_many, batch)
        one, two, apart = seconds(functools.partial(both, 1), functools.partial(both, 2), forked)
        yield [type(model).__name__, one, two, one / two, one / apart]


@contextlib.contextmanager
def local_client() -> Iterator[Any]:
    """Two worker processes, all on loopback, with no dashboard."""
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def worker_gains() -> Iterator[Row]:
    with local_client() as client:
        workers = list(client.nthreads())
        for fit, model, n in (
            (parallel.learn, KNNClassifier(seed=0), 40_000),
            (parallel.learn, MedLDAClassifier(seed=0), 200_000),
            (functools.partial(parallel.minimize, tol=1e-2), SparseClassifier(L2(0.1)), 100_000),
        ):
            shards = [functools.partial(generated, seed, n) for seed in range(2)]
            executors = [client.get_executor(workers=workers[:count]) for count in (1, 2)]
            one, two = seconds(*(functools.partial(fit, model, shards, e) for e in executors))
            verb = "learn" if fit is parallel.learn else "minimize"
            yield [f"{verb}, {type(model).__name__}, 2 shards of {n:,}", one, two, one / two]


class Meter(Executor):
    """Runs each task at once, and notes the size of its pickle plus that of its result."""

    def __init__(self) -> None:
        self.sizes: list[int] = []

    def submit(self, function: Any, /, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(result := function(*arguments))
        self.sizes.append(len(pickle.dumps((function, arguments))) + len(pickle.dumps(result)))
        return future


def traffic() -> Iterator[Row]:
    shards = [functools.partial(generated, seed, 100, 2000) for seed in range(4)]
    model = parallel.minimize(SparseClassifier(L2(5.0)), shards, meter := Meter(), tol=1e-2)
    yield ["minimize", f"{16 * 4 * 2001 * 8:,}", f"{sum(meter.sizes[-8:-4]):,}"]
    parallel.learn(model, shards, meter := Meter())
    yield ["learn", f"{4 * 2 * len(pickle.dumps(model)):,}", f"{sum(meter.sizes):,}"]


def drifting_rows(block: int, n: int, novelty: int) -> tuple[Any, Any]:
    """Twelve counts, whose link to the class turns with each block, and one passing feature.

    A new passing feature replaces the last one every `novelty` rows.
    """
    rng = np.random.default_rng(block)
    counts = rng.poisson(1.0, (n, 12)) + np.eye(12)[shown := rng.integers(4, size=n)] * 5
    passing = 12 + (block * n + np.arange(n)) // novelty
    columns = np.c_[np.tile(np.arange(12), (n, 1)), passing].ravel()
    X = sparse.csr_array((np.c_[counts, np.ones(n)].ravel(), columns, 13 * np.arange(n + 1)))
    return X, (shown + block // 5) % 4


def drifting_sentences(block: int, n: int, novelty: int) -> tuple[Any, Any]:
    shown = np.random.default_rng(block).integers(4, size=(n, 2))
    X = [
        [[f"w={a}", f"passing={i // novelty}"], [f"w={b}"]]
        for i, (a, b) in enumerate(shown.tolist(), block * n)
    ]
    return X, ((shown + block // 5) % 4).tolist()


def is_finite(state: Any) -> bool:
    if isinstance(state, dict):
        return all(map(is_finite, state.values()))
    return not isinstance(state, float | np.ndarray) or bool(np.isfinite(state).all())


def endurance() -> Iterator[Row]:
    process, n, cap = psutil.Process(), 50_000, 20_000
    for model, draw, novelty in (
        (KNNClassifier(window_size=200, seed=0), drifting_rows, 20_000),
        (SparseClassifier(forgetting=0.9999, max_features=cap), drifting_rows, 2),
        (MedLDAClassifier(8, 0, horizon=10_000, max_words=cap), drifting_rows, 2),
        (CRF(L1(1e-6), max_features=cap), drifting_sentences, 2),
    ):
        finite, stored, resident = True, [], []
        for block in range(20):
            model.learn_many(*draw(block, n, novelty))
            finite &= is_finite(model.__getstate__()["state"])
            stored.append(len(pickle.dumps(model)) / 1e6)
            resident.append(process.memory_info().rss / 1e6)
        X, y = draw(19, 1000, novelty)
        right = 100 * np.mean(np.hstack(model.predict_many(X)) == np.hstack(y))
        sizes = " / ".join(f"{max(stored[i : i + 5]):.2f}" for i in range(0, 20, 5))
        growth = f"{resident[-1] - resident[4]:+.1f}"
        yield [type(model).__name__, f"{20 * n // novelty:,}", finite, sizes, growth, right]


TABLES = {
    "Test accuracy after merging, in percent": (
        ["Model", "Data", "One stream", "4 shards", "16 shards in 4 rounds"],
        merge_costs,
    ),
    "Two models, each learning one batch": (
        ["Model", "One thread, s", "Two threads, s", "Gain", "Gain of two processes"],
        thread_gains,
    ),
    "Dask workers": (["Job", "One worker, s", "Two workers, s", "Gain"], worker_gains),
    "Bytes in a round of four shards": (["Call", "Formula", "Measured"], traffic),
    "A million rows, with drift": (
        [
            "Model",
            "New features",
            "Finite",
            "Pickle by quarter, MB",
            "Process after the first quarter, MB",
            "Final accuracy",
        ],
        endurance,
    ),
}


def main(*parts: str) -> None:
    """All tables, or those whose functions are named."""
    for title, (header, rows) in TABLES.items():
        if not parts or rows.__name__ in parts:
            show(title, header, rows())


if __name__ == "__main__":
    main(*sys.argv[1:])
