"""Online Newton steps for a loss of weights . x: a Kalman filter on its quadratic approximation.

For the squared loss this is recursive least squares. See Hazan, Agarwal and Kale, "Logarithmic
regret algorithms for online convex optimization", 2007.
"""

cimport cython
from libc.math cimport fabs, sqrt

from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport axpy, dot, matvec, scale

import numpy as np

from streamlearn._core.layout import Array, Integer


@cython.final
cdef class Newton(Part):
    """Each weight starts with `prior_variance`, and gains `drift` a step, up to that.

    A step costs the square of the number of weights whose covariances are kept: the first ones.
    """

    cdef double prior_variance, drift
    cdef double longest_step  # in deviations of the weights
    cdef Py_ssize_t most_paired
    cdef public Py_ssize_t n
    cdef public double[::1] weights, variances, direction
    cdef public double[:, ::1] covariance

    FIELDS = (
        Integer("n"),
        Array("weights", ("n",), low=-1e50, high=1e50),
        Array("variances", ("n",), low=-1e50, high=1e50),
        Array("covariance", ("n_paired", "n_paired"), low=-1e50, high=1e50),
        Array("direction", ("n",), stored=False),
    )

    def __init__(self, start, double prior_variance, double drift, Py_ssize_t most_paired=128):
        self.prior_variance, self.drift, self.most_paired = prior_variance, drift, most_paired
        self.longest_step = 1
        self.allocate()
        self.reserve(len(start))
        np.asarray(self.weights)[:self.n] = start

    @property
    def n_paired(self):
        return min(self.n, self.most_paired)

    cdef int reserve(self, Py_ssize_t n) except -1:
        if n > self.n:
            self.grow("n", n)
            self.grow("n_paired", min(n, self.most_paired), self.most_paired)
        while self.n < n:
            self.n += 1
            self.forget(self.n - 1)
        return 0

    cdef void step(self, const double* x, double slope, double curvature) noexcept nogil:
        """`slope` is how fast the loss falls with weights . x."""
        cdef Py_ssize_t j, paired = min(self.n, self.most_paired)
        cdef double* direction = &self.direction[0]
        matvec(paired, paired, &self.covariance[0, 0], self.covariance.shape[1], x, direction)
        for j in range(paired, self.n):
            direction[j] = self.variances[j] * x[j]
        cdef double variance = dot(self.n, x, direction)
        if not 0 < variance < 1e100:
            return
        cdef double damping = 1 / (1 + curvature * variance)
        cdef double length = fabs(slope) * sqrt(variance * damping)
        slope /= max(length / self.longest_step, 1)
        axpy(self.n, slope * damping, direction, &self.weights[0])
        scale(self.n, sqrt(curvature * damping), direction)
        for j in range(paired):
            axpy(paired, -direction[j], direction, &self.covariance[j, 0])
            if self.covariance[j, j] < self.prior_variance:
                self.covariance[j, j] += self.drift
        for j in range(paired, self.n):
            self.variances[j] -= direction[j] * direction[j]
            if self.variances[j] < self.prior_variance:
                self.variances[j] += self.drift

    cdef double deviation(self, Py_ssize_t j) noexcept nogil:
        return sqrt(fabs(self.covariance[j, j] if j < self.most_paired else self.variances[j]))

    cdef void forget(self, Py_ssize_t j) noexcept nogil:
        self.weights[j] = 0
        self.unsettle(j)

    cdef void unsettle(self, Py_ssize_t j) noexcept nogil:
        """Be as unsure of a weight as at the start."""
        self.variances[j] = self.prior_variance
        if j < self.most_paired:
            self.covariance[j, :] = 0
            self.covariance[:, j] = 0
            self.covariance[j, j] = self.prior_variance
