"""When the loss changed its level, and which columns moved then.

The periods' log losses are cut into levels by penalised least squares (Jackson and others, "An
algorithm for optimal partitioning of data on an interval", 2005). A column has moved by the total
variation between its values before and after, if a chi-squared test rules out chance.
"""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from streamlearn._command import wording
from streamlearn._command.start import NAMED_AS_ID
from streamlearn._command.targets import tidied

MOST_CHANGES, MOST_MOVED = 4, 3
_SHORTEST = 3  # periods
_PENALTY = 16  # for a change, in variances of the noise
_LEAST_NOISE = 0.1  # so that a change of a few percent is never news
_LEAST_MOVE, _CHANCE = 0.1, 1e-4
_FEWEST_ROWS, _N_BINS = 30, 10


def found(losses: Sequence[float]) -> list[int]:
    """The periods with which a new level begins."""
    if len(losses) < 2 * _SHORTEST or not any(losses):
        return []
    series = np.log(np.array(losses) / np.mean(losses) + 0.01)
    penalty = _PENALTY * max(np.mean(np.diff(series) ** 2) / 2, _LEAST_NOISE**2)
    while len(starts := _partition(series, penalty)) > MOST_CHANGES:
        penalty *= 1.2
    return starts


def _partition(series: NDArray[np.float64], penalty: float) -> list[int]:
    """A level of n periods that sum to s takes s * s / n off the squared error."""
    sums = [0.0, *np.cumsum(series).tolist()]
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [])}
    for stop in range(_SHORTEST, len(sums)):
        best[stop] = min(
            (cost + penalty - (sums[stop] - sums[start]) ** 2 / (stop - start), [*starts, start])
            for start, (cost, starts) in best.items()
            if stop - start >= _SHORTEST
        )
    return best[len(series)][1][1:]


def moved(before: dict[str, list[Any]], after: dict[str, list[Any]]) -> dict[str, str]:
    """The columns that moved most, each with how."""
    moves = {name: _move(cells, after[name]) for name, cells in before.items()}
    largest = sorted(moves, key=lambda name: -moves[name][0])[:MOST_MOVED]
    return {name: moves[name][1] for name in largest if moves[name][0] >= _LEAST_MOVE}


def _move(before: list[Any], after: list[Any]) -> tuple[float, str]:
    if min(len(before), len(after)) < _FEWEST_ROWS:
        return 0, ""
    values = Counter(cell for cell in before + after if cell is not None)
    are_amounts = len(values) > 2 and all(isinstance(cell, float) for cell in values)
    bins: list[Any] = [None, *(cell for cell, _ in values.most_common(_N_BINS))]
    if are_amounts:
        edges = np.quantile(list(values.elements()), np.arange(1, _N_BINS) / _N_BINS)
        codes = [
            [0 if c is None else 1 + edges.searchsorted(c) for c in s] for s in (before, after)
        ]
    else:
        places = {cell: place for place, cell in enumerate(bins)}
        codes = [[places.get(cell, len(bins)) for cell in side] for side in (before, after)]
    counts = np.array([np.bincount(side, minlength=_N_BINS + 2) for side in codes])
    if _chance(counts[:, counts.any(axis=0)]) > _CHANCE:
        return 0, ""
    old, new = counts / counts.sum(axis=1, keepdims=True)
    place = int(np.abs(new - old)[: None if are_amounts else len(bins)].argmax())
    if are_amounts and place:
        how = _of_amounts(*([c for c in side if c is not None] for side in (before, after)))
    else:
        value = wording.quoted(tidied(bins[place])) if place else "blank"
        how = f"{value} went from {old[place]:.0%} to {new[place]:.0%} of rows"
    return float(np.abs(new - old).sum() / 2), how


def _chance(counts: NDArray[Any]) -> float:
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = ((counts - expected) ** 2 / expected).sum()
    return float(special.chdtrc(max(counts.shape[1] - 1, 1), statistic))


def _of_amounts(before: list[float], after: list[float]) -> str:
    if not (before and after):
        return f"it {'became' if before else 'had been'} blank"
    old, new = (
        [
            wording.figure(float(value), 3)
            for value in (np.mean(side), *np.quantile(side, [0.1, 0.9]))
        ]
        for side in (before, after)
    )
    return "from a mean of {} (mostly {} to {}) to {} (mostly {} to {})".format(*old, *new)


def comparable(name: str, cell: Any, time: Any) -> Any:
    """Dates and ids always grow, so a date counts from its row's time, and an id is a name."""
    if cell is not None and NAMED_AS_ID.search(name):
        return str(tidied(cell))
    if not isinstance(cell, dt.datetime):
        return cell
    return (cell - time) / dt.timedelta(days=1) if isinstance(time, dt.datetime) else None
