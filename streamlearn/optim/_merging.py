"""How FTRL tables that began as copies of one are put together again."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamlearn.optim._batch import Array


class Parts(NamedTuple):
    """A table, taken apart. `held` is z + h w: the summed gradients that the penalty holds back."""

    squares: Array
    factors: Array
    weights: Array
    held: Array


def merged(
    base: Parts,
    others: Iterable[tuple[Parts, ArrayLike, ArrayLike]],
    stiffness: float | None = None,
) -> Parts:
    """Each other table comes with the base's position for its rows (or -1) and its outputs.

    The changes in the squared and the held gradients are summed. The changes in a row's weights
    are averaged, by the squared gradients behind each: their sum would overshoot wherever the
    copies agree. But the average falls short for a row that each copy has seen too seldom to
    settle. With a `stiffness`, it is stretched by how much further one stream would have come.
    """
    squares, factors, held = base.squares.copy(), base.factors.copy(), base.held.copy()
    gained, moved = np.zeros_like(squares), np.zeros_like(held)
    progress = np.zeros_like(squares)
    # Squares are means over the outputs, but a few outputs have most of a row's gradient.
    crowding = max(held.shape[1] - 1, 1) ** 0.5

    def advance(squares: Array, change: Array) -> Array:
        if stiffness is None:
            return np.ones_like(squares)
        return _progress(crowding * squares, crowding * np.abs(change), stiffness)

    for whole, positions, outputs in others:
        kept = np.flatnonzero(np.asarray(positions) >= 0)
        other, rows = Parts(*(array[kept] for array in whole)), np.asarray(positions)[kept]
        cells = np.ix_(rows, np.asarray(outputs, np.intp))
        change = other.squares - base.squares[rows]
        squares[rows] += change
        gained[rows] += np.abs(change)
        progress[rows] += np.abs(change) * advance(base.squares[rows], change)
        moved[cells] += np.abs(change)[:, None] * (other.weights - base.weights[cells])
        held[cells] += other.held - base.held[cells]
        factors[rows[change != 0]] = other.factors[change != 0]
    stretch = advance(base.squares, gained) / np.where(progress > 0, progress, np.inf)
    return Parts(np.maximum(squares, 0), factors, base.weights + stretch[:, None] * moved, held)


def _progress(squares: Array, gained: Array, stiffness: float) -> Array:
    """The share of the way to its optimum that a row goes while it gains these squared gradients.

    They stand for the curvature, as they do in a likelihood, so the distance left decays with the
    integral of the learning rate over them.
    """
    before = np.sqrt(squares)
    rise = gained / np.maximum(before + np.sqrt(squares + gained), 1e-150)
    return -np.expm1(-stiffness * np.maximum(rise - np.log1p(rise / (1 + before)), 1e-12))
