"""The most recent rows and their targets, raw and sparse."""

cimport cython
from libc.string cimport memcpy, memmove

from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.values import LARGEST


@cython.final
cdef class Window:
    """A ring: row number t sits at position t mod `size`. Memory is taken as rows arrive."""

    def __init__(self, Py_ssize_t size):
        self.size = size
        self.targets = np.zeros(1)
        self.spans = np.zeros((1, 2), np.int64)
        self.slots = np.zeros(1, np.int32)
        self.values = np.zeros(1)

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries) except -1:
        n_rows = min(self.count + n_rows, self.size)
        n_entries += self.tail - self.head
        if n_rows > self.targets.shape[0]:
            n_rows = min(capacity_for(n_rows), self.size)
            self.spans = grown(self.spans, n_rows, 2)
            self.targets = grown(self.targets, n_rows)
        if n_entries + n_entries // 4 >= self.slots.shape[0]:
            self.values = grown(self.values, 2 * n_entries + 1)
            self.slots = grown(self.slots, 2 * n_entries + 1)
        return 0

    cdef Py_ssize_t push(self, Row row, double target) noexcept nogil:
        """Store a row in place of the oldest, and return its position."""
        cdef Py_ssize_t i, position = self.arrivals % self.size
        if self.count == self.size:
            self.head += self.spans[position, 1]
        else:
            self.count += 1
        if self.tail + row.nnz >= self.slots.shape[0]:
            self.tail -= self.head
            memmove(&self.slots[0], &self.slots[self.head], self.tail * sizeof(int))
            memmove(&self.values[0], &self.values[self.head], self.tail * sizeof(double))
            for i in range(self.count):
                self.spans[i, 0] -= self.head
            self.head = 0
        memcpy(&self.slots[self.tail], row.slots, row.nnz * sizeof(int))
        memcpy(&self.values[self.tail], row.values, row.nnz * sizeof(double))
        self.spans[position, 0], self.spans[position, 1] = self.tail, row.nnz
        self.targets[position] = target
        self.tail += row.nnz
        self.arrivals += 1
        return position

    cdef Row row(self, Py_ssize_t position) noexcept nogil:
        cdef Py_ssize_t start = self.spans[position, 0]
        return Row(self.spans[position, 1], &self.slots[start], &self.values[start], 0, 0)

    cdef Py_ssize_t newest(self) noexcept nogil:
        return (self.arrivals + self.size - 1) % self.size

    cdef Py_ssize_t age(self, Py_ssize_t position) noexcept nogil:
        """1 for the newest row."""
        cdef Py_ssize_t age = self.arrivals % self.size - position
        return age if age > 0 else age + self.size

    cdef dict dump(self):
        return {
            "arrivals": self.arrivals,
            "targets": np.array(self.targets[:self.count]),
            "lengths": np.array(self.spans[:self.count, 1]),
            "slots": np.array(self.slots[self.head:self.tail]),
            "values": np.array(self.values[self.head:self.tail]),
        }

    cdef int load(self, fields, Py_ssize_t width) except -1:
        self.arrivals = fields.integer("arrivals")
        count = min(self.arrivals, self.size)
        targets = fields.array("targets", (count,), low=-LARGEST, high=LARGEST)
        lengths = fields.array("lengths", (count,), np.int64, low=0, high=width)
        total = int(lengths.sum())
        slots = fields.array("slots", (total,), np.int32, low=0, high=width - 1)
        values = fields.array("values", (total,), low=-LARGEST, high=LARGEST)
        oldest = self.arrivals % self.size if count == self.size else 0
        by_age = np.roll(lengths, -oldest)
        ranks = np.repeat(np.arange(count), by_age) * width + slots
        fields.require((np.diff(ranks) > 0).all(), "slots", "do not ascend within a row")
        starts = np.roll(np.cumsum(by_age) - by_age, oldest)
        self.count, self.head, self.tail = count, 0, total
        self.targets = grown(targets, max(count, 1))
        self.spans = grown(np.column_stack([starts, lengths]), max(count, 1), 2)
        self.slots, self.values = grown(slots, total + 1), grown(values, total + 1)
        return 0
