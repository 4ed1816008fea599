"""A random effect for every id, category and word: a sparse linear model that knows its doubt.

Each weight has a Gaussian posterior, which a label updates by assumed density filtering (Graepel,
Candela, Borchert and Herbrich, "Web-scale Bayesian click-through rate prediction", 2010). The
labels' evidence is stored apart from the prior, so each column can learn its prior's variance, by
gradient steps on the loss of rows not yet learned. A useless column is shrunk to nothing.
"""

cimport cython
from libc.math cimport exp, fabs, sqrt

from streamlearn._core.part cimport Part

from streamlearn._core.layout import Array

cdef double EFFECT_MEMORY = 1000  # labels of one value
cdef double VALUE_VARIANCE = 0.015, WORD_VARIANCE = 0.3  # the first priors, over the noise's
cdef double PRIOR_RATE = 0.15, WIDEST_PRIOR_SHIFT = 7  # in the logarithm of that variance
# The log loss is flat where a label was all but ruled out, so a plain Newton step would overshoot.
cdef double SURPRISE_CURVATURE = 0.15
cdef double LEVEL_DRIFT = 1e-5  # the variance that the intercept gains a label


@cython.final
cdef class Effects(Part):
    cdef public double[::1] levels, level_variances
    cdef public double[:, ::1] shifts, gradient_squares  # of the log priors, by column and kind
    cdef public double[::1] variances, slopes, curvatures
    cdef Values values

    FIELDS = (
        Array("levels", ("outputs",)),
        Array("level_variances", ("outputs",), low=0, fill=0.01),
        Array("shifts", ("columns", N_TOKEN_KINDS), low=-10, high=10),
        Array("gradient_squares", ("columns", N_TOKEN_KINDS), low=1e-3, fill=1e-3),
        Array("variances", ("outputs",), stored=False),
        Array("slopes", ("outputs",), stored=False),
        Array("curvatures", ("outputs",), stored=False),
    )

    def __init__(self, Values values):
        self.values = values
        self.allocate()

    cdef inline double prior_precision(self, const Token* token) noexcept nogil:
        cdef double start = WORD_VARIANCE if kind_of(token) == WORD else VALUE_VARIANCE
        return exp(-self.shifts[column_of(token), kind_of(token)]) / start

    cdef void add_scores(
        self, Py_ssize_t n, const Token* tokens, const int* rows, Py_ssize_t n_outputs,
        double* scores,
    ) noexcept nogil:
        """Add the tokens' effects to `scores`, and their variances to `self.variances`."""
        cdef Py_ssize_t i, k
        cdef double prior = 0, variance, x
        for i in range(n):
            if not i or tokens[i].group != tokens[i - 1].group:
                prior = self.prior_precision(tokens + i)
            if rows[i] == VACANT:
                continue
            x = tokens[i].amount
            for k in range(n_outputs):
                variance = 1 / (self.values.precisions[rows[i], k] + prior)
                scores[k] += x * variance * self.values.pulls[rows[i], k]
                self.variances[k] += x * x * variance

    cdef void learn(
        self, Py_ssize_t n, const Token* tokens, const int* rows, Py_ssize_t n_outputs,
        const double* base, double target, double weight, double noise,
    ) noexcept nogil:
        """`noise` is the variance of a number's errors, and 1 for classes."""
        cdef Py_ssize_t k, first = 0, last
        cdef double* expected = &self.slopes[0]
        cdef double damping, miss, curvature
        for k in range(n_outputs):
            expected[k], self.variances[k] = base[k] + self.levels[k], self.level_variances[k]
        self.add_scores(n, tokens, rows, n_outputs, expected)
        expect(n_outputs, expected)
        for k in range(n_outputs):
            miss = share_of(n_outputs, target, k) - expected[k]
            curvature = max(expected[k] * (1 - expected[k]), SURPRISE_CURVATURE * fabs(miss))
            self.slopes[k] = weight * miss
            self.curvatures[k] = weight * (curvature if n_outputs > 1 else 1)
            self.variances[k] *= 2 if n_outputs == 2 else 1  # the other class moves as far
        while first < n:
            last = first + 1
            while last < n and tokens[last].group == tokens[first].group:
                last += 1
            self._learn_group(last - first, tokens + first, rows + first, n_outputs, noise)
            first = last
        for k in range(n_outputs):
            damping = self.level_variances[k] / (1 + self.curvatures[k] * self.variances[k])
            self.levels[k] += damping * self.slopes[k]
            self.level_variances[k] *= 1 - damping * self.curvatures[k]
            self.level_variances[k] += LEVEL_DRIFT

    cdef void _learn_group(
        self, Py_ssize_t n, const Token* tokens, const int* rows, Py_ssize_t n_outputs, double noise
    ) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double prior = self.prior_precision(tokens), keep = 1 - 1 / EFFECT_MEMORY
        cdef double x, variance, mean, others, damping, gain, gradient = 0
        cdef float* pulls
        cdef float* precisions
        for i in range(n):
            if rows[i] == VACANT:
                continue
            x = tokens[i].amount
            pulls, precisions = &self.values.pulls[rows[i], 0], &self.values.precisions[rows[i], 0]
            for k in range(n_outputs):
                variance = 1 / (precisions[k] + prior)
                mean = variance * pulls[k]
                gradient += self.slopes[k] * x * mean * variance * prior
                # The doubt about the row's other tokens is noise to this one.
                others = max(self.variances[k] - x * x * variance, 0)
                damping = 1 / (1 + self.curvatures[k] * others)
                gain = damping * self.curvatures[k] * x * x
                precisions[k] = keep * precisions[k] + gain
                pulls[k] = keep * pulls[k] + gain * mean + damping * self.slopes[k] * x
        cdef double* shift = &self.shifts[column_of(tokens), kind_of(tokens)]
        cdef double* squares = &self.gradient_squares[column_of(tokens), kind_of(tokens)]
        gradient = gradient / noise if noise > 0 else 0
        squares[0] += gradient * gradient
        shift[0] += PRIOR_RATE * gradient / sqrt(squares[0])
        shift[0] = max(-WIDEST_PRIOR_SHIFT, min(shift[0], WIDEST_PRIOR_SHIFT))
