"""A metric on Nystrom coordinates: a row's kernel values against a bounded basis, whitened."""

cimport cython
from libc.math cimport exp, pow, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from streamlearn._core cimport simd
from streamlearn._core.random cimport below
from streamlearn._core.ranges cimport cut_value
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.layout import Array, Integer, Seed, Value
from streamlearn._core.values import LARGEST
from streamlearn.metric_learning._distance import nystrom

cdef double FARTHEST_STANDARD = nystrom.FARTHEST
cdef Py_ssize_t RESERVOIR_MEMORY = 4000  # rows
cdef Py_ssize_t REBUILD_EVERY = 512


cdef class Kernel:
    cdef double value(self, double product, double norm2, double other_norm2) noexcept nogil:
        """k(x, z) from x.z, |x|^2 and |z|^2, in units where |x|^2 is about 1. This is linear."""
        return product


cdef class Polynomial(Kernel):
    cdef int degree

    def __init__(self, int degree):
        self.degree = degree

    cdef double value(self, double product, double norm2, double other_norm2) noexcept nogil:
        return pow((1 + product) / 2, self.degree)


cdef class Gaussian(Kernel):
    cdef double gamma

    def __init__(self, double width):
        self.gamma = 0.5 / (width * width)

    cdef double value(self, double product, double norm2, double other_norm2) noexcept nogil:
        return exp(-self.gamma * max(norm2 + other_norm2 - 2 * product, 0))


@cython.final
cdef class Basis:
    """Points to compare rows with, and the whitening of those comparisons. It never changes."""

    cdef Kernel kernel
    cdef double[:, ::1] frame  # each feature's centre and factor
    cdef double[:, ::1] points  # standardised, one column a point
    cdef double[::1] norms
    cdef double[:, ::1] whitening

    def __init__(self, Kernel kernel, frame, points, whitening):
        self.kernel = kernel
        self.frame, self.points, self.whitening = frame, points, whitening
        self.norms = np.square(points).sum(axis=0)

    cdef void place(self, Row row, Workspace work, double* out) noexcept nogil:
        cdef Py_ssize_t j, width = self.frame.shape[0], size = self.norms.shape[0]
        cdef double* standard = work.buffer(STANDARD)
        cdef double* similarities = work.buffer(SIMILARITIES)
        cdef double norm2
        memset(standard, 0, width * sizeof(double))
        for j in range(row.nnz):
            standard[row.slots[j]] = row.values[j]
        for j in range(width):
            standard[j] = (standard[j] - self.frame[j, 0]) * self.frame[j, 1]
            standard[j] = min(max(standard[j], -FARTHEST_STANDARD), FARTHEST_STANDARD)
        norm2 = simd.dot(width, standard, standard)
        memset(similarities, 0, size * sizeof(double))
        if width:
            simd.add_rows(width, size, 1, &self.points[0, 0], size, NULL, standard, similarities)
        for j in range(size):
            similarities[j] = self.kernel.value(similarities[j], norm2, self.norms[j])
        simd.matvec(size, size, &self.whitening[0, 0], size, similarities, out)

    cdef object place_columns(self, points, Workspace work):
        """The coordinates of raw points, which are given as columns."""
        cdef Py_ssize_t i, width = points.shape[0]
        cdef double[:, ::1] rows = grown(points.T, points.shape[1], width + 1)
        cdef int[::1] slots = np.arange(width + 1, dtype=np.int32)
        cdef double[:, ::1] result = np.empty((rows.shape[0], self.norms.shape[0]))
        for i in range(rows.shape[0]):
            self.place(Row(width, &slots[0], &rows[i, 0], width, width), work, &result[i, 0])
        return np.asarray(result)


cdef class KernelMetric(Metric):
    """A reservoir samples the recent stream, and now and then becomes the new basis."""

    cdef Basis basis
    cdef readonly Py_ssize_t budget
    cdef public uint64_t random
    cdef public int64_t next_rebuild
    cdef public double[:, ::1] reservoir  # one column a row of the stream
    cdef public double[::1] mean
    cdef double[::1] ones
    cdef int[::1] axes

    FIELDS = (
        *Metric.FIELDS,
        Seed("random"),
        Integer("next_rebuild"),
        Array("reservoir", ("slots", "budget"), low=-LARGEST, high=LARGEST),
        Array("mean", ("budget",)),
        Value("basis_arrays"),
    )

    def __init__(
        self, Kernel kernel, Py_ssize_t budget, uint64_t seed, Rule rule, Divergence divergence,
        n_components,
    ):
        self.budget, self.random, self.next_rebuild = budget, seed, 1
        self.basis = Basis(
            kernel, np.zeros((0, 2)), np.zeros((0, budget)), np.zeros((budget, budget))
        )
        self.ones, self.axes = np.ones(budget), np.arange(budget, dtype=np.int32)
        Metric.__init__(self, rule, divergence, True, budget, n_components)
        self.couples_all, self.places_as_given = True, False

    cdef Py_ssize_t dimensions_for(self, Py_ssize_t width) noexcept nogil:
        return self.budget

    cdef int forget(self, slots) except -1:
        cdef Basis basis = self.basis
        frame, points = np.array(basis.frame), np.array(basis.points)
        frame[slots[slots < len(frame)]] = points[slots[slots < len(frame)]] = 0
        basis = Basis(basis.kernel, frame, points, basis.whitening)
        _clear_slots(self, slots)
        self.basis = basis
        return 0

    cdef void observe(self, Row row) noexcept nogil:
        cdef Py_ssize_t j, column = self.scales.rows
        Metric.observe(self, row)
        if column >= self.budget:
            column = below(&self.random, min(self.scales.rows, RESERVOIR_MEMORY))
        if column < self.budget:
            row = self.fill(row, self.work, 1)
            for j in range(self.features.width):
                self.reservoir[j, column] = 0
            for j in range(row.nnz):
                self.reservoir[row.slots[j], column] = row.values[j]

    cdef Row place(self, Row row, Workspace work, int buffer) noexcept nogil:
        cdef double* out = work.buffer(PLACED + buffer)
        self.basis.place(row, work, out)
        return Row(self.budget, &self.axes[0], out, self.budget, self.budget)

    cdef const double* factors(self) noexcept nogil:
        return &self.ones[0]

    cdef double centre(self, Py_ssize_t j) noexcept nogil:
        return self.mean[j]

    cdef double spread(self, Py_ssize_t j) noexcept nogil:
        return 1

    cdef double unit(self, Py_ssize_t j) noexcept nogil:
        return sqrt(self.budget)

    cdef bint keeps_sparse(self) noexcept nogil:
        return False

    cdef tuple dimension_names(self):
        return list(range(self.budget)), np.array(self.axes)

    cdef Py_ssize_t until_upkeep(self) except -1:
        return min(Metric.until_upkeep(self), max(self.next_rebuild - self.samples, 1))

    cdef bint moves_rows(self) noexcept:
        return self.samples >= self.next_rebuild

    cdef int move_rows(self) except -1:
        """Make the reservoir the basis."""
        cdef Py_ssize_t j, k, width = self.features.width
        cdef Kernel kernel = self.basis.kernel
        cdef double[::1] mean
        cdef double[:, ::1] cells
        cells = np.array(self.reservoir)[:width, :min(self.scales.rows, self.budget)].copy()
        sample = cells
        for j in range(width):
            for k in range(cells.shape[1]):
                cells[j, k] = cut_value(self.scales.ranges.cuts_of(j), cells[j, k])
        centres = np.array([self.stand_in(j) for j in range(width)])
        factors = np.asarray(self.scales.factors)[:width]
        frame, points = nystrom.framed(sample, centres, factors, self.budget)
        gram = Basis(kernel, frame, points, np.eye(self.budget)).place_columns(sample, self.work)
        whitening, mean = nystrom.whitened(gram, self.basis.place_columns(sample, self.work))
        self.basis = Basis(kernel, frame, points, whitening)
        self.mean = mean
        self.next_rebuild = self.samples + min(self.samples // 2 + 1, REBUILD_EVERY)
        return 0

    @property
    def basis_arrays(self):
        return {
            "frame": np.array(self.basis.frame),
            "points": np.array(self.basis.points),
            "whitening": np.array(self.basis.whitening),
        }

    @basis_arrays.setter
    def basis_arrays(self, fields):
        fields = fields.section("basis_arrays")
        frame, farthest = fields.array("frame", (None, 2)), FARTHEST_STANDARD
        fields.require(len(frame) <= self.features.width, "frame", "has too many features")
        self.basis = Basis(
            self.basis.kernel,
            frame,
            fields.array("points", (len(frame), self.budget), low=-farthest, high=farthest),
            fields.array("whitening", (self.budget, self.budget), low=-1e60, high=1e60),
        )
