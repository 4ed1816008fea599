"""Picks the words that describe a topic or a class."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import params

Word = TypeVar("Word", bound=Hashable)


def highest(words: Sequence[Word], scores: NDArray[np.float64], n: int) -> list[dict[Word, float]]:
    """For each column, the `n` words with the highest positive scores, best first."""
    n = params.integer("n", n)
    columns = map(np.ascontiguousarray, scores.T)
    return [{words[i]: column[i].item() for i in _best(column, n)} for column in columns]


def _best(scores: NDArray[np.float64], n: int) -> NDArray[np.intp]:
    """Ties go to the earlier word, which `argpartition` would not promise."""
    bar = np.partition(scores, -n)[-n] if n < len(scores) else 0
    found = np.flatnonzero((scores >= bar) & (scores > 0))
    return found[np.argsort(-scores[found], kind="stable")[:n]]


def divergences(probabilities: NDArray[np.float64], eta: NDArray[np.float64]) -> NDArray[Any]:
    """Each word's term in the divergence from the background.

    The log ratio `eta` alone would put the rarest words first.
    """
    return probabilities * eta


def nonzeros(words: Sequence[Hashable], eta: NDArray[np.float64]) -> list[dict[Hashable, float]]:
    """Each column as a dict of its non-zero entries."""
    return [
        {words[i]: column[i].item() for i in np.flatnonzero(column).tolist()} for column in eta.T
    ]
