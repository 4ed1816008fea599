"""Prediction intervals whose width follows the prediction, as the noise of a demand does."""

cimport cython
from libc.math cimport fabs, isfinite

from streamlearn._core.intervals cimport Intervals

import numpy as np

from streamlearn._core.arrays import grown

cdef double MEMORY = 1000  # rows
cdef double NARROWEST = 0.25  # of the mean error

# The recent predictions' count, mean and variance; their absolute errors' mean; and the covariance.
cdef enum:
    COUNT, CENTRE, SPREAD, SIZE, TREND, N_COLUMNS


@cython.final
cdef class ErrorBars:
    """Each error is recorded as a multiple of the size that was expected for its prediction.

    That size is a line through the target's recent predictions and their absolute errors.
    """

    def __init__(self):
        self.intervals, self.lines = [], np.zeros((0, N_COLUMNS))

    cpdef int reserve(self, Py_ssize_t n_targets) except -1:
        if n_targets <= len(self.intervals):
            return 0
        intervals = self.intervals + [Intervals() for _ in range(n_targets - len(self.intervals))]
        addresses = np.array([<Py_ssize_t><void*>own for own in intervals], np.intp)
        self.lines = grown(self.lines, n_targets, N_COLUMNS)
        self.intervals, self.addresses = intervals, addresses
        return 0

    cdef void record(self, Py_ssize_t k, double prediction, double target) noexcept nogil:
        """Take a prediction that was made before its row was learned."""
        cdef double* line = &self.lines[k, 0]
        cdef double error = target - prediction, expected = _expected(line, prediction)
        cdef double gap = prediction - line[CENTRE], excess = fabs(error) - line[SIZE], share
        if not isfinite(gap * gap + excess * excess):
            return
        if expected > 1e-100 * fabs(error):
            (<Intervals><void*>self.addresses[k]).record(error / expected)
        line[COUNT] += 1
        share = max(4 / (line[COUNT] + 3), 1 / MEMORY)
        line[CENTRE] += share * gap
        line[SIZE] += share * excess
        line[SPREAD] = (1 - share) * (line[SPREAD] + share * gap * gap)
        line[TREND] = (1 - share) * (line[TREND] + share * gap * excess)

    def around(self, Py_ssize_t k, double prediction, double confidence):
        cdef double low = 0, high = 0
        (<Intervals>self.intervals[k]).bounds(confidence, &low, &high)
        cdef double expected = _expected(&self.lines[k, 0], prediction)
        return prediction + low * expected, prediction + high * expected

    @staticmethod
    def pooled(Py_ssize_t n_targets, list others):
        """New error bars from those of copies, each with the position here of its targets."""
        cdef ErrorBars other, pooled = ErrorBars()
        pooled.reserve(n_targets)
        sources, sums = [[] for _ in range(n_targets)], np.zeros((n_targets, N_COLUMNS))
        counts = np.zeros((n_targets, 1))
        for other, targets in others:
            lines = np.asarray(other.lines)[:len(targets)]
            sums[targets] += lines * lines[:, COUNT, None]
            counts[targets] += lines[:, COUNT, None]
            for k, own in zip(targets, other.intervals):
                sources[k].append(own)
        for own, theirs in zip(pooled.intervals, sources):
            (<Intervals>own).pool(theirs)
        pooled.lines = sums / np.maximum(counts, 1)
        return pooled

    def dump(self, Py_ssize_t n_targets):
        errors = {str(k): (<Intervals>self.intervals[k]).dump() for k in range(n_targets)}
        return errors | {"lines": np.array(self.lines[:n_targets])}

    def load(self, fields, Py_ssize_t n_targets):
        lines = fields.array("lines", (n_targets, N_COLUMNS))
        fields.require((lines[:, [COUNT, SPREAD, SIZE]] >= 0).all(), "lines", "are negative")
        self.reserve(n_targets)
        np.asarray(self.lines)[:n_targets] = lines
        for k in range(n_targets):
            (<Intervals>self.intervals[k]).load(fields.section(str(k)))


cdef inline double _expected(const double* line, double prediction) noexcept nogil:
    cdef double slope = line[TREND] / line[SPREAD] if line[SPREAD] > 0 else 0
    return max(line[SIZE] + slope * (prediction - line[CENTRE]), NARROWEST * line[SIZE])
