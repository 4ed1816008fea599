"""Finds a column that gives the answer away: the target, or the label's time, left in the row."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.events import _cells
from streamlearn.events._columns import Columns
from streamlearn.events._kernel import kernel

N_CHECKED = 1000  # events
FEWEST = 10  # events of other than the commonest label, for a match to be no accident
SLIPS = 0.01  # the share of those that a copy of the target may get wrong
TELLING = 0.25  # the share of the targets' variance that a label's time must explain
DAY = 86_400

Array = NDArray[Any]


def found(state: kernel.EventState) -> dict[Hashable, str]:
    """For each such column, "target" or "label time"."""
    cases = kernel.past_cases(state)[0][-N_CHECKED:]
    columns = Columns(state)
    outcomes = _codes(np.array([case.target for case in cases]))
    if len(cases) - np.bincount(outcomes).max() < FEWEST:
        return {}
    table, captions = columns.features(cases), [case.caption.split("\0") for case in cases]
    amounts = {column: table[:, slot] for column, slot in columns.amount_slots().items()}
    dates = {c: days for c, days in amounts.items() if columns.held[c] & _cells.DATE}
    leaks: dict[Hashable, str] = {}
    for column, name in columns.names.items():
        texts = [caption[column] if column < len(caption) else "" for caption in captions]
        if _is_copy(amounts.get(column, np.array(texts)), outcomes, columns.classifies):
            leaks[name] = "target"
    if (date := _label_time(dates, cases)) is not None:
        clues = [dates[date], *(dates[date] - other for other in dates.values())]
        if max(_explained(clue, outcomes, columns.classifies) for clue in clues) > TELLING:
            leaks[columns.names[date]] = "label time"
    return leaks


def _codes(cells: Array) -> Array:
    return np.unique(cells, return_inverse=True)[1]


def _is_copy(cells: Array, outcomes: Array, classifies: bool) -> bool:
    """Whether the column recodes the target, or is filled in for only one outcome."""
    is_numeric = cells.dtype.kind == "f"
    is_filled = np.nan_to_num(cells) != 0 if is_numeric else cells != ""
    codes, n_outcomes = _codes(cells), outcomes.max() + 1
    if _determines(is_filled.astype(int), outcomes):
        return True
    if codes.max() < min(2 * n_outcomes, len(codes) // 5):
        return _determines(codes, outcomes)
    if classifies or not is_numeric or codes.max() > 2 * n_outcomes:
        return False
    steps = np.sign(np.diff(outcomes[np.lexsort((outcomes, codes))]))
    backward = np.sign(np.diff(outcomes[np.lexsort((-outcomes, codes))]))
    slips = min((steps < 0).sum(), (backward > 0).sum())
    return bool(2 * codes.max() >= n_outcomes and slips <= SLIPS * n_outcomes)


def _determines(codes: Array, outcomes: Array) -> bool:
    counts = np.zeros((codes.max() + 1, outcomes.max() + 1), int)
    np.add.at(counts, (codes, outcomes), 1)
    slips = len(codes) - counts.max(axis=1).sum()
    return bool(slips <= SLIPS * (len(codes) - counts.sum(axis=0).max()))


def _label_time(dates: dict[int, Array], cases: list[kernel.Event]) -> int | None:
    """The date at which labels of every outcome came, to within the gaps between rows, if any."""
    delays = np.array([case.delay for case in cases]) / DAY
    ticks = np.diff(np.unique([case.time for case in cases])) / DAY
    if not (dates and delays.any() and len(ticks)):
        return None
    gaps = {column: np.nan_to_num(abs(days - delays), nan=np.inf) for column, days in dates.items()}
    nearest = min(gaps, key=lambda column: np.median(gaps[column]))
    matches = gaps[nearest] <= 0.1 * delays + 2 * np.quantile(ticks, 0.9)
    paces = np.array([case.outcome for case in cases])
    return nearest if all(matches[paces == k].mean() > 0.7 for k in np.unique(paces)) else None


def _explained(clue: Array, codes: Array, classifies: bool) -> float:
    """The share of the targets' variance that the clue's deciles explain."""
    clue = np.nan_to_num(clue)
    deciles = _codes(np.searchsorted(np.quantile(clue, np.arange(1, 10) / 10), clue))
    y = np.eye(codes.max() + 1)[codes] if classifies else codes[:, None].astype(float)
    means = np.array([y[deciles == decile].mean(axis=0) for decile in range(deciles.max() + 1)])
    return float(means[deciles].var(axis=0).sum() / y.var(axis=0).sum())
