"""Rows as points whose Euclidean distance is the learned one."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

from streamlearn._core cimport simd
from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._metric cimport Metric
from streamlearn.metric_learning._spectrum cimport Spectrum

import numpy as np


@cython.final
cdef class Embedding:
    """The symmetric root of M, or with `n_components` a projection that is kept until M moves."""

    def __init__(self, Metric metric):
        self.metric = metric
        self.projected_at = -1

    cdef tuple _outputs(self):
        """The names of the columns, and where `_embed` puts each."""
        cdef Metric metric = self.metric
        if metric.n_components is None:
            return metric.coordinate_names()
        if self.projected_at != metric.samples:
            self.projection = metric.describe().projection(metric.n_components, metric.anchor)
            self.projected_at = metric.samples
        return range(self.projection.shape[1]), slice(self.projection.shape[1])

    cdef void _embed(self, Row row, double* out) noexcept nogil:
        cdef Row placed = self.metric.place(self.metric.fill(row, 0), 0)
        cdef Py_ssize_t size
        if self.metric.n_components is None:
            _apply_root(self.metric, self.metric.spectrum, placed, out)
            return
        size = self.projection.shape[1]
        if size:
            memcpy(out, &self.projection[self.metric.spectrum.n, 0], size * sizeof(double))
            simd.add_rows(placed.nnz, size, 1, &self.projection[0, 0], size, placed.slots,
                          placed.values, out)

    def transform_one(self, x):
        cdef double[::1] out
        cdef Row row
        with self.metric.lock:
            row = self.metric.read(x)
            if not self.metric.samples:
                return {}
            names, positions = self._outputs()
            result = np.empty(self.metric.spectrum.n + 1)
            out = result
            with nogil:
                self._embed(row, &out[0])
        return dict(zip(names, result[positions].tolist()))

    def transform_many(self, Batch batch):
        """The embedded rows and their column names. The lock is held throughout, for one basis."""
        cdef Py_ssize_t i, n
        cdef double[:, ::1] out
        with self.metric.lock:
            if not self.metric.samples:
                return _blank(self.metric, batch)
            names, positions = self._outputs()
            n = self.metric.spectrum.n if self.metric.n_components is None else len(names)
            out = np.empty((batch.n_rows, n + 1))
            while batch.advance():
                n = self.metric.read_run(batch)
                with nogil:
                    for i in range(n):
                        self._embed(self.metric.rows.row(i), &out[batch.start + i, 0])
        return np.ascontiguousarray(np.asarray(out)[:, positions]), list(names)


cdef void _apply_root(Metric metric, Spectrum spectrum, Row placed, double* out) noexcept nogil:
    cdef Py_ssize_t j, n = spectrum.n
    cdef double root = sqrt(spectrum.floor_weight) if spectrum.rank < n else 0
    cdef int* slots = &metric.difference_slots[1, 0]
    cdef Row u
    for j in range(n):
        slots[j] = j
        out[j] = metric.centre(j) if metric.scales.standardize else 0
    u = metric.difference(placed, Row(n, slots, out, n, n), 0)
    spectrum.project(u)
    for j in range(n):
        out[j] = root * u.values[j]
    for j in range(spectrum.rank):
        spectrum.z[j] *= sqrt(spectrum.weights[j]) - root
    spectrum.add_combination(&spectrum.z[0], out)
    simd.scale(n, sqrt(metric.gain), out)


cdef tuple _blank(Metric metric, Batch batch):
    """Zeros under the names to come, since some frames cannot have rows without columns."""
    batch.check(metric.rows.largest, False)
    names = metric.coordinate_names()[0] or batch.names
    if metric.n_components is not None:
        names = range(min(max(int(metric.n_components), 1), len(names)))
    return np.zeros((batch.n_rows, len(names))), list(names)
