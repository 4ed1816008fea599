"""The stored rows as they were given, with their targets and weights."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memmove, memset

from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for, extended, grown
from streamlearn._core.layout import Array
from streamlearn.metric_learning import _packing

cdef Py_ssize_t SMALL = 4096  # rows
cdef Py_ssize_t PACKING_PACE = 16  # numbers that `_pack` passes for each that a new row takes


@cython.final
cdef class Window(Part):
    """A row keeps one position for life, and waits in a queue to leave. Memory grows with the rows.

    A new row takes the position, and if it fits the memory, that the last one to leave gave up.
    Its owner stores it, through `rows` and `assign`.
    """

    FIELDS = (
        Array("targets", ("extent",), stored=False),
        Array("weights", ("extent",), stored=False),
        Array("stamps", ("extent",), np.int64, fill=NOWHERE, stored=False),
        Array("cells", ("extent", sizeof(Cell) // sizeof(int64_t)), np.int64, stored=False),
    )
    IN_PLACE = True

    def __init__(self, Py_ssize_t size):
        self.size = size
        self.first = self.last = self.vacant = NOWHERE
        self.arena, self.axes = np.zeros(1), np.zeros(1, np.int32)
        self.allocate()

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t width) except -1:
        """Make room to add these rows, whose slots are below `width`."""
        cdef Py_ssize_t extent = min(self.count + n_rows, self.size)
        cdef Py_ssize_t needed = n_entries + n_entries // 2 + 2 * n_rows
        if extent > self.capacity():
            # Each growth goes through every part, which costs as much as thirty steps.
            self.grow("extent", max(extent, min(3 * extent, SMALL, self.size)), self.size)
        if width > self.axes.shape[0]:
            self.axes = np.arange(capacity_for(width), dtype=np.int32)
        if self.unpacked or self.tail > self.filled + self.filled // 4:
            _pack(self, PACKING_PACE * needed)
        if self.tail + needed >= self.arena.shape[0]:
            self.arena = extended(self.arena, capacity_for(self.tail + needed))
        return 0

    cdef Py_ssize_t add(self, Row row, double target, double weight) noexcept nogil:
        """Store a row in a window that is not full, and return its position."""
        cdef Py_ssize_t position = self.vacant
        if position == NOWHERE:
            position = self.extent
            self.extent += 1
        else:
            self.vacant = self.cell(position).behind
        _write(self, position, row)
        self.targets[position], self.weights[position] = target, weight
        self.stamps[position] = self.arrivals
        self.arrivals += 1
        return position

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        """Vacate a position, and overwrite what it held."""
        cdef Cell* cell = self.cell(position)
        _leave_queue(self, position)
        memset(&self.arena[cell.start], 0, _length(cell) * sizeof(double))
        self.count -= 1
        self.n_entries -= cell.nnz
        self.filled -= 1 + _length(cell)
        self.targets[position] = self.weights[position] = cell.nnz = 0
        self.stamps[position] = NOWHERE
        cell.behind, self.vacant = self.vacant, position

    cdef void requeue(self, Py_ssize_t position) noexcept nogil:
        """Send a row to the back of the queue. Its age stays."""
        _leave_queue(self, position)
        _join_queue(self, position)

    cdef void erase(self, const unsigned char* leaving) noexcept nogil:
        """Zero the entries whose slots are marked."""
        cdef Py_ssize_t position, i
        cdef Row row
        for position in range(self.extent):
            row = self.row(position)
            for i in range(row.nnz):
                if leaving[row.slots[i]]:
                    self.arena[self.cell(position).start + i] = 0

    cdef bint is_sparse(self, Py_ssize_t width) noexcept nogil:
        return width > ALWAYS_DENSE and self.n_entries * SPARSE_BELOW < width * max(self.count, 1)

    cpdef object queue(self):
        """The positions in use, from the next to leave."""
        return _chain(self, self.first, self.count)

    def rows(self):
        positions = self.queue()
        cdef int[::1] order = positions, lengths = np.zeros(self.count, np.int32)
        cdef int[::1] slots = np.zeros(self.n_entries + 1, np.int32)
        cdef double[::1] values = np.zeros(self.n_entries + 1)
        cdef Py_ssize_t i, at = 0
        cdef Row row
        for i in range(self.count):
            row = self.row(order[i])
            memcpy(&slots[at], row.slots, row.nnz * sizeof(int))
            memcpy(&values[at], row.values, row.nnz * sizeof(double))
            lengths[i] = row.nnz
            at += row.nnz
        return _packing.Rows(
            self.arrivals, positions, _chain(self, self.vacant, self.extent - self.count),
            np.asarray(self.stamps)[positions], np.asarray(self.targets)[positions],
            np.asarray(self.weights)[positions], np.asarray(lengths), np.asarray(slots)[:at],
            np.asarray(values)[:at],
        )

    def assign(self, rows):
        """Fill an empty window, which grows if it must."""
        cdef const int[::1] order = rows.positions, lengths = rows.lengths
        cdef const int[::1] slots = grown(rows.slots, len(rows.slots) + 1)
        cdef const double[::1] values = grown(rows.values, len(rows.values) + 1)
        cdef Py_ssize_t i, position, at = 0
        self.arrivals, self.extent = rows.arrivals, len(order) + len(rows.vacant)
        self.size = max(self.size, self.extent)
        self.reserve(self.extent, len(rows.values), rows.lengths.max(initial=0))
        for i in range(order.shape[0]):
            _write(self, order[i], Row(lengths[i], &slots[at], &values[at], 0, 0))
            at += lengths[i]
        for position in rows.vacant[::-1]:
            self.cell(position).behind, self.vacant = self.vacant, position
        np.asarray(self.stamps)[rows.positions] = rows.stamps
        np.asarray(self.targets)[rows.positions] = rows.targets
        np.asarray(self.weights)[rows.positions] = rows.weights


cdef inline Py_ssize_t _length(const Cell* cell) noexcept nogil:
    """How much of the arena a row takes."""
    return cell.nnz if cell.dense else cell.nnz + (cell.nnz + 1) // 2


cdef void _write(Window window, Py_ssize_t position, Row row) noexcept nogil:
    cdef Cell* cell = window.cell(position)
    cell.nnz, cell.dense = row.nnz, row.nnz == 0 or row.slots[row.nnz - 1] == row.nnz - 1
    if _length(cell) > cell.room:
        window.tail = _settle(window, position, window.tail)
    memcpy(&window.arena[cell.start], row.values, row.nnz * sizeof(double))
    if not cell.dense:
        memcpy(&window.arena[cell.start + row.nnz], row.slots, row.nnz * sizeof(int))
    window.count += 1
    window.n_entries += row.nnz
    window.filled += 1 + _length(cell)
    _join_queue(window, position)


cdef inline void _join_queue(Window window, Py_ssize_t position) noexcept nogil:
    window.cell(position).ahead, window.cell(position).behind = window.last, NOWHERE
    if window.last == NOWHERE:
        window.first = position
    else:
        window.cell(window.last).behind = position
    window.last = position


cdef inline void _leave_queue(Window window, Py_ssize_t position) noexcept nogil:
    cdef int ahead = window.cell(position).ahead, behind = window.cell(position).behind
    if ahead == NOWHERE:
        window.first = behind
    else:
        window.cell(ahead).behind = behind
    if behind == NOWHERE:
        window.last = ahead
    else:
        window.cell(behind).ahead = ahead


cdef object _chain(Window window, Py_ssize_t position, Py_ssize_t length):
    result = np.zeros(length, np.int32)
    cdef int[::1] positions = result
    cdef Py_ssize_t i
    for i in range(length):
        positions[i] = position
        position = window.cell(position).behind
    return result


cdef inline Py_ssize_t _settle(Window window, Py_ssize_t position, Py_ssize_t at) noexcept nogil:
    """Give a cell a block that just fits its row, and return where that ends."""
    cdef Cell* cell = window.cell(position)
    cell.start, cell.room = at + 1, _length(cell)
    (<Header*>&window.arena[at])[0] = Header(position, cell.room)
    return cell.start + cell.room


cdef void _pack(Window window, Py_ssize_t length) noexcept nogil:
    """Move the next few rows up to those before them. What they leave is wiped, as by `remove`."""
    cdef Py_ssize_t start, stop = min(window.unpacked + length, window.tail)
    cdef double* arena = &window.arena[0]
    cdef Header header
    cdef Cell* cell
    while window.unpacked < stop:
        header, start = (<Header*>(arena + window.unpacked))[0], window.unpacked + 1
        cell, window.unpacked = window.cell(header.position), start + header.room
        if cell.start == start and cell.nnz:
            window.packed = _settle(window, header.position, window.packed)
            memmove(arena + cell.start, arena + start, cell.room * sizeof(double))
            start = max(start, window.packed)
            memset(arena + start, 0, (window.unpacked - start) * sizeof(double))
        elif cell.start == start:
            cell.start = cell.room = 0
    if window.unpacked == window.tail:
        window.tail, window.packed, window.unpacked = window.packed, 0, 0
