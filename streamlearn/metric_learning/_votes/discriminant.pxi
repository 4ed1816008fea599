"""Linear discriminant analysis: a mean for each class, and one covariance for all.

It needs far fewer rows than a model that descends a loss, so it carries the start of a stream. The
scatter S is kept as a whitener W, with W S W' = I, which Potter's square-root update keeps
positive definite. A score is a Student's t log density, so that a far row is not called certain.
"""

cimport cython
from libc.math cimport log, sqrt

from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport add_rows, axpy, dot, matvec
from streamlearn.metric_learning._forest.forest cimport MOST_OUTPUTS

from streamlearn._core.layout import Array, Integer, Real

cdef Py_ssize_t MOST_DISCRIMINANT_INPUTS = 128  # a step costs their number squared
cdef double PRIOR_ROWS = 5  # with unit variance and no correlation
cdef double MEAN_MEMORY = 1000  # rows of the class
cdef double FREEDOM = 10


@cython.final
cdef class Discriminant(Part):
    """The caller keeps `n_classes` up to date."""

    cdef public Py_ssize_t n_classes, n_inputs
    cdef public double n_rows  # the weight behind the scatter
    cdef public double[:, ::1] whitener, scratch
    cdef public double[:, ::1] means  # whitened, by class
    cdef public double[::1] counts  # the weight behind each mean

    FIELDS = (
        Integer("n_classes", high=MOST_OUTPUTS),
        Integer("n_inputs", high=MOST_DISCRIMINANT_INPUTS),
        Real("n_rows", 0, 1e50),
        Array("whitener", ("n_inputs", "n_inputs"), low=-1e3, high=1e3),
        Array("means", ("n_classes", "n_inputs"), low=-1e50, high=1e50),
        Array("counts", ("n_classes",), low=0, high=1e50),
        Array("scratch", (2, "n_inputs"), stored=False),
    )

    def __init__(self):
        self.allocate()

    cdef int reserve(self, Py_ssize_t n_classes, Py_ssize_t n_inputs) except -1:
        n_inputs = min(n_inputs, MOST_DISCRIMINANT_INPUTS)
        self.grow("n_classes", n_classes)
        self.grow("n_inputs", n_inputs, MOST_DISCRIMINANT_INPUTS)
        while self.n_inputs < n_inputs:
            self.whitener[self.n_inputs, self.n_inputs] = 1 / sqrt(PRIOR_ROWS)
            self.n_inputs += 1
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
