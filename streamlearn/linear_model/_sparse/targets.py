"""Rows and batches with several targets, any of which may be missing."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import frames, values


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


def to_class_column(y: Any, n_rows: int) -> tuple[list[Hashable], NDArray[np.float64]]:
    """The classes in order of arrival, and one column of each row's position among them."""
    position: dict[Hashable, int] = {}
    codes = [position.setdefault(label, len(position)) for label in frames.to_labels(y, n_rows)]
    return list(position), np.array(codes, np.float64)[:, None]
