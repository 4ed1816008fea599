"""The mean of uu' over similar pairs and over dissimilar ones, from which components are chosen."""

cimport cython

from streamlearn._core cimport simd
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for, grown


@cython.final
cdef class Scatter:
    def __init__(self):
        self.sums = np.zeros((2, 0, 0))

    cdef int reserve(self, Py_ssize_t n) except -1:
        """Make room for `self.n` to rise to n."""
        if n > self.sums.shape[1]:
            room = min(capacity_for(n), WIDEST_SCATTER) if self.n else n
            self.sums = grown(self.sums, 2, room, room)
        return 0

    cdef void add(self, Row u, bint similar, double weight) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double* row
        cdef double amount
        self.totals[similar] += weight
        for i in range(u.nnz):
            row, amount = &self.sums[similar, u.slots[i], 0], weight * u.values[i]
            if u.slots[i] == i:
                simd.axpy(i + 1, amount, u.values, row)
            else:
                for j in range(i + 1):
                    row[u.slots[j]] += amount * u.values[j]

    cdef void fade(self, double kept) noexcept nogil:
        cdef Py_ssize_t i, kind
        for kind in range(2):
            if self.totals[kind] > 1:  # a kind that has stopped coming is not forgotten
                self.totals[kind] *= kept
                for i in range(self.n):
                    simd.scale(i + 1, kept, &self.sums[kind, i, 0])

    cdef object means(self):
        """Both matrices in full. Each counts one more pair, of typical size and no direction."""
        cdef Py_ssize_t i, j, kind
        cdef double share, typical = 0
        cdef double[:, :, ::1] means = np.empty((2, self.n, self.n))
        for i in range(self.n):
            typical += self.sums[0, i, i] + self.sums[1, i, i]
        typical = typical / (self.n * (self.totals[0] + self.totals[1])) if typical else 1
        for kind in range(2):
            share = 1 / (self.totals[kind] + 1)
            for i in range(self.n):
                for j in range(i):
                    means[kind, i, j] = means[kind, j, i] = share * self.sums[kind, i, j]
                means[kind, i, i] = share * (self.sums[kind, i, i] + typical)
        return np.asarray(means)

    cdef int average(self, list others, list alignments) except -1:
        """Become the others' mean. An alignment is (their slots, ours)."""
        cdef Scatter other
        sums, totals = np.zeros_like(self.sums), np.zeros(2)
        for other, (theirs, ours) in zip(others, alignments):
            full = np.asarray(other.sums) + np.tril(other.sums, -1).transpose(0, 2, 1)
            sums[:, ours[:, None], ours] += full[:, theirs[:, None], theirs] / len(others)
            totals += np.array(other.totals) / len(others)
        self.sums = np.tril(sums)
        self.totals = totals.tolist()
        return 0

    cdef dict dump(self):
        rows, columns = np.tril_indices(self.n)
        return {"sums": np.asarray(self.sums)[:, rows, columns], "totals": np.array(self.totals)}

    cdef int load(self, fields) except -1:
        """Fill a scatter that has the right `n`."""
        rows, columns = np.tril_indices(self.n)
        sums = fields.array("sums", (2, len(rows)), low=-1e150, high=1e150)
        fields.require((sums[:, rows == columns] >= 0).all(), "sums", "has a negative variance")
        np.asarray(self.sums)[:, rows, columns] = sums
        self.totals = fields.array("totals", (2,), low=0, high=1e150).tolist()
        return 0
