"""`np.unique(table, axis=0)`, which can turn a signal handler's exception into a TypeError."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def distinct_rows(table: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each distinct row first stands, in ascending order of rows; and which each row is."""
    order = np.lexsort(table.T[::-1]) if table.size else np.arange(len(table))
    ascending, is_new = table[order], np.ones(len(table), bool)
    is_new[1:] = (ascending[1:] != ascending[:-1]).any(axis=1)
    kinds = np.empty(len(table), np.intp)
    kinds[order] = np.cumsum(is_new) - 1
    return order[is_new], kinds
