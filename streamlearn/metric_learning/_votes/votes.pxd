cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport Metric
from streamlearn.metric_learning._forest.forest cimport Forest
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Vote, Window


@cython.final
cdef class Newton:
    cdef Py_ssize_t n
    cdef double doubt
    cdef double drift
    cdef double[::1] weights
    cdef double[:, ::1] covariance  # of the first weights
    cdef double[::1] variances  # of the others
    cdef double[::1] direction

    cdef int reserve(self, Py_ssize_t n) except -1
    cdef void step(self, const double* x, double slope, double curvature) noexcept nogil
    cdef void forget(self, Py_ssize_t j) noexcept nogil
    cdef int average(self, list parts, list places) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1


cdef enum:
    VOTERS = 64

# The weightings of the neighbours. The first four reach about 1, 4, 16 and 64 of them.
cdef enum:
    N_REACHES = 4
    COPIES = 4
    LATEST = 5
    RECENT = 6
    N_WEIGHTINGS = 7

ctypedef double Weighting[N_WEIGHTINGS]


cdef class Blend(Vote):
    cdef uint64_t seed
    cdef Newton mix
    cdef Forest forest

    cdef void ask_forest(
        self, Query query, int64_t horizon, float* cells, double* out
    ) noexcept nogil
    cdef Py_ssize_t weigh(self, Query query, Weighting* weights) noexcept nogil
    cdef double nearness(self, Query query, Py_ssize_t i) noexcept nogil
    cdef object shares(self, Py_ssize_t n, const Weighting* weights, const double* trust)


@cython.final
cdef class Logistic:
    cdef Metric metric
    cdef Py_ssize_t n_inputs  # the constant 1, and then the coordinates
    cdef Py_ssize_t n_classes
    cdef double[:, ::1] weights  # by class
    cdef double[::1] squares  # of each class's gradients

    cdef int reserve(self, Py_ssize_t n_classes) except -1
    cdef void standardize(self, Row placed, double* inputs) noexcept nogil
    cdef void score(self, const double* inputs, double* scores) noexcept nogil
    cdef void step(
        self, const double* inputs, const double* scores, Py_ssize_t label, double weight
    ) noexcept nogil
    cdef void forget(self, const unsigned char* leaving, Py_ssize_t width) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1


@cython.final
cdef class Discriminant:
    cdef Py_ssize_t n_classes
    cdef Py_ssize_t n_inputs
    cdef double n_rows  # the weight behind the scatter
    cdef double[:, ::1] whitener
    cdef double[:, ::1] means  # whitened, by class
    cdef double[::1] counts  # the weight behind each mean
    cdef double[:, ::1] scratch

    cdef int reserve(self, Py_ssize_t n_classes, Py_ssize_t n_inputs) except -1
    cdef void whiten(self, const double* inputs, double* whitened) noexcept nogil
    cdef double score(self, const double* whitened, Py_ssize_t label) noexcept nogil
    cdef void step(self, const double* whitened, Py_ssize_t label, double weight) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1


@cython.final
cdef class Slope:
    cdef Metric metric
    cdef Window window
    cdef Newton fit

    cdef int reserve(self) except -1
    cdef void rises(self, Query query, Py_ssize_t n, double* scratch, double* out) noexcept nogil
    cdef void learn(
        self, Query query, Py_ssize_t n, const double* shares, double rise, double weight,
        double* scratch,
    ) noexcept nogil
