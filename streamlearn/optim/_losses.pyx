"""Losses of a row's scores. Each gives its gradient, its curvature, and on request its value."""

from libc.math cimport cbrt, exp, fabs, isnan, log, log1p
from libc.string cimport memset

from streamlearn._core.part cimport Part
from streamlearn._core.softmax cimport largest, softmax

import copy

import numpy as np

from streamlearn._core.layout import Array, Real

# Where a loss is nearly straight, its true curvature would send a Newton step far away. So the
# curvature that is used lets a row pull its own score at most this many units past its target.
cdef double LONGEST_STEP = 8, QUANTILE_STEP = 3  # log odds, and deviations
cdef double HUBER = 1.345  # deviations: 95% efficient if the noise is normal (Huber, 1964)
cdef double HEADROOM = 10  # the most that an expected count can be, in largest counts seen


cdef class Loss(Part):
    """`y` has a target for each score, with NaN for none, or else holds one class's position."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        """Write the gradient. Unless `shares` is NULL, return the outputs' losses times those."""
        return 0

    cdef void curve(
        self, Py_ssize_t n, const double* scores, const double* y, const double* gradient,
        double* curvatures,
    ) noexcept nogil:
        """Write the curvature in each score of the quadratic that stands in for the loss."""
        cdef Py_ssize_t k
        for k in range(n):
            curvatures[k] = 1

    cdef void observe(
        self, Py_ssize_t n, const double* scores, const double* y, double share
    ) noexcept nogil:
        """Give a row that is not yet learned this share in whatever scale the loss keeps."""

    cdef double respond(self, Py_ssize_t k, double score) noexcept nogil:
        """The prediction for output k."""
        return score

    cdef double link(self, double y) noexcept nogil:
        """The score that predicts a regression's target."""
        return y

    def __reduce__(self):
        return type(self), ()

    def of_output(self, Py_ssize_t k):
        """The loss of this output alone, if it is a sum over the outputs."""
        return self

    def adopt_scales(self, others):
        """Take whatever it keeps of each output from these (loss, position here of its outputs)."""

    def fits(self, y, Py_ssize_t n):
        """Whether these targets can go with rows of n scores."""
        return y.shape[1] == n

    def expand(self, const double[:, ::1] scores, const double[:, ::1] y):
        """Each row's loss, gradient and curvatures."""
        cdef Py_ssize_t i, n_rows = scores.shape[0], n = scores.shape[1]
        cdef double[:, ::1] values = np.ones((2, max(n_rows, n)))  # the second row is the shares
        cdef double[:, :, ::1] slopes = np.zeros((2, n_rows, n))
        if y.shape[0] != n_rows or not self.fits(np.asarray(y), n):
            raise ValueError("the targets do not fit the scores")
        with nogil:
            for i in range(n_rows if n else 0):
                values[0, i] = self.evaluate(
                    n, &scores[i, 0], &y[i, 0], &slopes[0, i, 0], &values[1, 0]
                )
                self.curve(n, &scores[i, 0], &y[i, 0], &slopes[0, i, 0], &slopes[1, i, 0])
        return values.base[0, :n_rows], *slopes.base


cdef class Scaled(Loss):
    """A regression loss that keeps a scale for each output, by default the residuals' deviation.

    That is a running mean of their sizes, each cut off at three deviations, so outliers move it
    little.
    """

    FIELDS = (Array("scales", ("columns",), low=0),)

    def __init__(self, scales=(0,)):
        self.scales = np.array(scales, np.float64)

    def __reduce__(self):
        return type(self), (np.array(self.scales),)

    def of_output(self, Py_ssize_t k):
        cdef Scaled alone = copy.copy(self)
        alone.scales = alone.scales[k:k + 1]
        return alone

    def adopt_scales(self, others):
        scales = np.asarray(self.scales)
        for other, outputs in others:
            scales[outputs] = np.maximum(scales[outputs], other.scales[:len(outputs)])

    def fits(self, y, Py_ssize_t n):
        return y.shape[1] == n <= self.scales.shape[0]

    cdef void observe(
        self, Py_ssize_t n, const double* scores, const double* y, double share
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double size, scale
        for k in range(n):
            size, scale = fabs(scores[k] - y[k]), self.scales[k]
            if isnan(size):
                continue
            if scale > 1e-9 * size:
                size = min(size, 3 * scale)
                self.scales[k] += share * (1.2533 * size - scale)  # the root of pi / 2
            else:
                self.scales[k] = size


cdef class Huber(Scaled):
    """The squared loss within 1.345 deviations of the residuals, and straight beyond, summed."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double error, bend, total = 0
        for k in range(n):
            error, bend = 0 if isnan(y[k]) else scores[k] - y[k], HUBER * self.scales[k]
            gradient[k] = min(max(error, -bend), bend)
            total += shares[k] * gradient[k] * (error - gradient[k] / 2) if shares else 0
        return total

    cdef void curve(
        self, Py_ssize_t n, const double* scores, const double* y, const double* gradient,
        double* curvatures,
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(n):  # that of the parabola which is least at y
            curvatures[k] = gradient[k] / (scores[k] - y[k]) if gradient[k] else not isnan(y[k])


cdef class Quantile(Scaled):
    """The pinball loss, summed, with its corner rounded over `rounding` deviations.

    That is its convolution with a logistic density (He, Pan, Tan and Zhou, 2023).
    """

    cdef readonly double level
    cdef public double rounding

    FIELDS = (*Scaled.FIELDS, Real("rounding", 0, 1))

    def __init__(self, scales=(0,), double level=0.5, double rounding=0.5):
        super().__init__(scales)
        self.level, self.rounding = level, rounding

    def __reduce__(self):
        return Quantile, (np.array(self.scales), self.level, self.rounding)

    def adopt_scales(self, others):
        super().adopt_scales(others)
        self.rounding = min([self.rounding] + [other.rounding for other, _ in others])

    cdef void observe(
        self, Py_ssize_t n, const double* scores, const double* y, double share
    ) noexcept nogil:
        Scaled.observe(self, n, scores, y, share)
        self.rounding = 0.5 * cbrt(share)  # narrower as more rows lie near the corner

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double error, width, odds, total = 0
        for k in range(n):
            gradient[k], error = 0, scores[k] - y[k]
            if not isnan(error) and (width := self.rounding * self.scales[k]) > 0:
                odds = exp(-fabs(error) / width)
                gradient[k] = (1 if error > 0 else odds) / (1 + odds) - self.level
                if shares:
                    total += shares[k] * (width * log1p(odds) + max(error, 0) - self.level * error)
        return total

    cdef void curve(
        self, Py_ssize_t n, const double* scores, const double* y, const double* gradient,
        double* curvatures,
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double below, reach
        for k in range(n):
            curvatures[k], below = not isnan(y[k]), gradient[k] + self.level
            if curvatures[k] and self.scales[k] > 0:
                reach = fabs(scores[k] - y[k]) + QUANTILE_STEP * self.scales[k]
                curvatures[k] = max(
                    below * (1 - below) / (self.rounding * self.scales[k]),
                    fabs(gradient[k]) / reach,
                )


cdef class Poisson(Scaled):
    """Half the deviance of counts whose mean is exp(score), summed.

    The scale is the largest count so far. Far above it the mean stops growing, so that no row can
    overflow.
    """

    cdef void observe(
        self, Py_ssize_t n, const double* scores, const double* y, double share
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(n):
            if y[k] > self.scales[k]:
                self.scales[k] = y[k]

    cdef double respond(self, Py_ssize_t k, double score) noexcept nogil:
        return min(exp(score), HEADROOM * (self.scales[k] or 1))

    cdef double link(self, double y) noexcept nogil:
        return log(y or 0.5)

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double mean, value, total = 0
        for k in range(n):
            gradient[k] = 0
            if not isnan(y[k]):
                mean = self.respond(k, scores[k])
                gradient[k] = mean - y[k]
                if shares:
                    value = gradient[k] + (y[k] * (log(y[k]) - scores[k]) if y[k] else 0)
                    if mean >= HEADROOM * (self.scales[k] or 1):  # the loss goes on straight
                        value += mean * (scores[k] - log(mean))
                    total += shares[k] * value
        return total

    cdef void curve(
        self, Py_ssize_t n, const double* scores, const double* y, const double* gradient,
        double* curvatures,
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(n):
            curvatures[k] = 0 if isnan(y[k]) else self.respond(k, scores[k])
            if gradient[k] < -1e-6 * y[k]:  # a step from below must not pass log(y)
                curvatures[k] = gradient[k] / (scores[k] - log(y[k]))


cdef class Squared(Loss):
    """(score - y)^2 / 2, summed."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(n):
            gradient[k] = 0 if isnan(y[k]) else scores[k] - y[k]
            total += shares[k] * gradient[k] * gradient[k] / 2 if shares else 0
        return total

    cdef void curve(
        self, Py_ssize_t n, const double* scores, const double* y, const double* gradient,
        double* curvatures,
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(n):
            curvatures[k] = not isnan(y[k])


cdef class Logistic(Loss):
    """log(1 + exp(score)) - y score, summed, for y of 0 or 1."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double odds, total = 0
        for k in range(n):
            gradient[k] = 0
            if not isnan(y[k]):
                odds = exp(-fabs(scores[k]))
                gradient[k] = (1 if scores[k] > 0 else odds) / (1 + odds) - y[k]
                if shares:
                    total += shares[k] * (log(1 + odds) + (max(scores[k], 0) - y[k] * scores[k]))
        return total

    cdef void curve(
        self, Py_ssize_t n, const double* scores, const double* y, const double* gradient,
        double* curvatures,
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(n):
            curvatures[k] = _curve_likelihood(gradient[k], fabs(scores[k]))


cdef class Hinge(Loss):
    """max(0, 1 - (2 y - 1) score), summed, for y of 0 or 1."""

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double shortfall, total = 0
        for k in range(n):
            gradient[k] = 0
            shortfall = 1 - (2 * y[k] - 1) * scores[k]
            if shortfall > 0:  # never with NaN
                gradient[k] = 1 - 2 * y[k]
                total += shares[k] * shortfall if shares else 0
        return total


cdef class Softmax(Loss):
    """log(sum(exp(scores))) - the true class's score."""

    def fits(self, y, Py_ssize_t n):
        return _are_classes(y, n)

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        cdef Py_ssize_t truth = <Py_ssize_t>y[0]
        cdef double value = softmax(n, scores, gradient) - scores[truth]
        gradient[truth] -= 1
        return value

    cdef void curve(
        self, Py_ssize_t n, const double* scores, const double* y, const double* gradient,
        double* curvatures,
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double shortfall = largest(n, scores) - scores[<Py_ssize_t>y[0]]
        for k in range(n):
            curvatures[k] = _curve_likelihood(gradient[k], shortfall / 2)


cdef inline double _curve_likelihood(double slope, double shortfall) noexcept nogil:
    """p (1 - p), where the slope is p or p - 1. A wrong score may make up all its shortfall."""
    return fabs(slope) * max(1 - fabs(slope), 1 / max(LONGEST_STEP, shortfall))


cdef class MulticlassHinge(Loss):
    """max(0, 1 + the best wrong score - the true one), after Crammer and Singer (2001)."""

    def fits(self, y, Py_ssize_t n):
        return _are_classes(y, n)

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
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


cdef bint _are_classes(y, Py_ssize_t n) except -1:
    return y.shape[1] == 1 and ((y >= 0) & (y < n)).all()
