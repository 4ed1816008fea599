"""Which features make way when a model is full."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def least_useful(
    n: int, scores: ArrayLike, slots: NDArray[Any], in_use: ArrayLike
) -> NDArray[np.int32]:
    """The n of these slots with the lowest scores, ascending, and none of those `in_use`.

    There is a score for each slot. Low slots lose ties.
    """
    is_idle = np.zeros(slots.max(initial=-1) + 1, bool)
    is_idle[slots] = True
    in_use = np.asarray(in_use, np.intp)
    is_idle[in_use[in_use >= 0]] = False
    idle = np.flatnonzero(is_idle).astype(np.int32)
    if len(idle) <= n:
        return idle
    scores = np.nan_to_num(np.asarray(scores)[idle], nan=np.inf)
    last = np.partition(scores, n - 1)[n - 1]
    leaving = scores < last
    leaving[np.flatnonzero(scores == last)[: n - np.count_nonzero(leaving)]] = True
    return idle[leaving]
