"""`rank_one_update` against a full decomposition, with nothing to deflate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import eigh

from benchmarks.peers._measure import show, timed
from streamlearn.linalg import rank_one_update


def compare(n: int) -> list[Any]:
    rng = np.random.default_rng(n)
    A, u = rng.normal(size=(n, n)) / np.sqrt(n), rng.normal(size=n) / np.sqrt(n)
    w, V = eigh(A + A.T, driver="evd")
    updated = A + A.T + np.outer(u, u)
    calls = range(max(2, 100_000 // n**2))
    ours = timed(lambda: [rank_one_update(w, V, u) and None for _ in calls], repeats=7)[1]
    full = timed(lambda: [eigh(updated, driver="evd") and None for _ in calls], repeats=7)[1]
    values, vectors = rank_one_update(w, V, u)
    residual = np.abs(updated @ vectors - vectors * values).max() / np.abs(values).max()
    skew = np.abs(vectors.T @ vectors - np.eye(n)).max()
    return [n, 1e6 * ours / len(calls), 1e6 * full / len(calls), full / ours, residual, skew]


def rows() -> Iterator[list[Any]]:
    return map(compare, (16, 64, 256, 1024))


def main() -> None:
    header = ["n", "Update, µs", "`eigh`, µs", "Ratio", "Residual", "Orthogonality"]
    show("Rank-one update", header, rows())
