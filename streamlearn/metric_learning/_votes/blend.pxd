from libc.stdint cimport int64_t, uint64_t

from streamlearn.metric_learning._forest.forest cimport Forest
from streamlearn.metric_learning._neighbors.search cimport Query
from streamlearn.metric_learning._votes.newton cimport Newton
from streamlearn.metric_learning._votes.vote cimport Vote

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
