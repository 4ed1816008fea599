"""Thinning a weighted sample of rows."""

import numpy as np

from streamlearn.optim._batch import Array
from streamlearn.optim._wide import Indices


def light_pairs(
    weights: Array, kinds: Array, rng: np.random.Generator, n_pairs: int
) -> tuple[Indices, Indices]:
    """Up to so many pairs of rows of one kind: the rows that go, and those that take their weights.

    The commonest kinds lose rows first, so a rare class keeps all of its own. Within a kind the
    lightest rows are paired, and each stays with a chance in proportion to its weight.
    """
    order = np.lexsort((rng.random(len(weights)), weights, kinds))
    starts, sizes = np.unique(kinds[order], return_index=True, return_counts=True)[1:]
    ranks = np.arange(len(order)) - starts.repeat(sizes)
    seconds = np.flatnonzero(ranks % 2)
    left_after = (sizes.repeat(sizes) - ranks // 2)[seconds]
    seconds = seconds[np.argsort(-left_after, kind="stable")[:n_pairs]]
    a, b = order[seconds - 1], order[seconds]
    a_stays = rng.random(len(a)) * (weights[a] + weights[b]) < weights[a]
    return np.where(a_stays, b, a), np.where(a_stays, a, b)
