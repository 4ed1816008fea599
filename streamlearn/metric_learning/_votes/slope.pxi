"""How the target rises from a row's neighbours to the row, as one slope for the whole space.

It is the least-squares fit of y - mean(neighbours' y) on x - mean(neighbours' x), both in
deviations. Differences cancel whatever is common to a region (Robinson, "Root-N-consistent
semiparametric regression", 1988).
"""

cimport cython

from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot
from streamlearn.metric_learning._distance.distance cimport Metric
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Window

cdef double FARTHEST_OFFSET = 6  # deviations
cdef double SLOPE_VARIANCE = 0.3
cdef double SLOPE_DRIFT = 1e-6


@cython.final
cdef class Slope:
    """Each method takes the first n rows that the query lists, and scratch for `fit.n` numbers."""

    def __init__(self, Metric metric, Window window):
        self.metric, self.window = metric, window
        self.fit = Newton([], SLOPE_VARIANCE, SLOPE_DRIFT)

    cdef int reserve(self) except -1:
        return self.fit.reserve(self.metric.spectrum.n)

    cdef void rises(self, Query query, Py_ssize_t n, double* scratch, double* out) noexcept nogil:
        """The rise from each row to the query."""
        cdef Py_ssize_t i, j, width = _width(self)
        for j in range(width):
            scratch[j] = self.fit.weights[j] * self.metric.unit(j)
        cdef double height = _height(query.placed, scratch, width)
        for i in range(n):
            out[i] = height - _height(_listed(self, query, i), scratch, width)

    cdef void learn(
        self, Query query, Py_ssize_t n, const double* shares, double rise, double weight,
        double* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t i, j, width = _width(self)
        for j in range(self.fit.n):
            scratch[j] = 0
        _add(query.placed, 1, scratch, width)
        for i in range(n):
            _add(_listed(self, query, i), -shares[i], scratch, width)
        for j in range(width):
            scratch[j] = max(-FARTHEST_OFFSET, min(scratch[j] * self.metric.unit(j), FARTHEST_OFFSET))
        rise -= dot(width, &self.fit.weights[0], scratch)
        self.fit.step(scratch, weight * rise, weight)


cdef inline Py_ssize_t _width(Slope slope) noexcept nogil:
    return min(slope.fit.n, slope.metric.spectrum.n)


cdef inline Row _listed(Slope slope, Query query, Py_ssize_t i) noexcept nogil:
    cdef Row filled = slope.metric.fill(slope.window.row(query.listed[i]), query.work, 1)
    return slope.metric.place(filled, query.work, 1)


cdef inline double _height(Row row, const double* gradient, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(row.nnz):
        if row.slots[i] < width:
            total += gradient[row.slots[i]] * row.values[i]
    return total


cdef inline void _add(Row row, double share, double* out, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(row.nnz):
        if row.slots[i] < width:
            out[row.slots[i]] += share * row.values[i]
