"""Frames and lists of dicts as raw rows, whose cells stay as they are."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from streamlearn._core import values
from streamlearn.events import _cells


def rows_of(table: Any) -> list[dict[Any, Any]]:
    if hasattr(table, "columns"):
        frame = nw.from_native(table, eager_only=True)
        columns = [column.to_list() for column in frame.iter_columns()]
        names = frame.columns
        return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]
    if isinstance(table, Iterable) and not isinstance(table, Mapping | np.ndarray | str):
        return [dict(row) for row in table]
    raise TypeError(
        f"events come as a frame or a list of dicts, not as a {type(table).__name__}: their "
        "columns need names"
    )


def names_of(frame: Any) -> list[Hashable]:
    return list(nw.from_native(frame, eager_only=True).columns)


def in_time_order(rows: list[dict[Any, Any]], time: Hashable) -> list[int]:
    """The rows' numbers. Rows of one instant keep their order."""
    return np.argsort([_cells.seconds(x[time], time) for x in rows], kind="stable").tolist()


def label_times(cells: list[Any], name: Hashable = "label_time") -> list[float | None]:
    return [None if is_blank(cell) else _cells.seconds(cell, name) for cell in cells]


def new_keys(keys: list[Any], pending: Mapping[Hashable, Any]) -> list[Hashable]:
    """Each row of a past log is an event of its own, so no key may be shared."""
    seen = set()
    for row, key in enumerate(keys):
        if is_blank(key):
            raise ValueError(f"the key in row {row} is missing")
        if key in seen or key in pending:
            raise ValueError(f"the key {key!r} in row {row} is that of another row or open event")
        seen.add(key)
    return keys


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else values.is_null(cell)


def by_class(answers: list[dict[Any, float]], classes: Sequence[Hashable]) -> NDArray[np.float64]:
    table = [[answer.get(label, 0.0) for label in classes] for answer in answers]
    return np.array(table, np.float64).reshape(len(answers), len(classes))
