"""A sample of each kind of pair, to learn again while only the other kind is arriving.

Similar pairs alone are fitted by shrinking every distance, and dissimilar ones by stretching it,
so pairs that come grouped by label would leave a metric that knows only the last group.
"""

cimport cython
from libc.string cimport memcpy

from streamlearn._core.part cimport Part
from streamlearn._core.random cimport below
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.layout import Array, Flag, Integer, Seed, Value
from streamlearn.metric_learning._packing import checked_slots

cdef enum:
    N_KEPT = 256  # pairs of each kind

cdef Py_ssize_t REHEARSAL_MEMORY = 4000  # the sample spans about this many pairs of its kind
# A run counts as a group once this many pairs of the other kind are overdue. In a shuffled stream,
# however lopsided, that is under one run in 20,000.
cdef double OVERDUE = 10


@cython.final
cdef class Rehearsal(Part):
    """Kind k's differences are in the N_KEPT rows from k * N_KEPT."""

    FIELDS = (
        Array("counts", (2,), np.int64, low=0, high=2**61),
        Flag("run_kind"),
        Integer("run_length"),
        Seed("random"),
        Array("lengths", (2 * N_KEPT,), np.int32, low=0),
        Array("slots", (2 * N_KEPT, "longest"), np.int32, stored=False),
        Array("values", (2 * N_KEPT, "longest"), stored=False),
        Value("entries"),
    )

    def __init__(self):
        self.allocate()

    cdef void keep(self, Row u, bint similar) noexcept nogil:
        """Offer a pair's difference to the reservoir of its kind."""
        cdef Py_ssize_t at = self.counts[similar]
        self.run_length = self.run_length + 1 if similar == self.run_kind else 1
        self.run_kind = similar
        self.counts[similar] += 1
        if at >= N_KEPT:
            at = below(&self.random, min(self.counts[similar], REHEARSAL_MEMORY))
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
        cdef Py_ssize_t at = below(&self.random, min(self.counts[kind], N_KEPT))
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

    @property
    def longest(self):
        return 0  # until `entries` has been checked

    @property
    def entries(self):
        """The differences end to end."""
        used = np.arange(self.values.shape[1]) < np.asarray(self.lengths)[:, None]
        return {"slots": np.asarray(self.slots)[used], "values": np.asarray(self.values)[used]}

    @entries.setter
    def entries(self, fields):
        lengths, fields = np.asarray(self.lengths), fields.section("entries")
        slots = checked_slots(fields, lengths)
        values = fields.array("values", slots.shape, low=-1e60, high=1e60)
        self.grow("longest", lengths.max())
        used = np.arange(self.values.shape[1]) < lengths[:, None]
        np.asarray(self.slots)[used], np.asarray(self.values)[used] = slots, values
