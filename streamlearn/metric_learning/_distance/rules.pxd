from libc.stdint cimport uint64_t

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.spectrum cimport Spectrum

cdef enum:
    MOST_NEIGHBORS = 3  # of each kind, for one labelled row

ctypedef double (*Slope)(double margin) noexcept nogil


cdef class Rule:
    cdef Py_ssize_t steps
    cdef double mu
    cdef double unit
    cdef double weight  # of the sample in hand, where a typical one has 1
    cdef uint64_t random_state

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil
    cdef void contrast(
        self, Spectrum spectrum, const Row* near, int n_near, const Row* far, int n_far
    ) noexcept nogil
    cdef double threshold(self) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1
