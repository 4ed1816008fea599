"""Groups of near items in a large store, and how many of them a search must read.

Each item belongs to its nearest centre. So an item within r of a query has a centre that is at most
2 r farther from the query than the nearest centre is. In many dimensions that bound is loose, and
a store finds by trial the *slack*, in place of 2, that still holds nearly all true neighbours.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

LARGE = 20_000  # items; up to here, every search reads them all
EXACT = 2.0
RECALL = 0.995
N_TRIALS, N_NEIGHBOURS = 400, 10
_SAMPLE_A_GROUP, _ROUNDS = 32, 6  # of k-means
_TOGETHER = 2048  # items


def drawn(items: list[Any], n: int, rng: np.random.Generator) -> list[Any]:
    """Up to n of them, in random order."""
    return [items[i] for i in rng.choice(len(items), min(n, len(items)), replace=False).tolist()]


def split(
    items: list[Any], embed: Callable[[list[Any]], Any], rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """Centres by k-means on a sample, and each item's nearest."""
    n_groups = int(len(items) ** 0.5)
    sample = embed(drawn(items, _SAMPLE_A_GROUP * n_groups, rng))[0]
    centres = sample[:n_groups]
    for _ in range(_ROUNDS):
        _, owners, sizes = np.unique(
            _nearest(sample, centres), return_inverse=True, return_counts=True
        )
        shares = sparse.csr_array((1 / sizes[owners], (owners, np.arange(len(sample)))))
        centres = shares @ sample
    starts = range(0, len(items), _TOGETHER)
    parts = [_nearest(embed(items[at : at + _TOGETHER])[0], centres) for at in starts]
    return centres, np.concatenate(parts)


def _nearest(points: Floats, centres: Floats) -> Integers:
    halves, starts = (centres**2).sum(axis=1) / 2, range(0, len(points), _TOGETHER // 8)
    parts = [
        (points[at : at + _TOGETHER // 8] @ centres.T - halves).argmax(axis=1) for at in starts
    ]
    return np.concatenate(parts)


def seated(owners: Integers, n_groups: int, block: int) -> tuple[Integers, Integers]:
    """Where each group's blocks begin, with their end; and each item's seat."""
    sizes = np.bincount(owners, minlength=n_groups)
    first_blocks = np.append(0, np.cumsum(-(-sizes // block)))
    empty_before = first_blocks[:-1] * block - (np.cumsum(sizes) - sizes)
    seats = np.empty_like(owners)
    seats[np.argsort(owners, kind="stable")] = np.arange(len(owners))
    return first_blocks, seats + empty_before[owners]


def least_slack(
    queries: Floats, centres: Floats, homes: list[Integers], radii: list[float]
) -> float:
    """The slack that finds `RECALL` of the neighbours, given their groups and farthest distance."""
    needed = []
    for query, groups, radius in zip(queries, homes, radii, strict=True):
        distances = np.linalg.norm(centres - query, axis=1)
        needed.append((distances[groups] - distances.min()) / (radius or 1))
    return float(np.clip(np.quantile(np.concatenate(needed), RECALL), 0.1, EXACT))
