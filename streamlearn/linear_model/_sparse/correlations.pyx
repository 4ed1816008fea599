"""The correlations from which a penalty learns its tree or its graph."""

from libc.string cimport memcpy

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.optim._moments cimport Moments

import numpy as np

MOST_NAMES = 1024
cdef Py_ssize_t FIRST_COUNT = 8


cdef class Correlations:
    """Among the names in an index's first `MOST_NAMES` slots.

    `latest` holds the names and the matrix. It is renewed whenever the rows have doubled, and with
    forgetting at least once in each span of memory.
    """

    def __init__(self, NameIndex index, double forgetting):
        self.index = index
        self.moments = Moments(forgetting)
        self.latest = [], np.zeros((0, 0))
        self.next_count = FIRST_COUNT
        self.slots, self.values = np.arange(MOST_NAMES, dtype=np.int32), np.zeros(MOST_NAMES)

    cdef int reserve(self) except -1:
        width = max(min(self.index.width, MOST_NAMES), self.moments.n_inputs)
        return self.moments.reserve(width, 0)

    cdef void add(self, Row row, double weight) noexcept nogil:
        while row.nnz and row.slots[row.nnz - 1] >= self.moments.n_inputs:
            row.nnz -= 1
        self.moments.add(row, NULL, weight)

    cdef bint is_due(self) noexcept nogil:
        """Whether `renew` is."""
        return self.moments.count >= self.next_count

    cdef void add_targets(self, const double* y, bint exclusive, double weight) noexcept nogil:
        cdef Py_ssize_t k, n = self.moments.n_inputs
        if exclusive:
            for k in range(n):
                self.values[k] = k == y[0]
        else:
            memcpy(&self.values[0], y, n * sizeof(double))
        self.add(Row(n, &self.slots[0], &self.values[0], n, n), weight)

    def renew(self):
        square = self.moments.covariances()[0]
        slots = np.flatnonzero(square.diagonal() > 0)
        deviations = np.sqrt(square.diagonal()[slots])
        matrix = np.clip(square[np.ix_(slots, slots)] / deviations / deviations[:, None], -1, 1)
        self.latest = [self.index.name(slot) for slot in slots], matrix
        wait = self.moments.count
        if self.moments.forgetting < 1:
            wait = min(wait, int(1 / (1 - self.moments.forgetting)))
        self.next_count = self.moments.count + max(wait, FIRST_COUNT)

    def merge(self, Moments base, others):
        """`others` holds (correlations, the position here of each of its slots)."""
        self.moments = Moments(base.forgetting)
        self.reserve()
        parts = []
        for other, slots in others:
            slots = slots[:other.moments.n_inputs]
            if ((0 <= slots) & (slots < self.moments.n_inputs)).all():
                parts.append((other.moments, slots, np.zeros(0, np.intp)))
        self.moments.pool(base, parts)
        self.renew()

    def dump(self):
        return {
            "moments": self.moments.dump(),
            "names": list(self.latest[0]),
            "matrix": self.latest[1].copy(),
            "next_count": self.next_count,
        }

    def load(self, fields):
        n = len(fields.section("moments").array("mean_x", (None,)))
        fields.require(n <= self.index.width, "moments", "outnumber the names")
        self.moments.load(fields.section("moments"), n, 0)
        if n > MOST_NAMES:
            self.slots, self.values = np.arange(n, dtype=np.int32), np.zeros(n)
        self.reserve()
        names = fields.names("names")
        self.latest = names, fields.array("matrix", (len(names), len(names)), low=-1, high=1)
        self.next_count = fields.integer("next_count")
