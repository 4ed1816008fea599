"""Online Newton steps for a loss of weights . x: a Kalman filter on its quadratic approximation.

For the squared loss this is recursive least squares. See Hazan, Agarwal and Kale, "Logarithmic
regret algorithms for online convex optimization", 2007.
"""

cimport cython
from libc.math cimport fabs, sqrt

from streamlearn._core.simd cimport axpy, dot, matvec, scale

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

cdef Py_ssize_t MOST_COUPLED = 128  # weights; a step costs their number squared


@cython.final
cdef class Newton:
    """Each weight starts with the variance `doubt`, and gains `drift` a step, up to that."""

    def __init__(self, start, double doubt, double drift):
        self.doubt, self.drift = doubt, drift
        self.weights, self.variances, self.covariance = np.zeros(0), np.zeros(0), np.zeros((0, 0))
        self.reserve(len(start))
        np.asarray(self.weights)[:self.n] = start

    cdef int reserve(self, Py_ssize_t n) except -1:
        cdef double[::1] weights, variances, direction
        cdef double[:, ::1] covariance = self.covariance
        cdef Py_ssize_t j, room = capacity_for(n) if n >= self.weights.shape[0] else 0
        if room:
            weights, direction = grown(self.weights, room), np.zeros(room)
            variances = grown(self.variances, room, fill=self.doubt)
            covariance = grown(covariance, min(room, MOST_COUPLED), min(room, MOST_COUPLED))
            for j in range(self.covariance.shape[0], covariance.shape[0]):
                covariance[j, j] = self.doubt
            self.weights, self.variances, self.direction = weights, variances, direction
            self.covariance = covariance
        self.n = max(self.n, n)
        return 0

    cdef void step(self, const double* x, double slope, double curvature) noexcept nogil:
        """`slope` is how fast the loss falls with weights . x. No step is over one deviation."""
        cdef Py_ssize_t j, coupled = min(self.n, self.covariance.shape[0])
        cdef double* direction = &self.direction[0]
        matvec(coupled, coupled, &self.covariance[0, 0], self.covariance.shape[1], x, direction)
        for j in range(coupled, self.n):
            direction[j] = self.variances[j] * x[j]
        cdef double variance = dot(self.n, x, direction)
        if not 0 < variance < 1e100:
            return
        cdef double damping = 1 / (1 + curvature * variance)
        cdef double length = fabs(slope) * sqrt(variance * damping)
        axpy(self.n, slope * damping / max(length, 1), direction, &self.weights[0])
        scale(self.n, sqrt(curvature * damping), direction)
        for j in range(coupled):
            axpy(coupled, -direction[j], direction, &self.covariance[j, 0])
            if self.covariance[j, j] < self.doubt:
                self.covariance[j, j] += self.drift
        for j in range(coupled, self.n):
            self.variances[j] -= direction[j] * direction[j]
            if self.variances[j] < self.doubt:
                self.variances[j] += self.drift

    cdef void forget(self, Py_ssize_t j) noexcept nogil:
        self.weights[j], self.variances[j] = 0, self.doubt
        if j < self.covariance.shape[0]:
            self.covariance[j, :] = 0
            self.covariance[:, j] = 0
            self.covariance[j, j] = self.doubt

    cdef int average(self, list parts, list places) except -1:
        """`places` has each part's weights' indices here, or -1. Those that move lose certainty."""
        cdef Newton part
        weights, covariances = np.zeros(self.weights.shape[0]), []
        for part, place in zip(parts, places):
            place = np.asarray(place)[:part.n]
            weights[place[place >= 0]] += np.asarray(part.weights)[:len(place)][place >= 0]
            n = min(len(place), part.covariance.shape[0], self.covariance.shape[0])
            covariances.append(np.array(self.covariance))
            if (place[:n] == np.arange(n)).all():
                covariances[len(covariances) - 1][:n, :n] = np.asarray(part.covariance)[:n, :n]
        self.weights, self.covariance = weights / len(parts), np.mean(covariances, axis=0)
        return 0

    cdef dict dump(self):
        return {
            "weights": np.asarray(self.weights)[:self.n].copy(),
            "covariance": np.asarray(self.covariance)[:self.n, :self.n].copy(),
            "variances": np.asarray(self.variances)[self.covariance.shape[0]:self.n].copy(),
        }

    cdef int load(self, fields) except -1:
        """It has at least as many weights as the file."""
        weights = fields.array("weights", (None,), low=-1e50, high=1e50)
        covariance = fields.array("covariance", (None, None), low=-1e50, high=1e50)
        n, coupled = len(weights), len(covariance)
        fits = n <= self.n and covariance.shape[1] == coupled <= n
        fields.require(fits, "weights", "do not fit the model")
        variances = fields.array("variances", (n - coupled,), low=-1e50, high=1e50)
        np.asarray(self.weights)[:n], np.asarray(self.variances)[coupled:n] = weights, variances
        coupled = min(coupled, self.covariance.shape[0])
        np.asarray(self.covariance)[:coupled, :coupled] = covariance[:coupled, :coupled]
        return 0
