"""The tables of `debug_one`, laid out as river's linear models have them."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from river.utils import pretty

from streamlearn._core import values
from streamlearn._core.categories import Category, column_of
from streamlearn._core.index import NameIndex
from streamlearn.optim._batch import Array

Terms = dict[Hashable, Array]  # by output, of far values and of categories never seen


class Cell(NamedTuple):
    """A column of a row. `slot` is -1 if it is unknown, and `value` NaN if missing or far."""

    column: Hashable
    given: Any
    slot: int
    value: float
    is_category: bool
    terms: Array | None = None  # what it adds to each output, beyond its weight times its value

    def shown(self, value: float, decimals: int) -> str:
        """With the value that it counts as."""
        if self.is_category or self.slot < 0 or self.terms is not None:
            return str(self.given)
        if math.isnan(self.value):
            return "missing" if math.isnan(value) else f"{_number(value, decimals)} (mean)"
        return _number(value, decimals)


def cells(features: NameIndex, x: Any, row: dict[int, float], terms: Terms) -> list[Cell]:
    """The user's row `x`, given the `{slot: value}` that the model read from it."""
    slots = {column_of(features.name(slot)): slot for slot in row}
    slots |= {features.name(slot): slot for slot in row}
    found = []
    for column, given in enumerate(x.tolist()) if isinstance(x, np.ndarray) else x.items():
        slot = slots.get(column, features.find(column))
        is_category = slot >= 0 and type(features.name(slot)) is Category
        if slot >= 0 and slot not in row and not values.is_null(given) and given != 0:
            slot = -1  # a new category, in a column that has been missing before
        found.append(Cell(column, given, slot, row.get(slot, 0.0), is_category, terms.get(column)))
    given_columns = {cell.column for cell in found}
    for column in terms:
        if column not in given_columns:
            slot = features.find(column)
            found.append(Cell(column, "absent", slot, row.get(slot, 0.0), False, terms[column]))
    return found


def of_line(
    row: Sequence[Cell], k: int, weights: Array, intercept: float, fills: Array, decimals: int
) -> tuple[float, str]:
    """A linear model's score for output k, and its terms."""
    counted = [float(fills[c.slot]) if math.isnan(c.value) else c.value for c in row]
    factors = [float(weights[cell.slot]) if cell.slot >= 0 else 0.0 for cell in row]
    terms = [value * factor + 0.0 for value, factor in zip(counted, factors, strict=True)]
    terms = [t if c.terms is None else t + c.terms[k] for c, t in zip(row, terms, strict=True)]
    shown = [cell.shown(value, decimals) for cell, value in zip(row, counted, strict=True)]
    columns = {
        "Value": [*shown, _number(1, decimals)],
        "Weight": [_number(factor, decimals) for factor in [*factors, intercept]],
    }
    return sum(terms) + intercept, _table(row, columns, [*terms, intercept], decimals)


def of_curves(row: Sequence[Cell], heights: list[float], intercept: float, decimals: int) -> str:
    """An additive model's terms."""
    shown = [cell.shown(cell.value, decimals) for cell in row]
    return _table(row, {"Value": [*shown, ""]}, [*heights, intercept], decimals)


def titled(kind: str, tables: dict[Any, tuple[float, str]]) -> str:
    return "\n\n".join(f"{kind} {name!r}\n{table}" for name, (_, table) in tables.items())


def _table(
    row: Sequence[Cell], columns: dict[str, list[str]], terms: list[float], decimals: int
) -> str:
    names = [*(str(cell.column) for cell in row), "Intercept"]
    return pretty.print_table(
        headers=["Name", *columns, "Contribution"],
        columns=[names, *columns.values(), [_number(term, decimals) for term in terms]],
        order=sorted(range(len(terms)), key=lambda i: -terms[i]),
    )


def _number(value: float, decimals: int) -> str:
    return f"{value: ,.{decimals}f}"
