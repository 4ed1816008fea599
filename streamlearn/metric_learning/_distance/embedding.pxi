"""Rows as points whose Euclidean distance is the learned one."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

from streamlearn._core cimport simd
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row


@cython.final
cdef class Embedding:
    """The symmetric root of M, or with `n_components` a projection, as the metric now stands."""

    def __init__(self, Metric metric, NameIndex features):
        self.metric, self.made_at = metric, metric.samples
        if metric.n_components is None:
            self.names, self.columns = metric.coordinate_names(features)
            self.length = metric.spectrum.n
        else:
            self.projection = metric.cut(features).table()
            self.length = self.projection.shape[1]
            self.names, self.columns = list(range(self.length)), slice(self.length)

    cdef bint is_current(self) noexcept:
        if self.metric.n_components is None:
            return self.made_at == self.metric.samples and self.length == self.metric.spectrum.n
        return (
            self.made_at == self.metric.samples
            and self.projection.shape[0] == self.metric.spectrum.n + 1
        )

    cdef void embed(self, Row row, double* out) noexcept nogil:
        row = self.metric.fill(row, self.metric.work, 0)
        row = self.metric.place(row, self.metric.work, 0)
        if self.metric.n_components is None:
            _apply_root(self.metric, self.metric.spectrum, self.metric.work, row, out)
        elif self.length:
            memcpy(out, &self.projection[self.metric.spectrum.n, 0], self.length * sizeof(double))
            simd.add_rows(row.nnz, self.length, 1, &self.projection[0, 0], self.length, row.slots,
                          row.values, out)


cdef void _apply_root(
    Metric metric, Spectrum spectrum, Workspace work, Row placed, double* out
) noexcept nogil:
    cdef Py_ssize_t j, n = spectrum.n
    cdef double root = sqrt(spectrum.floor_weight) if spectrum.rank < n else 0
    cdef int* slots = &work.gap_slots[1, 0]
    cdef Row u
    for j in range(n):
        slots[j] = j
        out[j] = metric.centre(j) if metric.scales.standardize else 0
    u = metric.difference(placed, Row(n, slots, out, n, n), work, 0)
    spectrum.project(u)
    for j in range(n):
        out[j] = root * u.values[j]
    for j in range(spectrum.rank):
        spectrum.z[j] *= sqrt(spectrum.weights[j]) - root
    spectrum.add_combination(&spectrum.z[0], out)
    simd.scale(n, sqrt(metric.gain), out)
