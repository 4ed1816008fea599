"""Rows and batches with several targets, any of which may be missing."""

import bisect
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import frames, values
from streamlearn._core.index import NameIndex

TARGET = "y"  # the name of the output of a model that has only one


def to_targets(y: Any, binary: bool, row: int | None = None) -> dict[Hashable, float]:
    """The targets that are present, as floats. With `binary` they must be true or false."""
    subject = values.describe("the target", None, row)
    if not hasattr(y, "items") and not values.is_null(y):
        raise TypeError(f"{subject} must map names to values, not be a {type(y).__name__}")
    targets = {}
    for name, given in y.items() if hasattr(y, "items") else ():
        plain = type(given) in (float, bool)
        number = (
            float(given) if plain else values.to_number(given, values.describe("target", name, row))
        )
        if not math.isnan(number):
            if abs(number) > values.LARGEST or (binary and number not in (0, 1)):
                raise _refusal(number, binary, name, row)
            targets[name] = number
    if not targets:
        raise ValueError(f"{subject} is missing: skip this sample, or only predict on it")
    return targets


def _refusal(number: float, binary: bool, name: Hashable, row: int | None) -> ValueError:
    subject = values.describe("target", name, row)
    if binary:
        return ValueError(f"{subject} is {number:g}, but a label must be true or false")
    return values.out_of_range(number, subject)


def to_target_table(
    y: Any, n_rows: int, binary: bool
) -> tuple[list[Hashable], NDArray[np.float64]]:
    """The names of the targets that occur, and their columns, with NaN where one is missing."""
    if y is None:
        raise ValueError("y is missing: give the targets of each row")
    if isinstance(y, list | tuple) and (not y or any(isinstance(row, Mapping) for row in y)):
        frames.check_length(len(y), n_rows)
        rows = [to_targets(targets, binary, row) for row, targets in enumerate(y)]
        names = list(dict.fromkeys(name for targets in rows for name in targets))
        table = [[targets.get(name, math.nan) for name in names] for targets in rows]
        return names, np.array(table, np.float64).reshape(n_rows, len(names))
    columns, given = frames.to_table(y, "target")
    matrix = given if isinstance(given, np.ndarray) else given.toarray()
    frames.check_length(len(matrix), n_rows)
    present = ~np.isnan(matrix)
    wrong = present & (matrix != 0) & (matrix != 1) if binary else np.abs(matrix) > values.LARGEST
    if wrong.any():
        row, k = np.argwhere(wrong)[0].tolist()
        raise _refusal(matrix[row, k], binary, columns[k], row)
    if not (filled := present.any(axis=1)).all():
        to_targets(None, binary, int(filled.argmin()))
    used = present.any(axis=0)
    names = [columns[k] for k in np.flatnonzero(used).tolist()]
    return names, np.ascontiguousarray(matrix if used.all() else matrix[:, used], np.float64)


def to_class_column(labels: Iterable[Hashable]) -> tuple[list[Hashable], NDArray[np.float64]]:
    """The classes in order of arrival, and one column of each row's position among them."""
    position: dict[Hashable, int] = {}
    codes = [position.setdefault(label, len(position)) for label in labels]
    return list(position), np.array(codes, np.float64)[:, None]


class Table:
    """A batch's targets: a column for each name, or with `exclusive` one of positions among them.

    `arrivals` maps a row to the names, by position, that the model meets there for the first time.
    """

    def __init__(self, names: list[Hashable], table: NDArray[np.float64], exclusive: bool) -> None:
        self.names, self.values = names, np.ascontiguousarray(table)
        self.present = None if exclusive else ~np.isnan(table).T
        if self.present is None:
            self._firsts = np.unique(table, return_index=True)[1].tolist()
        else:
            self._firsts = self.present.argmax(axis=1).tolist()
        self.slots = np.full(len(names), -1, np.intp)
        self.arrivals: dict[int, list[int]] = {}
        self.cap = 0  # on the features, for this batch
        self._cuts = [len(table)]

    def find(self, outputs: NameIndex, positions: Iterable[int]) -> None:
        """Look up these names' slots. Those that have none are yet to arrive."""
        for j in positions:
            self.slots[j] = outputs.find(self.names[j])
            if self.slots[j] < 0:
                self.arrivals.setdefault(self._firsts[j], []).append(j)
                bisect.insort(self._cuts, self._firsts[j])

    def rows_before_arrival(self, start: int) -> int:
        """Or 1, if names arrive in this very row."""
        return max(self._cuts[bisect.bisect_left(self._cuts, start)] - start, 1)


def count_cohorts(cohort_of: list[int], slots: list[int], present: NDArray[np.bool_]) -> int:
    """How many there will be after targets in these slots, or -1, come in the rows marked."""
    histories: dict[int, Any] = {k: (cohort, None) for k, cohort in enumerate(cohort_of)}
    for i, k in enumerate(slots):
        histories[k if k >= 0 else -1 - i] = cohort_of[k] if k >= 0 else -1, present[i].tobytes()
    return len(set(histories.values()))


def check_counts(names: list[Hashable | None], table: NDArray[np.float64], rows: bool) -> None:
    """Refuse negative targets. `rows` says whether they come from a batch."""
    if (table < 0).any():
        row, k = np.argwhere(table < 0)[0].tolist()
        kind = "the target" if names[k] is None else "target"
        subject = values.describe(kind, names[k], row if rows else None)
        raise ValueError(
            f'{subject} is {table[row, k]:g}, but loss="poisson" needs it to be 0 or more'
        )
