"""A sample of each kind of pair, to learn again while only the other kind is arriving.

Similar pairs alone are fitted by shrinking every distance, and dissimilar ones by stretching it,
so pairs that come grouped by label would leave a metric that knows only the last group.
"""

cimport cython
from libc.string cimport memcpy

from streamlearn._core.random cimport below
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

cdef Py_ssize_t MEMORY = 4000  # the sample spans about this many pairs of its kind
# A run counts as a group once this many pairs of the other kind are overdue. In a shuffled stream,
# however lopsided, that is under one run in 20,000.
cdef double OVERDUE = 10


@cython.final
cdef class Rehearsal:
    def __init__(self):
        self.lengths = np.zeros(2 * N_KEPT, np.int32)
        self.slots, self.values = np.zeros((2 * N_KEPT, 0), np.int32), np.zeros((2 * N_KEPT, 0))

    cdef int reserve(self, Py_ssize_t nnz) except -1:
        """Make room for differences with this many entries."""
        if nnz >= self.values.shape[1]:
            self.slots = grown(self.slots, 2 * N_KEPT, capacity_for(nnz))
            self.values = grown(self.values, 2 * N_KEPT, capacity_for(nnz))
        return 0

    cdef void keep(self, Row u, bint similar) noexcept nogil:
        """Offer a pair's difference to the reservoir of its kind."""
        cdef Py_ssize_t at = self.counts[similar]
        self.run_length = self.run_length + 1 if similar == self.run_kind else 1
        self.run_kind = similar
        self.counts[similar] += 1
        if at >= N_KEPT:
            at = below(&self.random_state, min(self.counts[similar], MEMORY))
        if at < N_KEPT:
            at += similar * N_KEPT
            self.lengths[at] = u.nnz
            memcpy(&self.slots[at, 0], u.slots, u.nnz * sizeof(int))
            memcpy(&self.values[at, 0], u.values, u.nnz * sizeof(double))

    cdef bint is_due(self, double other_share) noexcept nogil:
        return self.counts[not self.run_kind] > 0 and self.run_length * other_share > OVERDUE

    cdef Row draw(self) noexcept nogil:
        """A difference of the kind that is overdue."""
        cdef bint kind = not self.run_kind
        cdef Py_ssize_t at = below(&self.random_state, min(self.counts[kind], N_KEPT))
        at += kind * N_KEPT
        return Row(self.lengths[at], &self.slots[at, 0], &self.values[at, 0], 0, 0)

    cdef void erase(self, const unsigned char* leaving) noexcept nogil:
        cdef Py_ssize_t at, i, n
        for at in range(2 * N_KEPT):
            n = 0
            for i in range(self.lengths[at]):
                if not leaving[self.slots[at, i]]:
                    self.slots[at, n], self.values[at, n] = self.slots[at, i], self.values[at, i]
                    n += 1
            self.lengths[at] = n

    cdef dict dump(self):
        used = np.arange(self.values.shape[1]) < np.asarray(self.lengths)[:, None]
        return {
            "counts": np.array(self.counts, np.int64),
            "run_kind": self.run_kind,
            "run_length": self.run_length,
            "random": self.random_state,
            "lengths": np.array(self.lengths),
            "slots": np.asarray(self.slots)[:, :self.values.shape[1]][used],
            "values": np.asarray(self.values)[used],
        }

    cdef int load(self, fields, Py_ssize_t width) except -1:
        self.counts = fields.array("counts", (2,), np.int64, low=0, high=2**61).tolist()
        self.run_kind, self.run_length = fields.flag("run_kind"), fields.integer("run_length")
        self.random_state = fields.integer("random", 0, 2**64 - 1)
        lengths = fields.array("lengths", (2 * N_KEPT,), np.int32, low=0, high=width)
        slots = fields.array("slots", (int(lengths.sum()),), np.int32, low=0, high=width - 1)
        values = fields.array("values", slots.shape, low=-1e60, high=1e60)
        owners = np.repeat(np.arange(2 * N_KEPT), lengths)
        fields.require((np.diff(owners * width + slots) > 0).all(), "slots", "do not ascend")
        self.reserve(lengths.max())
        used = np.arange(self.values.shape[1]) < lengths[:, None]
        np.asarray(self.slots)[used], np.asarray(self.values)[used] = slots, values
        self.lengths = lengths
        return 0
