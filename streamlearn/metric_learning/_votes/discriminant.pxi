"""Linear discriminant analysis: a mean for each class, and one covariance for all.

It needs far fewer rows than a model that descends a loss, so it carries the start of a stream. The
scatter S is kept as a whitener W, with W S W' = I, which Potter's square-root update keeps
positive definite. A score is a Student's t log density, so that a far row is not called certain.
"""

cimport cython
from libc.math cimport log, sqrt

from streamlearn._core.simd cimport add_rows, axpy, dot, matvec

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

cdef Py_ssize_t MOST_INPUTS = 128  # a step costs their number squared
cdef double PRIOR_ROWS = 5  # with unit variance and no correlation
cdef double MEAN_MEMORY = 1000  # rows of the class
cdef double FREEDOM = 10


@cython.final
cdef class Discriminant:
    """The caller keeps `n_classes` up to date."""

    def __init__(self):
        self.whitener, self.means, self.counts = np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0)

    cdef int reserve(self, Py_ssize_t n_classes, Py_ssize_t n_inputs) except -1:
        cdef Py_ssize_t j, room
        cdef double[:, ::1] whitener, means, scratch
        cdef double[::1] counts
        n_inputs = max(min(n_inputs, MOST_INPUTS), self.n_inputs)
        if n_classes > self.counts.shape[0] or n_inputs >= self.whitener.shape[0]:
            room = max(capacity_for(n_inputs), self.whitener.shape[0])
            counts = grown(self.counts, max(capacity_for(n_classes), self.counts.shape[0]))
            means, scratch = grown(self.means, counts.shape[0], room), np.zeros((2, room))
            whitener = grown(self.whitener, room, room)
            for j in range(self.whitener.shape[0], room):
                whitener[j, j] = 1 / sqrt(PRIOR_ROWS)
            self.whitener, self.means, self.counts, self.scratch = whitener, means, counts, scratch
        self.n_inputs = n_inputs
        return 0

    cdef void whiten(self, const double* inputs, double* whitened) noexcept nogil:
        cdef Py_ssize_t n = self.n_inputs
        matvec(n, n, &self.whitener[0, 0], self.whitener.shape[1], inputs, whitened)

    cdef double score(self, const double* whitened, Py_ssize_t label) noexcept nogil:
        """The log density, up to a term that all classes share."""
        cdef Py_ssize_t j, n = self.n_inputs
        cdef double square = 0, widening = 1 + 1 / (self.counts[label] + 0.5)  # of an unsure mean
        for j in range(n):
            square += (whitened[j] - self.means[label, j]) ** 2
        square *= (PRIOR_ROWS + self.n_rows) / widening
        return -((FREEDOM + n) * log(1 + square / FREEDOM) + n * log(widening)) / 2

    cdef void step(self, const double* whitened, Py_ssize_t label, double weight) noexcept nogil:
        cdef Py_ssize_t j, k, n = self.n_inputs
        cdef double* gap = &self.scratch[0, 0]
        cdef double* pulled = &self.scratch[1, 0]
        cdef double count = min(self.counts[label], MEAN_MEMORY)
        cdef double share = weight / (count + weight), root, shrink
        for j in range(n):
            gap[j], pulled[j] = whitened[j] - self.means[label, j], 0
        axpy(n, share, gap, &self.means[label, 0])
        self.counts[label] = count + weight
        self.n_rows += share * count
        root = sqrt(1 + share * count * dot(n, gap, gap))
        shrink = share * count / (root * (root + 1))
        add_rows(n, n, -shrink, &self.whitener[0, 0], self.whitener.shape[1], NULL, gap, pulled)
        for j in range(n):
            axpy(n, gap[j], pulled, &self.whitener[j, 0])
        for k in range(self.n_classes):
            axpy(n, -shrink * dot(n, gap, &self.means[k, 0]), gap, &self.means[k, 0])

    cdef dict dump(self):
        cdef Py_ssize_t n = self.n_inputs
        return {
            "n_rows": self.n_rows,
            "whitener": np.asarray(self.whitener)[:n, :n].copy(),
            "means": np.asarray(self.means)[:self.n_classes, :n].copy(),
            "counts": np.asarray(self.counts)[:self.n_classes].copy(),
        }

    cdef int load(self, fields) except -1:
        """Room has been made for at least as many inputs as the file has."""
        means = fields.array("means", (self.n_classes, None), low=-1e50, high=1e50)
        k, n = means.shape
        fields.require(n <= self.n_inputs, "means", "are too long")
        self.n_inputs = n  # even an input that was never learned changes the density
        self.n_rows = fields.real("n_rows", 0, 1e50)
        np.asarray(self.whitener)[:n, :n] = fields.array("whitener", (n, n), low=-1e3, high=1e3)
        np.asarray(self.means)[:k, :n] = means
        np.asarray(self.counts)[:k] = fields.array("counts", (k,), low=0, high=1e50)
        return 0
