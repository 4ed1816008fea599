"""The table of all the ids, categories and words that a model has met."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.part cimport Part

import numpy as np

from streamlearn._core.layout import Array, Axis, Integer

cdef enum:
    N_RECENT = 10  # labels that a value keeps as they came
    N_CANDIDATES = 16  # for eviction
    VACANT = -1

MOST_VALUES = 4_000_000
MOST_VALUE_CELLS = 16_000_000  # values times classes


cdef struct Tally:
    int n_events
    int n_open
    int n_labels
    int n_learned


@cython.final
cdef class Values(Part):
    """Each value has a row, which holds its history and its effect on the outcome.

    When the table is full, a new value takes the row of an idle one, if possible of one that came
    only once.
    """

    cdef public Py_ssize_t count, hand
    cdef public int64_t n_forgotten
    cdef public uint64_t[::1] keys
    cdef public double[::1] last_times
    cdef public int[:, ::1] tallies
    cdef public float[:, ::1] recent, means, pulls, precisions
    cdef int[::1] index  # open addressing, at most half full
    cdef Py_ssize_t limit

    FIELDS = (
        Integer("count", 0, MOST_VALUES),
        Integer("hand", 0, "count"),
        Integer("n_forgotten"),
        Axis("values", "count"),
        Array("keys", ("values",), np.uint64),
        Array("last_times", ("values",)),
        Array("tallies", ("values", sizeof(Tally) // sizeof(int)), np.int32, low=0),
        Array("recent", ("values", N_RECENT), np.float32),
        Array("means", ("values", "outputs"), np.float32),
        Array("pulls", ("values", "outputs"), np.float32),
        Array("precisions", ("values", "outputs"), np.float32, low=0),
    )

    def __init__(self):
        self.allocate()
        self._reindex(0)

    cpdef int after_load(self, fields) except -1:
        return self._reindex(self.count)

    cdef int reserve(self, Py_ssize_t n_new, Py_ssize_t n_outputs) except -1:
        self.limit = max(min(MOST_VALUES, MOST_VALUE_CELLS // n_outputs), self.count)
        cdef Py_ssize_t size = min(self.count + n_new, self.limit)
        self.grow("values", size, self.limit)
        return self._reindex(size) if 2 * size > self.index.shape[0] else 0

    cdef int _reindex(self, Py_ssize_t size) except -1:
        cdef Py_ssize_t row
        self.index = np.full(64 << int(size // 32).bit_length(), VACANT, np.int32)
        for row in range(self.count):
            self.index[self._place(self.keys[row])] = row
        return 0

    cdef inline Tally* tally(self, Py_ssize_t row) noexcept nogil:
        return <Tally*>&self.tallies[row, 0]

    cdef inline Py_ssize_t _place(self, uint64_t key) noexcept nogil:
        cdef Py_ssize_t mask = self.index.shape[0] - 1, at = key & mask
        while self.index[at] != VACANT and self.keys[self.index[at]] != key:
            at = (at + 1) & mask
        return at

    cdef void find(self, Py_ssize_t n, const Token* tokens, int* rows) noexcept nogil:
        """Each token's row, or VACANT."""
        cdef Py_ssize_t i
        for i in range(n):
            rows[i] = self.index[self._place(tokens[i].key)]

    cdef Py_ssize_t add(self, uint64_t key, double time) noexcept nogil:
        cdef Py_ssize_t row = self.count
        if row < self.limit:
            self.count += 1
        else:
            row = self._idlest()
            self._forget(row)
        self.keys[row], self.last_times[row] = key, time
        self.index[self._place(key)] = row
        return row

    cdef Py_ssize_t _idlest(self) noexcept nogil:
        """Of the next few rows, the one that has been idle longest for its number of events."""
        cdef Py_ssize_t i, row, idlest = self.hand % self.count
        cdef double now = self.last_times[idlest], idleness, most = -1
        for i in range(N_CANDIDATES):
            now = max(now, self.last_times[(self.hand + i) % self.count])
        for i in range(N_CANDIDATES):
            row = (self.hand + i) % self.count
            idleness = (now - self.last_times[row] + 1) / (self.tally(row).n_events + 1.0) ** 2
            if idleness > most:
                idlest, most = row, idleness
        self.hand = (self.hand + N_CANDIDATES) % self.count
        return idlest

    cdef void _forget(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t mask = self.index.shape[0] - 1, at = self._place(self.keys[row]), later
        self.index[at] = VACANT
        while self.index[(at + 1) & mask] != VACANT:  # those that had to pass over it move up
            at = (at + 1) & mask
            later, self.index[at] = self.index[at], VACANT
            self.index[self._place(self.keys[later])] = later
        self.tally(row)[0] = Tally(0, 0, 0, 0)
        for at in range(self.means.shape[1]):
            self.means[row, at] = self.pulls[row, at] = self.precisions[row, at] = 0
        self.n_forgotten += 1
