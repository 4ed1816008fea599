"""The distances that learn nothing. They count features that only the query has."""

from libc.math cimport sqrt

from streamlearn._core cimport simd
from streamlearn._core.rows cimport Row


cdef class Euclidean(Metric):
    def __init__(self):
        Metric.__init__(self, Rule(), Frobenius(), False, 1, None)

    cdef double squared_distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        return Metric.squared_distance(self, placed, other, work) + work.unseen

    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        return sqrt(self.squared_distance(placed, other, work))


cdef class Cosine(Metric):
    """One minus the cosine, which is half the squared distance of rows scaled to length 1.

    A row of zeros has no direction, and is at distance 1 from every row.
    """

    def __init__(self):
        Metric.__init__(self, Rule(), Frobenius(), False, 1, None)
        self.places_as_given = False

    cdef Row place(self, Row row, Workspace work, int buffer) noexcept nogil:
        cdef double* values = work.buffer(PLACED + buffer)
        cdef double squares = simd.dot(row.nnz, row.values, row.values)
        cdef double length = sqrt(squares + (0 if buffer else work.unseen))
        cdef Py_ssize_t i
        if length == 0:
            row.nnz = 0
        for i in range(row.nnz):
            values[i] = row.values[i] / length
        row.values = values
        return row

    cdef double remoteness(self, Row placed) noexcept nogil:
        """The part of its unit length that lies outside the known features."""
        cdef double outside = 1 - simd.dot(placed.nnz, placed.values, placed.values)
        return outside if outside > 1e-12 else 0

    cdef double squared_distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        cdef Row u
        other = self.place(other, work, 1)
        u = self.difference(placed, other, work, 0)
        return (
            simd.dot(u.nnz, u.values, u.values) + self.remoteness(placed) + self.remoteness(other)
        )

    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        return self.squared_distance(placed, other, work) / 2

    cdef double centre(self, Py_ssize_t j) noexcept nogil:
        return 0

    cdef double spread(self, Py_ssize_t j) noexcept nogil:
        return 1

    cdef double unit(self, Py_ssize_t j) noexcept nogil:
        return sqrt(min(self.features.width, 100))  # a unit vector's entries are then about 1
