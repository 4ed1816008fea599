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

    A key is found by linear hashing (Litwin, 1980): there are as many buckets as rows, and each new
    one takes over half of an old one, so the table is never rebuilt.
    """

    cdef public Py_ssize_t count, hand
    cdef public int64_t n_forgotten
    cdef public uint64_t[::1] keys
    cdef public double[::1] last_times
    cdef public int[:, ::1] tallies
    cdef public float[:, ::1] recent, means, pulls, precisions
    cdef public int[::1] firsts, nexts  # in each bucket's chain of rows, and after each row
    cdef uint64_t mask  # the bits of a key that can name a bucket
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
        Array("firsts", ("values",), np.int32, stored=False),
        Array("nexts", ("values",), np.int32, stored=False),
    )
    IN_PLACE = True

    def __init__(self):
        self.allocate()
        self.firsts[0] = VACANT

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t row
        self.mask = 2 ** int(max(self.count - 1, 0)).bit_length() - 1
        np.asarray(self.firsts)[:max(self.count, 1)] = VACANT
        for row in range(self.count):
            self._link(row)
        return 0

    cdef int reserve(self, Py_ssize_t n_new, Py_ssize_t n_outputs) except -1:
        self.limit = max(min(MOST_VALUES, MOST_VALUE_CELLS // n_outputs), self.count)
        return self.grow("values", min(self.count + n_new, self.limit), self.limit)

    cdef inline Tally* tally(self, Py_ssize_t row) noexcept nogil:
        return <Tally*>&self.tallies[row, 0]

    cdef inline int* _bucket(self, uint64_t key) noexcept nogil:
        cdef Py_ssize_t at = key & self.mask
        return &self.firsts[at if at < self.count else at & self.mask >> 1]

    cdef inline void _link(self, Py_ssize_t row) noexcept nogil:
        cdef int* first = self._bucket(self.keys[row])
        self.nexts[row], first[0] = first[0], row

    cdef void _add_bucket(self) noexcept nogil:
        cdef int* shared = self._bucket(self.count)
        cdef int row, later = shared[0]
        if <uint64_t>self.count > self.mask:
            self.mask = 2 * self.mask + 1
        shared[0] = self.firsts[self.count] = VACANT
        self.count += 1
        while later != VACANT:
            row, later = later, self.nexts[later]
            self._link(row)

    cdef void find(self, Py_ssize_t n, const Token* tokens, int* rows) noexcept nogil:
        """Each token's row, or VACANT."""
        cdef Py_ssize_t i
        for i in range(n):
            rows[i] = self._bucket(tokens[i].key)[0]
        for i in range(n):
            while rows[i] != VACANT and self.keys[rows[i]] != tokens[i].key:
                rows[i] = self.nexts[rows[i]]

    cdef Py_ssize_t add(self, uint64_t key, double time) noexcept nogil:
        cdef Py_ssize_t row = self.count
        if row < self.limit:
            self._add_bucket()
        else:
            row = self._idlest()
            self._forget(row)
        self.keys[row], self.last_times[row] = key, time
        self._link(row)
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
        cdef int* link = self._bucket(self.keys[row])
        cdef Py_ssize_t at
        while link[0] != row:
            link = &self.nexts[link[0]]
        link[0] = self.nexts[row]
        self.tally(row)[0] = Tally(0, 0, 0, 0)
        for at in range(self.means.shape[1]):
            self.means[row, at] = self.pulls[row, at] = self.precisions[row, at] = 0
        self.n_forgotten += 1
