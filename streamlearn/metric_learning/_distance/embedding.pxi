"""Rows as points whose Euclidean distance is the learned one."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

from streamlearn._core cimport simd
from streamlearn._core.rows cimport Row


@cython.final
cdef class Embedding:
    """The symmetric root of M, or with `n_components` a projection, as the metric now stands."""

    def __init__(self, Metric metric):
        self.metric, self.made_at, self.n_dimensions = metric, metric.samples, metric.dimensions()
        if metric.n_components is None:
            self.names, self.columns = metric.dimension_names()
            self.length = self.n_dimensions
        else:
            self.projection = metric.cut().table()
            self.length = self.projection.shape[1]
            self.names, self.columns = list(range(self.length)), slice(self.length)

    cdef bint is_current(self) noexcept:
        return self.made_at == self.metric.samples and self.n_dimensions == self.metric.dimensions()

    cdef void embed(self, Row row, double* out) noexcept nogil:
        row = self.metric.placed(row, self.metric.work, 0)
        if self.metric.n_components is None:
            _apply_root(self.metric, self.metric.spectrum, self.metric.work, row, out)
        elif self.length:
            memcpy(out, &self.projection[self.n_dimensions, 0], self.length * sizeof(double))
            simd.add_rows(row.nnz, self.length, 1, &self.projection[0, 0], self.length, row.slots,
                          row.values, out)


cdef void _apply_root(
    Metric metric, Spectrum spectrum, Workspace work, Row placed, double* out
) noexcept nogil:
    cdef Py_ssize_t j, n = metric.dimensions()
    cdef double root = sqrt(spectrum.floor_weight) if spectrum.rank < n else 0
    cdef int* slots = &work.gap_slots[1, 0]
    cdef Row u
    for j in range(n):
        slots[j] = j
        out[j] = metric.centre(j) if metric.standardize else 0
    u = metric.difference(placed, Row(n, slots, out, n, n), work, 0)
    spectrum.project(u)
    for j in range(n):
        out[j] = root * u.values[j]
    for j in range(spectrum.rank):
        spectrum.z[j] *= sqrt(spectrum.weights[j]) - root
    cdef const double* combination = spectrum.combination(&spectrum.z[0])
    for j in range(spectrum.n):
        out[metric.coupling.members[j]] += combination[j]
    simd.scale(n, sqrt(metric.gain), out)
