"""Losses of a row's scores. Each gives its gradient, and on request its value."""

from libc.math cimport exp, fabs, isnan, log, log1p
from libc.string cimport memset

import numpy as np


cdef class Loss:
    """`y` has a target for each score, with NaN for none, or else holds one class's position."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient, bint valued
    ) noexcept nogil:
        return 0

    def fits(self, y, Py_ssize_t n):
        """Whether these targets can go with rows of n scores."""
        return y.shape[1] == n

    def __call__(self, const double[:, ::1] scores, const double[:, ::1] y):
        """Each row's loss, and its gradient."""
        cdef double[::1] values = np.zeros(scores.shape[0])
        cdef double[:, ::1] gradient = np.zeros((scores.shape[0], scores.shape[1]))
        cdef Py_ssize_t i, n = scores.shape[1]
        if y.shape[0] != scores.shape[0] or not self.fits(np.asarray(y), n):
            raise ValueError("the targets do not fit the scores")
        with nogil:
            for i in range(scores.shape[0] if n else 0):
                values[i] = self.evaluate(n, &scores[i, 0], &y[i, 0], &gradient[i, 0], True)
        return np.asarray(values), np.asarray(gradient)


cdef class Squared(Loss):
    """(score - y)^2 / 2, summed."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient, bint valued
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(n):
            gradient[k] = 0 if isnan(y[k]) else scores[k] - y[k]
            total += gradient[k] * gradient[k] / 2
        return total


cdef class Logistic(Loss):
    """log(1 + exp(score)) - y score, summed, for y of 0 or 1."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient, bint valued
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double odds, total = 0
        for k in range(n):
            gradient[k] = 0
            if not isnan(y[k]):
                odds = exp(-fabs(scores[k]))
                gradient[k] = (1 if scores[k] > 0 else odds) / (1 + odds) - y[k]
                if valued:
                    total += log1p(odds) + max(scores[k], 0) - y[k] * scores[k]
        return total


cdef class Hinge(Loss):
    """max(0, 1 - (2 y - 1) score), summed, for y of 0 or 1."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient, bint valued
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double shortfall, total = 0
        for k in range(n):
            gradient[k] = 0
            shortfall = 1 - (2 * y[k] - 1) * scores[k]
            if shortfall > 0:  # never with NaN
                gradient[k] = 1 - 2 * y[k]
                total += shortfall
        return total


cdef class Softmax(Loss):
    """log(sum(exp(scores))) - the true class's score."""

    def fits(self, y, Py_ssize_t n):
        return y.shape[1] == 1 and np.isin(y, np.arange(n)).all()

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient, bint valued
    ) noexcept nogil:
        cdef Py_ssize_t k, truth = <Py_ssize_t>y[0]
        cdef double top = scores[0], total = 0, share
        for k in range(n):
            top = max(top, scores[k])
        for k in range(n):
            gradient[k] = exp(scores[k] - top)
            total += gradient[k]
        share = 1 / total
        for k in range(n):
            gradient[k] *= share
        gradient[truth] -= 1
        return log(total) + (top - scores[truth])


cdef class MulticlassHinge(Loss):
    """max(0, 1 + the best wrong score - the true one), after Crammer and Singer (2001)."""

    def fits(self, y, Py_ssize_t n):
        return y.shape[1] == 1 and np.isin(y, np.arange(n)).all()

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient, bint valued
    ) noexcept nogil:
        cdef Py_ssize_t k, truth = <Py_ssize_t>y[0], rival = -1
        memset(gradient, 0, n * sizeof(double))
        for k in range(n):
            if k != truth and (rival < 0 or scores[k] > scores[rival]):
                rival = k
        if rival < 0 or scores[truth] >= scores[rival] + 1:
            return 0
        gradient[truth], gradient[rival] = -1, 1
        return 1 + scores[rival] - scores[truth]
