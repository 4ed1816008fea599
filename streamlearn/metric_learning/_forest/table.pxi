"""A window's rows by column, in single precision, as trees read them."""

cimport cython
from libc.float cimport FLT_MAX
from libc.stdint cimport int64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._neighbors.neighbors cimport Window

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

cdef Py_ssize_t MOST_COLUMNS = 512  # later features are left to the neighbours

cdef enum:
    LEFT_OUT = -1
    UNSETTLED = -2


@cython.final
cdef class Table:
    """A number has a column, and so has a whole nominal feature, as its category's slot plus 1.

    One more column holds the time, so that a tree can tell new rows from old.
    """

    def __init__(self, Window window, FeatureIndex features):
        self.window, self.features, self.n_columns = window, features, 1
        self.cells = np.zeros((1, 1), np.float32)
        self.sources, self.columns = np.zeros(1, np.int32), np.zeros(0, np.int32)

    cdef int reserve(self) except -1:
        """Give new features their columns, and make room for the window."""
        cdef Py_ssize_t slot, n_slots = self.features.width
        cdef int[::1] columns
        if self.window.capacity() > self.cells.shape[1]:
            self.cells = grown(self.cells, self.cells.shape[0], self.window.capacity())
        if n_slots == self.n_slots and not self.has_gaps:
            return 0
        if n_slots > self.columns.shape[0]:
            self.columns = grown(self.columns, capacity_for(n_slots), fill=UNSETTLED)
        columns = self.columns
        for slot in range(0 if self.has_gaps else self.n_slots, n_slots):
            if columns[slot] == UNSETTLED:
                columns[slot] = _column_for(self, slot)
        self.n_slots, self.has_gaps = n_slots, False
        return 0

    cdef void write(self, Row row, int64_t stamp, float* out, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t i, column
        cdef double value
        for column in range(self.n_columns):
            out[column * stride] = 0
        out[TIME] = stamp
        for i in range(row.nnz):
            column = self.columns[row.slots[i]] if row.slots[i] < self.n_slots else LEFT_OUT
            value = row.values[i]
            if column < 0 or value == 0:
                continue
            if self.is_categorical(column):
                value = row.slots[i] + 1
            out[column * stride] = (
                FLT_MAX if value > FLT_MAX else -FLT_MAX if value < -FLT_MAX else value
            )

    cdef void copy_row(self, Py_ssize_t position) noexcept nogil:
        self.write(
            self.window.row(position), self.window.stamps[position], &self.cells[0, position],
            self.cells.shape[1],
        )

    cdef void forget(self, const unsigned char* leaving) noexcept nogil:
        """The window has erased these slots."""
        cdef Py_ssize_t slot, position
        for slot in range(self.n_slots):
            if leaving[slot]:
                self.columns[slot], self.has_gaps = UNSETTLED, True
        for position in range(self.window.extent):
            self.copy_row(position)

    cdef dict dump(self):
        return {
            "sources": np.array(self.sources[:self.n_columns]),
            "columns": np.array(np.asarray(self.columns)[:self.n_slots]),
        }

    cdef int load(self, fields) except -1:
        cdef Py_ssize_t position
        self.sources = fields.array("sources", (None,), np.int32)
        self.n_columns = self.sources.shape[0]
        fields.require(self.n_columns, "sources", "is empty")
        self.columns = fields.array(
            "columns", (None,), np.int32, low=UNSETTLED, high=self.n_columns - 1
        )
        self.n_slots, self.has_gaps = self.columns.shape[0], True
        fields.require(self.n_slots <= self.features.width, "columns", "is too long")
        self.cells = np.zeros((self.n_columns, self.window.capacity()), np.float32)
        for position in range(self.window.extent):
            self.copy_row(position)
        return 0


cdef int _column_for(Table table, Py_ssize_t slot) except -3:
    cdef int nominal = table.features.column_ids[slot]
    cdef int source = slot if nominal < 0 else -1 - nominal
    cdef Py_ssize_t column, room
    cdef int[::1] sources
    for column in range(1, table.n_columns):
        if table.sources[column] == source:
            return column
    column = table.n_columns
    if column >= MOST_COLUMNS:
        return LEFT_OUT
    if column == table.sources.shape[0]:
        room = min(column + column // 4 + 4, MOST_COLUMNS)
        sources = grown(table.sources, room)
        table.cells = grown(table.cells, room, table.cells.shape[1])
        table.sources = sources
    table.sources[column] = source
    table.n_columns += 1
    return column
