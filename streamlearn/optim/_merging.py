"""How FTRL tables that began as copies of one are put together again."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Parts(NamedTuple):
    """A table, taken apart. `held` is z + h w: the summed gradients that the penalty holds back."""

    squares: NDArray[np.float64]
    factors: NDArray[np.float64]
    weights: NDArray[np.float64]
    held: NDArray[np.float64]


def merged(base: Parts, others: Iterable[tuple[Parts, ArrayLike, ArrayLike]]) -> Parts:
    """Each other table comes with the base's position for its rows (or -1) and its outputs.

    The changes in the squared and the held gradients are summed. The changes in a row's weights
    are averaged, by the squared gradients behind each: their sum would overshoot wherever the
    copies agree.
    """
    squares, factors, held = base.squares.copy(), base.factors.copy(), base.held.copy()
    gained, moved = np.zeros_like(squares), np.zeros_like(held)
    for whole, positions, outputs in others:
        kept = np.flatnonzero(np.asarray(positions) >= 0)
        other, rows = Parts(*(array[kept] for array in whole)), np.asarray(positions)[kept]
        cells = np.ix_(rows, np.asarray(outputs, np.intp))
        change = other.squares - base.squares[rows]
        squares[rows] += change
        gained[rows] += np.abs(change)
        moved[cells] += np.abs(change)[:, None] * (other.weights - base.weights[cells])
        held[cells] += other.held - base.held[cells]
        factors[rows[change != 0]] = other.factors[change != 0]
    weights = base.weights + moved / np.where(gained > 0, gained, 1)[:, None]
    return Parts(np.maximum(squares, 0), factors, weights, held)
