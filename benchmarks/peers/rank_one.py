"""`rank_one_update` against a full decomposition, with nothing to deflate."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg import eigh

from benchmarks.peers._measure import show, timed
from streamlearn.linalg import rank_one_update


def cost(call: Callable[[], Any], repeats: int) -> float:
    """The mean microseconds of a call."""
    calls = range(max(repeats, 2))
    return 1e6 * timed(lambda: [call() and None for _ in calls])[1] / len(calls)


def compare(n: int) -> list[Any]:
    rng = np.random.default_rng(n)
    A, u = rng.normal(size=(n, n)) / np.sqrt(n), rng.normal(size=n) / np.sqrt(n)
    w, V = eigh(A + A.T, driver="evd")
    updated = A + A.T + np.outer(u, u)
    ours = full = np.inf
    for _ in range(20 if n < 1000 else 3):  # in turns, so that both meet the same disturbances
        ours = min(ours, cost(lambda: rank_one_update(w, V, u), 500_000 // n**2))
        full = min(full, cost(lambda: eigh(updated, driver="evd"), 100_000 // n**2))
    values, vectors = rank_one_update(w, V, u)
    residual = np.abs(updated @ vectors - vectors * values).max() / np.abs(values).max()
    skew = np.abs(vectors.T @ vectors - np.eye(n)).max()
    return [n, ours, full, full / ours, residual, skew]


def rows() -> Iterator[list[Any]]:
    return map(compare, (16, 64, 256, 1024))


def main() -> None:
    header = ["n", "Update, µs", "`eigh`, µs", "Ratio", "Residual", "Orthogonality"]
    show("Rank-one update", header, rows())
