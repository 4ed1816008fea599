"""A window's rows by column, in single precision, as trees read them."""

cimport cython
from cython cimport view
from libc.float cimport FLT_MAX
from libc.stdint cimport int64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport UNCOUPLED, Coupling
from streamlearn.metric_learning._neighbors.neighbors cimport Window

import numpy as np

from streamlearn._core.layout import Array, Axis, Integer

cdef Py_ssize_t MOST_COLUMNS = 512  # later features are left to the neighbours

cdef enum:
    LEFT_OUT = -1
    UNSETTLED = -2


@cython.final
cdef class Table(Part):
    """A number has a column, and so has a whole nominal feature, as its category's slot plus 1.

    One more column holds the time, so that a tree can tell new rows from old. With a `coupling`, a
    number waits for its column until it is coupled, so that keys which never return take none.
    """

    FIELDS = (
        Axis("positions", "window.extent"),
        Integer("n_columns", 1, MOST_COLUMNS),
        Integer("n_slots", high="features.width"),
        Array("sources", ("n_columns",), np.int32),
        Array("columns", ("n_slots",), np.int32, low=UNSETTLED, fill=UNSETTLED),
        Array("cells", ("n_columns", "positions"), np.float32, stored=False),
    )
    IN_PLACE = True
    STRIDED = ("cells",)

    def __init__(self, Window window, FeatureIndex features, Coupling coupling=None):
        self.window, self.features, self.coupling, self.n_columns = window, features, coupling, 1
        self.allocate()

    cdef int reserve(self) except -1:
        """Give new features their columns, and make room for the window."""
        cdef Py_ssize_t slot, n_slots = self.features.width
        cdef Py_ssize_t n_coupled = 0 if self.coupling is None else self.coupling.count
        self.grow("positions", self.window.capacity(), self.window.capacity())
        self.has_gaps |= n_coupled != self.n_coupled
        if n_slots == self.n_slots and not self.has_gaps:
            return 0
        self.grow("n_slots", n_slots)
        for slot in range(0 if self.has_gaps else self.n_slots, n_slots):
            if self.columns[slot] == UNSETTLED:
                _settle(self, slot)
        self.n_slots, self.n_coupled, self.has_gaps = n_slots, n_coupled, False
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
            out[column * stride] = _single(value)

    cdef void copy_row(self, Py_ssize_t position) noexcept nogil:
        self.write(
            self.window.row(position), self.window.stamps[position], &self.cells[0, position],
            _pitch(self.cells),
        )

    cdef void forget(self, const unsigned char* leaving) noexcept nogil:
        """The window has erased these slots."""
        cdef Py_ssize_t slot, position
        for slot in range(self.n_slots):
            if leaving[slot]:
                self.columns[slot], self.has_gaps = UNSETTLED, True
        for position in range(self.window.extent):
            self.copy_row(position)

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t position
        fields.require(np.max(self.columns) < self.n_columns, "columns", "are out of range")
        self.has_gaps = True
        for position in range(self.window.extent):
            self.copy_row(position)
        return 0


cdef inline Py_ssize_t _pitch(float[:, ::view.contiguous] rows) noexcept nogil:
    return rows.strides[0] // <Py_ssize_t>sizeof(float)


cdef inline float _single(double value) noexcept nogil:
    return FLT_MAX if value > FLT_MAX else -FLT_MAX if value < -FLT_MAX else value


cdef int _settle(Table table, Py_ssize_t slot) except -1:
    """Give a slot its column, unless it must wait."""
    cdef int nominal = table.features.column_ids[slot]
    cdef int source = slot if nominal < 0 else -1 - nominal
    cdef Py_ssize_t column = 1
    if nominal < 0 and table.coupling is not None and table.coupling.places[slot] == UNCOUPLED:
        return 0
    while column < table.n_columns and table.sources[column] != source:
        column += 1
    if column == table.n_columns < MOST_COLUMNS:
        table.grow("n_columns", column + 1, column + column // 4 + 4)
        table.sources[column] = source
        table.n_columns += 1
    table.columns[slot] = column if column < MOST_COLUMNS else LEFT_OUT
    if nominal < 0 and column < MOST_COLUMNS:
        _copy_column(table, slot)
    return 0


cdef void _copy_column(Table table, Py_ssize_t slot) noexcept nogil:
    cdef float* cells = &table.cells[table.columns[slot], 0]
    cdef Py_ssize_t position, i
    cdef Row row
    for position in range(table.window.extent):
        row = table.window.row(position)
        i = row.nnz - 1
        while i >= 0 and row.slots[i] > slot:
            i -= 1
        cells[position] = _single(row.values[i]) if i >= 0 and row.slots[i] == slot else 0
