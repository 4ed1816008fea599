"""Where each family's time goes, and how it grows with its sizes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.peers._measure import show, timed
from streamlearn import linear_model, metric_learning, structured, topics


class Sizes(NamedTuple):
    rows: int = 2000
    features: int = 64
    outputs: int = 10  # classes, topics or tags


class Job(NamedTuple):
    model: Any
    rows: list[Any]
    matrix: Any  # the same rows, ready for a kernel; None for sequences
    targets: list[Any] | None


def _dense(model: Any, sizes: Sizes) -> Job:
    X = np.random.default_rng(0).normal(size=(sizes.rows, sizes.features))
    signal = X[:, :4].sum(axis=1)
    classes = signal.argsort().argsort() * sizes.outputs // sizes.rows
    names = list(range(sizes.features))
    rows = [dict(zip(names, x, strict=True)) for x in X.tolist()]
    return Job(model, rows, X, (classes if hasattr(model, "_multiclass") else signal).tolist())


def _text(model: Any, sizes: Sizes) -> Job:
    """Documents of 64 words, from a vocabulary of a hundred times `features`."""
    rng, names = np.random.default_rng(0), list(range(100 * sizes.features))
    classes = rng.integers(sizes.outputs, size=sizes.rows)
    words = (rng.zipf(1.1, (sizes.rows, 64)) + 97 * classes[:, None]) % len(names)
    X = sparse.csr_array((np.ones(words.size), (np.arange(words.size) // 64, words.ravel())))
    parts = zip(*(np.split(part, X.indptr[1:-1]) for part in (X.indices, X.data)), strict=True)
    rows = [
        {names[j]: c for j, c in zip(*(p.tolist() for p in part), strict=True)} for part in parts
    ]
    return Job(model, rows, X, classes.tolist() if model._supervised else None)


def _sentences(model: Any, sizes: Sizes) -> Job:
    """Ten tokens of ten features each."""
    rng = np.random.default_rng(0)
    tags = rng.integers(sizes.outputs, size=(sizes.rows, 10))
    codes = (rng.zipf(1.1, (sizes.rows, 10, 10)) + 97 * tags[..., None]) % (100 * sizes.features)
    rows = [[[f"f{code}" for code in token] for token in x] for x in codes.tolist()]
    return Job(model, rows, None, tags.tolist())


JOBS: dict[str, Callable[[Sizes], Job]] = {
    "KNNClassifier": lambda sizes: _dense(metric_learning.KNNClassifier(), sizes),
    "SparseRegressor": lambda sizes: _dense(linear_model.SparseRegressor(), sizes),
    "SparseRegressor, FTRL": lambda s: _dense(linear_model.SparseRegressor(solver="ftrl"), s),
    "SparseClassifier, text": lambda sizes: _text(linear_model.SparseClassifier(), sizes),
    "STC": lambda sizes: _text(topics.STC(sizes.outputs, seed=0), sizes),
    "CRF": lambda sizes: _sentences(structured.CRF(), sizes),
}


def _learn_each(job: Job) -> Any:
    model = job.model.clone()
    for sample in zip(job.rows, *([job.targets] if job.targets else []), strict=True):
        model.learn_one(*sample)
    return model


def _learn_all(job: Job) -> None:
    job.model.clone().learn_many(job.matrix, *([job.targets] if job.targets else []))


def split(name: str) -> list[Any]:
    job = JOBS[name](Sizes(rows=5000))
    model = _learn_each(job)
    verb = "predict" if job.targets else "transform"
    one, many = getattr(model, f"{verb}_one"), getattr(model, f"{verb}_many", None)

    def cost(call: Callable[[], Any]) -> float:
        return 1e6 * timed(call, repeats=3)[1] / len(job.rows)

    learn, answer = cost(lambda: _learn_each(job)), cost(lambda: [*map(one, job.rows)])
    if job.matrix is None:
        return [name, "", learn, "", answer, ""]
    read = cost(lambda: [np.fromiter(x.values(), float, len(x)) for x in job.rows])
    return [
        name,
        read,
        learn,
        cost(lambda: _learn_all(job)),
        answer,
        cost(lambda: many(job.matrix)),
    ]


def growth(name: str) -> list[Any]:
    def measure(sizes: Sizes) -> Any:
        model, seconds = timed(_learn_each, JOBS[name](sizes), repeats=2)
        return np.array([seconds, model._raw_memory_usage])

    usual = Sizes()
    base = measure(usual)
    tenfold = [usual._replace(**{field: 10 * size}) for field, size in usual._asdict().items()]
    return [name, *("{:.1f}, {:.1f}".format(*measure(sizes) / base) for sizes in tenfold)]


def main() -> None:
    header = ["Learner", "Bare read", "`learn_one`", "Its kernel", "Answer", "Its kernel"]
    show("Microseconds a sample", header, map(split, JOBS))
    header = ["Learner", "Rows", "Features", "Classes, topics or tags"]
    show("Time, memory at ten times the size", header, map(growth, JOBS))
