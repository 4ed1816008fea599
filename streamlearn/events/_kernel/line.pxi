"""A sparse linear fit to dense features, kept near its optimum at a fixed cost a row.

For each output it minimises, over standardised weights v,

    sum of c (z - v . x)^2 / 2  +  ridge |v|^2 / 2  +  threshold * noise * sqrt(sum of c) |v|_1

so a feature drops out unless it stands `threshold` standard errors from zero. Each row adds to the
covariances, and is followed by a sweep of coordinate descent (Friedman, Hastie and Tibshirani,
"Regularization paths for generalized linear models via coordinate descent", 2010).
"""

cimport cython
from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport int64_t

from streamlearn._core.moments cimport Moments, add_recent_value
from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport axpy, dot, scale

from streamlearn._core.layout import Array, Integer, Real

cdef int64_t FADE_EVERY = 64  # rows


@cython.final
cdef class Line(Part):
    """A missing input stands at its mean. A far one counts up to `reach` ranges outside."""

    cdef public int64_t n_rows
    cdef public double total
    cdef public double[::1] means, lows, highs, levels, centred
    cdef public double[:, ::1] squares, crosses, weights, misses
    cdef double memory, ridge, threshold, reach

    FIELDS = (
        Integer("n_rows"),
        Real("total", 0),
        Array("means", ("inputs",)),
        Array("lows", ("inputs",), fill=1e300),
        Array("highs", ("inputs",), fill=-1e300),
        Array("squares", ("inputs", "inputs")),
        Array("levels", ("fits",)),
        Array("crosses", ("fits", "inputs")),
        Array("weights", ("fits", "inputs")),
        Array("misses", ("fits", 3)),
        Array("centred", ("inputs",), stored=False),
    )

    def __init__(self, double memory, double ridge, double threshold, double reach):
        self.memory, self.ridge, self.threshold, self.reach = memory, ridge, threshold, reach
        self.allocate()

    cdef void score(
        self, Py_ssize_t n, const double* x, Py_ssize_t n_fits, double* out
    ) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef double width
        for j in range(n):
            width, self.centred[j] = self.reach * (self.highs[j] - self.lows[j]), 0
            if width > 0 and x[j] == x[j]:
                self.centred[j] = max(self.lows[j] - width, min(x[j], self.highs[j] + width))
                self.centred[j] -= self.means[j]
        for k in range(n_fits):
            out[k] = self.levels[k] + dot(n, &self.weights[k, 0], &self.centred[0])

    cdef void learn(
        self, Py_ssize_t n, const double* x, Py_ssize_t n_fits, const double* scores,
        const double* misses, double weight,
    ) noexcept nogil:
        """The targets z are what `score` gave, plus the misses."""
        cdef Py_ssize_t j, k
        cdef double* centred = &self.centred[0]
        cdef double gap, share = weight / (self.total + weight), kept = weight * (1 - share)
        for j in range(n):
            centred[j] = 0
            if x[j] == x[j]:
                if self.lows[j] > self.highs[j]:
                    self.means[j] = x[j]
                self.lows[j], self.highs[j] = min(self.lows[j], x[j]), max(self.highs[j], x[j])
                centred[j] = x[j] - self.means[j]
        for j in range(n):
            self.means[j] += share * centred[j]
            if centred[j]:
                axpy(n, kept * centred[j], centred, &self.squares[j, 0])
        for k in range(n_fits):
            gap = scores[k] + misses[k] - self.levels[k]
            self.levels[k] += share * gap
            axpy(n, kept * gap, centred, &self.crosses[k, 0])
            add_recent_value(<Moments*>&self.misses[k, 0], misses[k] * sqrt(weight), 1, 500)
        self.total += weight
        self.n_rows += 1
        if self.n_rows % FADE_EVERY == 0:
            self._fade(n, n_fits, 1 - FADE_EVERY / self.memory)
        for k in range(min(n_fits, 2)):  # many classes take turns
            self._sweep(n, (2 * self.n_rows + k) % n_fits)

    cdef void _fade(self, Py_ssize_t n, Py_ssize_t n_fits, double keep) noexcept nogil:
        cdef Py_ssize_t j
        self.total *= keep
        for j in range(n):
            scale(n, keep, &self.squares[j, 0])
        for j in range(n_fits):
            scale(n, keep, &self.crosses[j, 0])

    cdef void _sweep(self, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t j
        cdef double* weights = &self.weights[k, 0]
        cdef double square, pull, stiffness = 1 + self.ridge / self.total
        cdef double noise = self.threshold * sqrt((<Moments*>&self.misses[k, 0]).variance)
        for j in range(n):
            square, weights[j] = self.squares[j, j], 0
            if square > 0:
                pull = self.crosses[k, j] - dot(n, &self.squares[j, 0], weights)
                pull = copysign(max(fabs(pull) - noise * sqrt(square), 0), pull)
                weights[j] = pull / (square * stiffness)
