"""The probability that a pair is similar, given its distance.

It is a logistic curve in the log of the distance (Platt, 1999), fitted to the distances that
recent pairs had before they were learned. Each kind of pair keeps its own latest distances, so
neither a rare kind nor a long run of one kind empties the other. The kinds' true shares then
correct the intercept, as in a case-control study (Prentice and Pyke, 1979).
"""

cimport cython
from libc.math cimport exp, fabs, log, log1p

from streamlearn._core.part cimport Part

import numpy as np

from streamlearn._core.layout import Array

cdef enum:
    N_DISTANCES = 256  # of each kind of pair

cdef double SHARES_KEPT = 1 - 1 / 5000.0  # of the kinds' shares
cdef double NEAR = 0.5  # of the threshold, added to each square: a tiny one says little more
# With no evidence, the curve has this slope and crosses one half at the threshold.
cdef double PRIOR_SLOPE = 5
cdef double PRIOR_PRECISION = 0.02
cdef int MOST_STEPS = 60


@cython.final
cdef class PairOdds(Part):
    FIELDS = (
        Array("logs", (2, N_DISTANCES), low=-700, high=700),
        Array("counts", (2,), np.int64, low=0, high=2**61),
        Array("frequencies", (2,), low=0, high=1e18),
    )

    def __init__(self):
        self.fitted_count = -1
        self.allocate()

    cdef void count(self, double similar) noexcept nogil:
        """Count one pair into the shares. `similar` may be a fraction."""
        self.frequencies[0] = SHARES_KEPT * self.frequencies[0] + (1 - similar)
        self.frequencies[1] = SHARES_KEPT * self.frequencies[1] + similar

    cdef void record(self, double square, bint similar) noexcept nogil:
        self.logs[similar, self.counts[similar] % N_DISTANCES] = _log(square)
        self.counts[similar] += 1

    cdef double share(self, bint similar) noexcept nogil:
        return (self.frequencies[similar] + 1) / (self.frequencies[0] + self.frequencies[1] + 2)

    cdef double probability(self, double square, double threshold) noexcept nogil:
        cdef double level = _log(threshold), logit
        if self.fitted_count != self.counts[0] + self.counts[1] or self.fitted_threshold != level:
            _fit(self, level)
            self.fitted_count, self.fitted_threshold = self.counts[0] + self.counts[1], level
        logit = self.line[0] + max(self.line[1], 0) * _closeness(_log(square), level)
        return 1 / (1 + exp(-logit) * self.share(False) / self.share(True))


cdef inline double _log(double square) noexcept nogil:
    return log(min(max(square, 1e-300), 1e300))


cdef inline double _closeness(double log_square, double level) noexcept nogil:
    return log((1 + NEAR) / (exp(min(log_square - level, 100)) + NEAR))


cdef inline Py_ssize_t _held(PairOdds odds, int kind) noexcept nogil:
    return min(odds.counts[kind], N_DISTANCES)


cdef void _fit(PairOdds odds, double level) noexcept nogil:
    """Newton's method, which halves any step that does not lower the loss."""
    cdef double[2] trial = [0, 0], step = [0, 0], gradient
    cdef double[3] hessian
    cdef double loss, determinant, least = 1e300
    for _ in range(MOST_STEPS):
        loss = _loss(odds, level, trial, gradient, hessian)
        if loss <= least:
            least, odds.line[0], odds.line[1] = loss, trial[0], trial[1]
            determinant = hessian[0] * hessian[2] - hessian[1] * hessian[1]
            step[0] = (hessian[2] * gradient[0] - hessian[1] * gradient[1]) / determinant
            step[1] = (hessian[0] * gradient[1] - hessian[1] * gradient[0]) / determinant
        else:
            step[0], step[1] = step[0] / 2, step[1] / 2
        if fabs(step[0]) + fabs(step[1]) < 1e-6:
            break
        trial[0], trial[1] = odds.line[0] - step[0], odds.line[1] - step[1]


cdef double _loss(
    PairOdds odds, double level, const double* line, double* gradient, double* hessian
) noexcept nogil:
    """The negative log posterior of an intercept and a slope, for kinds that are equally common."""
    cdef double offset = log((_held(odds, 1) + 1.0) / (_held(odds, 0) + 1.0))
    cdef double bend = line[1] - PRIOR_SLOPE, x, logit, tail, p
    cdef double loss = PRIOR_PRECISION * (line[0] * line[0] + bend * bend) / 2
    cdef int i, kind
    gradient[0], gradient[1] = PRIOR_PRECISION * line[0], PRIOR_PRECISION * bend
    hessian[0], hessian[1], hessian[2] = PRIOR_PRECISION, 0, PRIOR_PRECISION
    for kind in range(2):
        for i in range(_held(odds, kind)):
            x = _closeness(odds.logs[kind, i], level)
            logit = offset + line[0] + line[1] * x
            tail = exp(-fabs(logit))
            p = (1 if logit > 0 else tail) / (1 + tail)
            loss += log1p(tail) + max(logit, 0) - kind * logit
            gradient[0] += p - kind
            gradient[1] += (p - kind) * x
            hessian[0] += p * (1 - p)
            hessian[1] += p * (1 - p) * x
            hessian[2] += p * (1 - p) * x * x
    return loss
