"""A metric on Nystrom coordinates: a row's kernel values against a bounded basis, whitened."""

cimport cython
from libc.math cimport exp, pow, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from streamlearn._core cimport simd
from streamlearn._core.index cimport NameIndex
from streamlearn._core.random cimport below
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.values import LARGEST

cdef double FARTHEST_STANDARD = 1e3  # deviations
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
    """A reservoir samples the recent stream, and now and then becomes the new basis.

    The new coordinates are turned to match the old as closely as they can, so M carries over.
    """

    cdef Basis basis
    cdef Py_ssize_t budget
    cdef uint64_t random_state
    cdef int64_t next_rebuild
    cdef double[:, ::1] reservoir  # one column a row of the stream
    cdef double[::1] mean
    cdef double[::1] ones
    cdef int[::1] axes

    def __init__(
        self, Kernel kernel, Py_ssize_t budget, uint64_t seed, Rule rule, Divergence divergence,
        n_components,
    ):
        self.budget = budget
        self.random_state = seed
        self.next_rebuild = 1
        self.reservoir = np.zeros((1, budget))
        self.basis = Basis(
            kernel, np.zeros((0, 2)), np.zeros((0, budget)), np.zeros((budget, budget))
        )
        self.mean, self.ones = np.zeros(budget), np.ones(budget)
        self.axes = np.arange(budget, dtype=np.int32)
        Metric.__init__(self, rule, divergence, True, budget, n_components)

    cdef Py_ssize_t n_coordinates(self, Py_ssize_t width) noexcept:
        return self.budget

    cdef int reserve(self, Py_ssize_t width) except -1:
        if width > self.reservoir.shape[0]:
            self.reservoir = grown(self.reservoir, capacity_for(width), self.budget)
        return Metric.reserve(self, width)

    cdef int forget(self, slots) except -1:
        cdef Basis basis = self.basis
        frame, points = np.array(basis.frame), np.array(basis.points)
        cdef double[:, ::1] reservoir = np.array(self.reservoir)
        frame[slots[slots < len(frame)]] = points[slots[slots < len(frame)]] = 0
        np.asarray(reservoir)[slots] = 0
        basis = Basis(basis.kernel, frame, points, basis.whitening)
        self.scales.forget(slots)
        self.basis, self.reservoir = basis, reservoir
        return 0

    cdef void observe(self, Row row) noexcept nogil:
        cdef Py_ssize_t j, column = self.scales.rows
        Metric.observe(self, row)
        if column >= self.budget:
            column = below(&self.random_state, min(self.scales.rows, RESERVOIR_MEMORY))
        if column < self.budget:
            row = self.fill(row, self.work, 1)
            for j in range(self.width):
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

    cdef tuple coordinate_names(self, NameIndex features):
        return list(range(self.budget)), np.array(self.axes)

    cdef Py_ssize_t until_upkeep(self) except -1:
        return min(Metric.until_upkeep(self), max(self.next_rebuild - self.samples, 1))

    cdef bint moves_rows(self) noexcept:
        return self.samples >= self.next_rebuild

    cdef int move_rows(self) except -1:
        """Make the reservoir the basis."""
        cdef Py_ssize_t width = self.width, budget = self.budget
        cdef Py_ssize_t count = min(self.scales.rows, budget)
        cdef Kernel kernel = self.basis.kernel
        cdef double[::1] mean
        cdef double[:, ::1] stand_ins = np.zeros((width + 1, N_STAND_INS))
        self.write_stand_ins(&stand_ins[0, 0])
        lowest, highest, centres, _ = np.hsplit(np.asarray(stand_ins)[:width], N_STAND_INS)
        raw = np.asarray(self.reservoir)[:width, :count]
        raw = np.where((lowest <= raw) & (raw <= highest) | (raw == 0), raw, centres)
        before = self.basis.place_columns(raw, self.work)
        factors = np.array(self.scales.factors[:width])[:, None]
        standard = ((raw - centres) * factors).clip(-FARTHEST_STANDARD, FARTHEST_STANDARD)
        # The width sets itself: the median point is put at distance 1 from the centre.
        radius = np.sqrt(np.median(np.square(standard).sum(axis=0))) or 1.0
        frame = np.hstack([centres, factors / radius])
        points = grown((standard / radius).clip(-FARTHEST_STANDARD, FARTHEST_STANDARD), width, budget)
        gram = Basis(kernel, frame, points, np.eye(budget)).place_columns(raw, self.work)[:, :count]
        values, vectors = np.linalg.eigh(gram)
        kept = values > RANK_TOLERANCE * max(values.max(), 1e-100)
        whitening = grown((vectors[:, kept] / np.sqrt(values[kept])).T, budget, count)
        after = gram @ whitening.T
        left, _, right = np.linalg.svd(before.T @ after)  # orthogonal Procrustes
        mean = left @ right @ after.mean(axis=0)
        self.basis = Basis(kernel, frame, points, grown(left @ right @ whitening, budget, budget))
        self.mean = mean
        self.next_rebuild = self.samples + min(self.samples // 2 + 1, REBUILD_EVERY)
        return 0

    cdef dict dump(self):
        return Metric.dump(self) | {
            "random": self.random_state,
            "next_rebuild": self.next_rebuild,
            "reservoir": np.array(self.reservoir[:self.width]),
            "frame": np.array(self.basis.frame),
            "basis": np.array(self.basis.points),
            "whitening": np.array(self.basis.whitening),
            "mean": np.array(self.mean),
        }

    cdef int load(self, fields) except -1:
        Metric.load(self, fields)
        width, budget = self.width, self.budget
        self.random_state = fields.integer("random", 0, 2**64 - 1)
        self.next_rebuild = fields.integer("next_rebuild")
        reservoir = fields.array("reservoir", (width, budget), low=-LARGEST, high=LARGEST)
        np.asarray(self.reservoir)[:width] = reservoir
        frame = fields.array("frame", (None, 2))
        fields.require(len(frame) <= width, "frame", "has too many features")
        self.basis = Basis(
            self.basis.kernel,
            frame,
            fields.array("basis", (len(frame), budget), low=-FARTHEST_STANDARD, high=FARTHEST_STANDARD),
            fields.array("whitening", (budget, budget), low=-1e60, high=1e60),
        )
        self.mean = fields.array("mean", (budget,))
        return 0
