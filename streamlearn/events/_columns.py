"""A model's columns at one moment, in the user's words."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.events import _cells
from streamlearn.events._kernel import kernel

# As in `columns.pxi`
TIME_COLUMN, AMOUNT, MANY_VALUES = 2, 0, 30


class Columns:
    """A column's number is the kernel's. Those before the time's are combinations of others."""

    def __init__(self, state: kernel.EventState) -> None:
        names, table, self.of_features, self.feature_kinds, members = kernel.describe_columns(state)
        self.names: dict[int, Hashable] = dict(enumerate(names, TIME_COLUMN))
        self.held, self.n_cells, self.n_words, self.n_values, self.is_unique, _ = table.T
        self.members = [np.flatnonzero(row) for row in members]
        self.n_rows, self.classifies = state.columns.n_rows, state.targets.classifies

    def roles(self) -> dict[Hashable, str]:
        return {name: self.role(column) for column, name in self.names.items()}

    def role(self, column: int) -> str:
        held, n_values = int(self.held[column]), self.n_values[column]
        is_varied = n_values > MANY_VALUES or (n_values > 5 and 2 * n_values > self.n_cells[column])
        is_prose = self.n_words[column] > 3 * self.n_cells[column] or (
            self.is_unique[column] and self.n_words[column] > 1.5 * self.n_cells[column]
        )
        if column == TIME_COLUMN:
            return "time"
        if held & _cells.NAMED_ENTITY:
            return "entity"
        if held & _cells.NAMED_TEXT or (is_prose and is_varied):
            return "text"
        if held & _cells.DATE:
            return "date"
        if held & _cells.TEXT:
            never_repeats = self.is_unique[column] and n_values == self.n_cells[column]
            return "unique id" if never_repeats else "entity" if is_varied else "category"
        if held & _cells.FRACTION or not 2 < n_values < self.n_cells[column]:
            return "number"
        return "number and entity" if n_values > MANY_VALUES else "number and category"

    def check_frame(self, given: list[Hashable]) -> None:
        """A frame that lacks a usual column has most likely had it renamed or dropped."""
        for column, name in self.names.items():
            if name not in given and self.n_cells[column] > 0.95 * self.n_rows:
                raise ValueError(
                    f"the frame has no column {name!r}, which nearly all learned rows had; its "
                    f"columns are {given[:20]}"
                )

    def features(self, events: list[Any]) -> NDArray[np.float32]:
        """The events' dense features, one row each."""
        table = np.full((len(events), len(self.of_features)), np.nan, np.float32)
        for row, event in zip(table, events, strict=True):
            features = np.frombuffer(event.features, np.float32)[: len(row)]
            row[: len(features)] = features
        return table

    def amount_slots(self) -> dict[int, int]:
        """For each column of numbers or dates, the feature that holds them."""
        slots = np.flatnonzero(self.feature_kinds == AMOUNT)
        return dict(zip(self.of_features[slots].tolist(), slots.tolist(), strict=True))

    def shared_out(self, effects: NDArray[np.float64]) -> dict[int, float]:
        """Each user's column's effect, with a combination's split as its members' own are."""
        total = effects[: len(self.held)].copy()
        for combination, members in enumerate(self.members):
            if len(members):
                own = np.abs(effects[members]) + 1e-12
                total[members] += effects[combination] * own / own.sum()
        return {column: float(total[column]) for column in self.names}
