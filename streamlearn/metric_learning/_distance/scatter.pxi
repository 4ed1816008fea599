"""The mean of uu' over similar pairs and over dissimilar ones, from which components are chosen."""

cimport cython

from streamlearn._core cimport simd
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.layout import Array, Value

cdef Py_ssize_t WIDEST_SCATTER = 1024  # dimensions


@cython.final
cdef class Scatter(Part):
    FIELDS = (
        Array("totals", (2,), low=0, high=1e150),
        Array("sums", (2, "n", "n"), stored=False),
        Value("triangles"),
    )

    def __init__(self):
        self.allocate()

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

    @property
    def triangles(self):
        return np.asarray(self.sums)[(slice(None), *np.tril_indices(self.n))]

    @triangles.setter
    def triangles(self, fields):
        rows, columns = np.tril_indices(self.n)
        sums = fields.array("triangles", (2, len(rows)), low=-1e150, high=1e150)
        fields.require((sums[:, rows == columns] >= 0).all(), "triangles", "are negative")
        np.asarray(self.sums)[:, rows, columns] = sums
