"""A metric on Nystrom coordinates: a row's kernel values against a bounded basis, whitened."""

from libc.math cimport exp, pow
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from streamlearn._core cimport simd
from streamlearn._core.random cimport below
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._divergences cimport Divergence
from streamlearn.metric_learning._metric cimport Metric
from streamlearn.metric_learning._rules cimport Rule

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.interrupts import uninterrupted
from streamlearn._core.values import LARGEST

cdef double FARTHEST = 1e3  # deviations
cdef double RANK_TOLERANCE = 1e-8  # of the Gram matrix's largest eigenvalue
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


cdef class KernelMetric(Metric):
    """A reservoir samples the recent stream, and now and then becomes the new basis.

    The new coordinates are turned to match the old as closely as they can, so M carries over.
    """

    cdef Kernel kernel
    cdef Py_ssize_t budget
    cdef uint64_t random_state
    cdef int64_t next_rebuild
    cdef double[:, ::1] reservoir  # one column a row of the stream
    cdef double[:, ::1] frame  # each feature's centre and factor when the basis was built
    cdef double[:, ::1] basis  # standardised, one column a point
    cdef double[::1] basis_norms
    cdef double[:, ::1] whitening
    cdef double[::1] mean
    cdef double[::1] ones
    cdef int[::1] axes
    cdef double[::1] standard
    cdef double[:, ::1] placed

    def __init__(
        self, Kernel kernel, Py_ssize_t budget, uint64_t seed, Rule rule, Divergence divergence,
        n_components,
    ):
        self.kernel = kernel
        self.budget = budget
        self.random_state = seed
        self.next_rebuild = 1
        self.reservoir, self.basis = np.zeros((1, budget)), np.zeros((1, budget))
        self.frame, self.standard = np.zeros((1, 2)), np.zeros(1)
        self.whitening, self.placed = np.zeros((budget, budget)), np.zeros((3, budget))
        self.basis_norms, self.mean, self.ones = np.zeros(budget), np.zeros(budget), np.ones(budget)
        self.axes = np.arange(budget, dtype=np.int32)
        Metric.__init__(self, rule, divergence, True, budget, n_components)

    cdef int widen(self, Py_ssize_t width) except -1:
        if width > self.standard.shape[0]:
            width = capacity_for(width)
            self.reservoir = grown(self.reservoir, width, self.budget)
            self.basis = grown(self.basis, width, self.budget)
            self.frame, self.standard = grown(self.frame, width, 2), np.zeros(width)
        return Metric.widen(self, self.budget)

    cdef int drop_coordinates(self, slots) except -1:
        np.asarray(self.reservoir)[slots] = np.asarray(self.basis)[slots] = 0
        np.asarray(self.frame)[slots] = 0
        self.basis_norms = np.square(self.basis).sum(axis=0)
        return 0

    cdef void observe(self, Row row) noexcept nogil:
        cdef Py_ssize_t j, column = self.scales.rows
        Metric.observe(self, row)
        if column >= self.budget:
            column = below(&self.random_state, min(self.scales.rows, RESERVOIR_MEMORY))
        if column < self.budget:
            row = self.fill(row, 1)
            for j in range(self.features.width):
                self.reservoir[j, column] = 0
            for j in range(row.nnz):
                self.reservoir[row.slots[j], column] = row.values[j]

    cdef Row place(self, Row row, int buffer) noexcept nogil:
        cdef Py_ssize_t j, width = self.features.width, budget = self.budget
        cdef double* standard = &self.standard[0]
        cdef double* similarities = &self.placed[2, 0]
        cdef double* out = &self.placed[buffer, 0]
        cdef double norm2
        memset(standard, 0, width * sizeof(double))
        for j in range(row.nnz):
            standard[row.slots[j]] = row.values[j]
        for j in range(width):
            standard[j] = (standard[j] - self.frame[j, 0]) * self.frame[j, 1]
            standard[j] = min(max(standard[j], -FARTHEST), FARTHEST)
        norm2 = simd.dot(width, standard, standard)
        memset(similarities, 0, budget * sizeof(double))
        simd.add_rows(width, budget, 1, &self.basis[0, 0], budget, NULL, standard, similarities)
        for j in range(budget):
            similarities[j] = self.kernel.value(similarities[j], norm2, self.basis_norms[j])
        simd.matvec(budget, budget, &self.whitening[0, 0], budget, similarities, out)
        return Row(budget, &self.axes[0], out, budget, budget)

    cdef const double* factors(self) noexcept nogil:
        return &self.ones[0]

    cdef double centre(self, Py_ssize_t j) noexcept nogil:
        return self.mean[j]

    cdef double spread(self, Py_ssize_t j) noexcept nogil:
        return 1

    cdef bint keeps_sparse(self) noexcept nogil:
        return False

    cdef tuple coordinate_names(self):
        return list(range(self.budget)), np.array(self.axes)

    cdef Py_ssize_t until_upkeep(self) except -1:
        return min(Metric.until_upkeep(self), max(self.next_rebuild - self.samples, 1))

    cdef int upkeep(self) except -1:
        if self.samples >= self.next_rebuild:
            with uninterrupted:
                self._rebuild()
            self.next_rebuild = self.samples + min(self.samples // 2 + 1, REBUILD_EVERY)
            self.epoch += 1
        return Metric.upkeep(self)

    cdef int _rebuild(self) except -1:
        cdef Py_ssize_t j, width = self.features.width, count = min(self.scales.rows, self.budget)
        points = np.asarray(self.reservoir)[:width, :count]
        before = self._placed(points)
        centres = np.array([self.scales.scaler.mean(j) for j in range(width)])[:, None]
        factors = np.array(self.scales.factors[:width])[:, None]
        standard = ((points - centres) * factors).clip(-FARTHEST, FARTHEST)
        # The width sets itself: the median point is put at distance 1 from the centre.
        radius = np.sqrt(np.median(np.square(standard).sum(axis=0))) or 1.0
        np.asarray(self.frame)[:width] = np.hstack([centres, factors / radius])
        np.asarray(self.basis)[:width, :count] = (standard / radius).clip(-FARTHEST, FARTHEST)
        self.basis_norms = np.square(self.basis).sum(axis=0)
        self.whitening = np.eye(self.budget)
        gram = self._placed(points)[:, :count]
        values, vectors = np.linalg.eigh(gram)
        kept = values > RANK_TOLERANCE * max(values.max(), 1e-100)
        whitening = grown((vectors[:, kept] / np.sqrt(values[kept])).T, self.budget, count)
        after = gram @ whitening.T
        left, _, right = np.linalg.svd(before.T @ after)  # orthogonal Procrustes
        self.whitening = grown(left @ right @ whitening, self.budget, self.budget)
        self.mean = left @ right @ after.mean(axis=0)
        return 0

    cdef object _placed(self, points):
        """The coordinates of raw points, which are given as columns."""
        cdef Py_ssize_t i, width = points.shape[0]
        cdef double[:, ::1] rows = grown(points.T, points.shape[1], width + 1)
        cdef int[::1] slots = np.arange(width + 1, dtype=np.int32)
        cdef double[:, ::1] result = np.empty((rows.shape[0], self.budget))
        cdef Row placed
        for i in range(rows.shape[0]):
            placed = self.place(Row(width, &slots[0], &rows[i, 0], width, width), 0)
            memcpy(&result[i, 0], placed.values, self.budget * sizeof(double))
        return np.asarray(result)

    cdef dict dump(self):
        cdef Py_ssize_t width = self.features.width
        return Metric.dump(self) | {
            "random": self.random_state,
            "next_rebuild": self.next_rebuild,
            "reservoir": np.array(self.reservoir[:width]),
            "frame": np.array(self.frame[:width]),
            "basis": np.array(self.basis[:width]),
            "whitening": np.array(self.whitening),
            "mean": np.array(self.mean),
        }

    cdef int load(self, fields) except -1:
        Metric.load(self, fields)
        width, budget = self.features.width, self.budget
        self.random_state = fields.integer("random", 0, 2**64 - 1)
        self.next_rebuild = fields.integer("next_rebuild", 0, self.samples + REBUILD_EVERY)
        reservoir = fields.array("reservoir", (width, budget), low=-LARGEST, high=LARGEST)
        basis = fields.array("basis", (width, budget), low=-FARTHEST, high=FARTHEST)
        np.asarray(self.reservoir)[:width], np.asarray(self.basis)[:width] = reservoir, basis
        np.asarray(self.frame)[:width] = fields.array("frame", (width, 2))
        self.basis_norms = np.square(self.basis).sum(axis=0)
        self.whitening = fields.array("whitening", (budget, budget), low=-1e60, high=1e60)
        self.mean = fields.array("mean", (budget,))
        return 0
