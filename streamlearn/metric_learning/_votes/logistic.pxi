"""Multinomial logistic regression on standardised coordinates, by AdaGrad with one rate a class.

See Ward, Wu and Bottou, "AdaGrad stepsizes: sharp convergence over nonconvex landscapes", 2019.
"""

cimport cython
from libc.math cimport exp, fabs, sqrt

from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy, dot, matvec
from streamlearn.metric_learning._distance.distance cimport Metric

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

cdef Py_ssize_t MOST_LOGISTIC_INPUTS = 1025  # later coordinates are left to the neighbours
cdef double FARTHEST_INPUT = 4  # deviations
cdef double LOGISTIC_RATE = 1
cdef double LOGISTIC_MEMORY = 10_000  # steps; the rate stops falling, so the model follows drift
cdef double NEGLIGIBLE = 1e-3  # an error in a probability


@cython.final
cdef class Logistic:
    """The caller keeps `n_classes` up to date."""

    def __init__(self, Metric metric):
        self.metric, self.weights, self.squares = metric, np.zeros((0, 0)), np.zeros(0)

    cdef int reserve(self, Py_ssize_t n_classes) except -1:
        cdef Py_ssize_t n_inputs = min(1 + self.metric.spectrum.n, MOST_LOGISTIC_INPUTS)
        cdef double[::1] squares
        if n_classes > self.weights.shape[0] or n_inputs > self.weights.shape[1]:
            squares = grown(self.squares, max(capacity_for(n_classes), self.squares.shape[0]))
            self.weights = grown(self.weights, squares.shape[0], capacity_for(n_inputs))
            self.squares = squares
        self.n_inputs = max(self.n_inputs, n_inputs)
        return 0

    cdef void standardize(self, Row placed, double* inputs) noexcept nogil:
        cdef Py_ssize_t i, j, n = min(self.n_inputs - 1, self.metric.spectrum.n)
        inputs[0] = 1
        for j in range(1, self.n_inputs):
            inputs[j] = 0
        inputs += 1
        for i in range(placed.nnz):
            if placed.slots[i] < n:
                inputs[placed.slots[i]] = placed.values[i]
        for j in range(n):
            inputs[j] = (inputs[j] - self.metric.centre(j)) * self.metric.unit(j)
            inputs[j] = max(-FARTHEST_INPUT, min(inputs[j], FARTHEST_INPUT))

    cdef void score(self, const double* inputs, double* scores) noexcept nogil:
        matvec(
            self.n_classes, self.n_inputs, &self.weights[0, 0], self.weights.shape[1], inputs,
            scores,
        )

    cdef void step(
        self, const double* inputs, const double* scores, Py_ssize_t label, double weight
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double error, top = scores[0], total = 0, norm2 = dot(self.n_inputs, inputs, inputs)
        for k in range(self.n_classes):
            top = max(top, scores[k])
        for k in range(self.n_classes):
            total += exp(scores[k] - top)
        for k in range(self.n_classes):
            error = (k == label) - exp(scores[k] - top) / total
            self.squares[k] -= self.squares[k] / LOGISTIC_MEMORY
            if fabs(error) > NEGLIGIBLE:
                error *= weight
                self.squares[k] += error * error * norm2
                axpy(
                    self.n_inputs, LOGISTIC_RATE * error / sqrt(norm2 + self.squares[k]), inputs,
                    &self.weights[k, 0],
                )

    cdef void forget(self, const unsigned char* leaving, Py_ssize_t width) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(min(width, self.n_inputs - 1)):
            if leaving[j]:
                self.weights[:, 1 + j] = 0

    cdef dict dump(self):
        return {
            "weights": np.asarray(self.weights)[:self.n_classes, :self.n_inputs].copy(),
            "squares": np.asarray(self.squares)[:self.n_classes].copy(),
        }

    cdef int load(self, fields) except -1:
        weights = fields.array("weights", (self.n_classes, None), low=-1e50, high=1e50)
        self.n_inputs = max(self.n_inputs, weights.shape[1])
        self.weights = grown(weights, self.squares.shape[0], self.n_inputs)
        squares = fields.array("squares", (self.n_classes,), low=0)
        np.asarray(self.squares)[:self.n_classes] = squares
        return 0
